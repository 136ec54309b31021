"""Seeded float32 data for the benchmarks."""

import os
from pathlib import Path

import numpy as np


def boxes(seed, count, span, sizes):
    rng = np.random.default_rng(seed)
    centres, angles = rng.uniform(0, span, (count, 2)), rng.uniform(-np.pi, np.pi, count)
    return np.column_stack([centres, rng.uniform(*sizes, (count, 2)), angles]).astype(np.float32)


def jitter(seed, rows, deviations):
    return (rows + np.random.default_rng(seed).normal(0, deviations, rows.shape)).astype(np.float32)


def crowded(n=1000, m=1000):
    return boxes(1, n, 20, (20, 100)), boxes(2, m, 20, (20, 100))


def scene(count=4000):
    span = 4000 * np.sqrt(count / 4000)
    return boxes(3, count, span, (10, 80)), boxes(4, count, span, (10, 80))


def small():
    return boxes(5, 8, 100, (20, 100)), boxes(6, 8, 100, (20, 100))


def aligned():
    first = boxes(7, 1_000_000, 1000, (20, 100))
    return first, jitter(8, first, (4, 4, 2, 2, 0.1))


def corners(rotated):
    """Give the (n, 8) corners of rotated boxes, in their dtype."""
    x, y, w, h, angle = rotated.astype(float).T[:, :, None]
    along, across = w / 2 * [-1, 1, 1, -1], h / 2 * [-1, -1, 1, 1]
    cos, sin = np.cos(angle), np.sin(angle)
    points = np.stack([x + along * cos - across * sin, y + along * sin + across * cos], axis=-1)
    return points.reshape(-1, 8).astype(rotated.dtype)


def real_data(name):
    """Open a file under $FASTGEOM_TEST_DATA/data, or give None."""
    folder = os.environ.get("FASTGEOM_TEST_DATA")
    return np.load(Path(folder, "data", name)) if folder else None
