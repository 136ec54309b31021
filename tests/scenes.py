"""Seeded shapes for the tests."""

import numpy as np


def rotated(rng, count, span=100, sizes=(5, 60)):
    return np.column_stack(
        [rng.uniform(0, span, (count, 2)), rng.uniform(*sizes, (count, 2)), rng.uniform(-7, 7, count)]
    )


def corners(boxes):
    centres = boxes[:, :1] + 1j * boxes[:, 1:2]
    offsets = boxes[:, 2:3] * [-1, 1, 1, -1] + 1j * boxes[:, 3:4] * [-1, -1, 1, 1]
    return (centres + offsets / 2 * np.exp(1j * boxes[:, 4:])).view(float)


def quadri(rng, count, span=100, sizes=(5, 60)):
    """Any four points: convex, concave and self-crossing in about equal parts."""
    points = rng.uniform(-0.5, 0.5, (count, 4, 2)) * rng.uniform(*sizes, (count, 1, 1))
    return (points + rng.uniform(0, span, (count, 1, 2))).reshape(count, 8)


def boxes_3d(rng, count, span=100, sizes=(5, 60)):
    x, y, dx, dy, yaw = rotated(rng, count, span, sizes).T
    return np.column_stack([x, y, rng.uniform(-2, 2, count), dx, dy, rng.uniform(1, 5, count), yaw])


def footprints(boxes):
    return boxes[:, [0, 1, 3, 4, 6]]


def centred(boxes):
    """The same 3D boxes with z at the centre."""
    return boxes + boxes[:, 5:6] / 2 * [0, 0, 1, 0, 0, 0, 0]


RANDOM = {"rotated": rotated, "quadri": quadri, "3d": boxes_3d}
