"""Polygons under the even-odd rule, in rational arithmetic; and seeded ones that are hard."""

import itertools
from fractions import Fraction

import numpy as np


def edges_of(polygon):
    rings = [[(Fraction(x), Fraction(y)) for x, y in np.asarray(ring, float).reshape(-1, 2)] for ring in polygon]
    return [edge for ring in rings if len(ring) > 2 for edge in zip(ring, ring[1:] + ring[:1], strict=True)]


def areas(first, second):
    """Return the two areas and the shared one. Between two cuts no edges cross, so the middle tells the whole slab."""
    lines = []
    for side, polygon in enumerate((first, second)):
        for (x0, y0), (x1, y1) in edges_of(polygon):
            if x0 != x1:
                slope = (y1 - y0) / (x1 - x0)
                lines.append((min(x0, x1), max(x0, x1), slope, y0 - slope * x0, side))
    cuts = {x for line in lines for x in line[:2]}
    for a, b in itertools.combinations(lines, 2):
        if a[2] != b[2] and max(a[0], b[0]) < (x := (b[3] - a[3]) / (a[2] - b[2])) < min(a[1], b[1]):
            cuts.add(x)
    totals = [Fraction(0)] * 3
    for left, right in itertools.pairwise(sorted(cuts)):
        middle, inside = (left + right) / 2, [False, False]
        heights = sorted((slope * middle + base, side) for low, high, slope, base, side in lines if low < middle < high)
        for (y, side), (next_y, _) in itertools.pairwise(heights):
            inside[side] = not inside[side]
            for which, counts in enumerate([*inside, all(inside)]):
                totals[which] += counts * (next_y - y) * (right - left)
    return totals


def length(polygon):
    """Along the axes, plus the width and the height of its bounds."""
    rings = [np.asarray(ring, float).reshape(-1, 2) for ring in polygon]
    return sum(np.abs(ring - np.roll(ring, 1, 0)).sum() for ring in rings) + np.ptp(np.vstack(rings), axis=0).sum()


def holds(edges, point):
    """By a ray to the right."""
    x, y, inside = *map(Fraction, point), False
    for (x0, y0), (x1, y1) in edges:
        turn = (x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)
        if turn == 0 and min(x0, x1) <= x <= max(x0, x1) and min(y0, y1) <= y <= max(y0, y1):
            return False
        inside ^= (y0 > y) != (y1 > y) and (turn > 0) == (y1 > y0)
    return inside


def blobs(rng, count, corners, span=20):
    angles = (np.arange(corners) + rng.uniform(-0.3, 0.3, (count, corners))) * 2 * np.pi / corners
    radii = 30 + sum(
        rng.uniform(0, 15 / k, (count, 1)) * np.cos(k * angles + rng.uniform(0, 7, (count, 1))) for k in (2, 3, 5)
    )
    return np.stack([radii * np.cos(angles), radii * np.sin(angles)], -1) + rng.uniform(0, span, (count, 1, 2))


def tangles(rng):
    """Return pairs by name. Each polygon is a list of rings."""
    first, second = rng.random((2, 9, 2))
    lattice = [[rng.integers(0, 5, (count, 2)).astype(float) for count in (8, 4)] for _ in range(2)]
    cos, sin = np.cos(angle := rng.uniform(0, 7)), np.sin(angle)
    turned = [[ring @ [[cos, sin], [-sin, cos]] for ring in rings] for rings in lattice]
    along = np.outer(rng.random(7), [1, 0.7])
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1.0]])
    return {
        "random": ([first], [second]),
        "lattice": lattice,
        "turned lattice": turned,
        "spikes": ([first[[0, 1, 2, 3, 2, 4, 5, 4]]], [second[[0, 1, 0, 2, 3, 4]], first[[2, 3, 3]]]),
        "shared edges": ([first], [np.vstack([first[:5], second[:3]])]),
        "almost shared edges": ([first], [first + rng.normal(0, 10.0 ** rng.integers(-16, -9), (9, 2))]),
        "almost in line": ([np.vstack([along, first[:2]])], [np.vstack([along[::-1][:4], second[:2]])]),
        "almost vertical": ([lattice[0][0] + rng.normal(0, [1e-15, 0], (8, 2))], lattice[1]),
        "holes that touch": ([4 * square, square, square + 1, np.add(square, [2, 0])], [3 * second, square * 2]),
        "map coordinates": tuple([ring * 0.1 + [4e6, 1e7] for ring in rings] for rings in turned),
        "tiny": ([first * 1e-30], [second * 1e-30]),
        "small and huge": ([first * 1e-6 + second[:2].mean(0)], [second]),
    }


TANGLES = list(tangles(np.random.default_rng(0)))
