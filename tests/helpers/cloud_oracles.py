"""Voxels, samples and neighbours by plain loops over every point."""

from itertools import pairwise

import numpy as np


def squares(points, place):
    """NaN for a point that is not finite."""
    with np.errstate(all="ignore"):
        x, y, z = (np.asarray(points, float)[:, :3] - np.asarray(place, float)[:3]).T
        is_finite = np.isfinite(np.asarray(points)[:, :3]).all(1) & np.isfinite(place[:3]).all()
        return np.where(is_finite, x * x + y * y + z * z, np.nan)


def farthest(points, count, start=0, repeats=False):
    gaps, samples = np.where(np.isfinite(points[:, :3]).all(1), np.inf, -2), [start]
    while len(samples) < count:
        gaps = np.fmin(gaps, squares(points, points[samples[-1]]))
        gaps[samples[-1]] = 0 if repeats else -1
        samples.append(int(gaps.argmax()))
    return samples[:count]


def nearest(points, queries, k, radius=None):
    indices, distances = np.full((len(queries), k), -1), np.full((len(queries), k), np.inf)
    for row, place in enumerate(queries):
        every = squares(points, place)
        is_near = ~np.isnan(every) if radius is None else np.sqrt(every) < radius
        best = [one for one in np.argsort(every, kind="stable") if is_near[one]][:k]
        indices[row, : len(best)], distances[row, : len(best)] = best, np.sqrt(every[best])
    return indices, distances


def balls(points, centres, radius, most=None):
    return [np.flatnonzero(np.sqrt(squares(points, place)) < radius)[:most].tolist() for place in centres]


def voxels(points, size, bounds=None, max_points=None, max_voxels=None):
    """Return a dictionary from each cell to its points. The bounds must be a whole number of voxels apart."""
    size, found = np.asarray(size, points.dtype), {}
    low, high = np.zeros((2, 3), points.dtype) if bounds is None else np.asarray(bounds, points.dtype).reshape(2, 3)
    for row, point in enumerate(points[:, :3]):
        if not np.isfinite(point).all() or not (bounds is None or ((low <= point) & (point < high)).all()):
            continue
        cell = np.floor((point - low) / size)
        cell = tuple(map(int, cell if bounds is None else np.minimum(cell, np.rint((high - low) / size) - 1)))
        if cell in found or len(found) != max_voxels:
            found.setdefault(cell, []).append(row)
    return {cell: rows[:max_points] for cell, rows in found.items()}


def lists_of(offsets, indices):
    return [indices[start:stop].tolist() for start, stop in pairwise(offsets)]


def clouds(rng, count):
    """Return clouds by name, with the layouts that trouble a tree."""
    plain = rng.normal(0, [5, 4, 1], (count, 3))
    is_even = np.arange(count)[:, None] % 2 == 0
    return {
        "plain": plain,
        "float32": plain.astype(np.float32),
        "lattice": rng.integers(-4, 5, (count, 3)).astype(float),
        "flat": plain * [0, 1, 1],
        "half equal": np.where(is_even, plain, 0),
        "outlier": np.where(np.arange(count)[:, None] == count // 2, 1e12, plain),
        "far away": plain + 1e7,
        "spoilt": np.where(is_even | (rng.random((count, 3)) < 0.8), plain, rng.choice([np.nan, np.inf, -np.inf], 3)),
    }


LAYOUTS = list(clouds(np.random.default_rng(0), 1))
