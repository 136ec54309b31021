"""Gradients as differences in rational arithmetic. Nothing here imports fastgeom."""

import itertools
from fractions import Fraction

import numpy as np

from helpers.oracles import exact_corners, exact_hull_area, exact_shared_area, polygon_area


def exact_measures(row_a, row_b, z_below=0):
    """Every mode's value for rational rows. A 3D box has the share `z_below` of its height below z."""
    heights, shared_height, joint_height = (1, 1), 1, 1
    if len(row_a) == 7:
        heights = row_a[5], row_b[5]
        bottoms = [row[2] - z_below * row[5] for row in (row_a, row_b)]
        tops = [bottom + height for bottom, height in zip(bottoms, heights, strict=True)]
        shared_height, joint_height = max(min(tops) - max(bottoms), 0), max(tops) - min(bottoms)
        row_a, row_b = ([row[i] for i in (0, 1, 3, 4, 6)] for row in (row_a, row_b))
    outlines = exact_corners(row_a), exact_corners(row_b)
    a, b = (abs(polygon_area(points)) * height for points, height in zip(outlines, heights, strict=True))
    shared = exact_shared_area(*outlines) * shared_height
    union = a + b - shared
    values = {"iou": shared / union, "iof": shared / a, "ios": shared / min(a, b), "intersection": shared}
    if len(row_a) == 5:
        values["giou"] = shared / union - 1 + union / (exact_hull_area(outlines[0] + outlines[1]) * joint_height)
    if len(row_a) == 4:
        width, height = (max(axis) - min(axis) for axis in zip(*outlines[0], *outlines[1], strict=True))
        values["giou"] = shared / union - 1 + union / (width * height)
    return values


def one_sided_gradients(row_a, row_b, size, z_below=0):
    """For each mode, the derivatives from the left and from the right, by both rows. `size` scales the step."""
    columns, numbers = len(row_a), [Fraction(float(number)) for number in (*row_a, *row_b)]
    middle = exact_measures(numbers[:columns], numbers[columns:], z_below)
    gradients = {mode: np.empty((2, 2 * columns)) for mode in middle}
    for (side, sign), field in itertools.product(enumerate((-1, 1)), range(2 * columns)):
        is_angle = columns in (5, 7) and field % columns == columns - 1
        step = sign * Fraction(1 if is_angle else float(size)) / 2**90
        moved = [number + step * (i == field) for i, number in enumerate(numbers)]
        for mode, value in exact_measures(moved[:columns], moved[columns:], z_below).items():
            gradients[mode][side, field] = (value - middle[mode]) / step
    return gradients
