"""The shared volume of cuboids, by SciPy and in rational arithmetic. Nothing here imports fastgeom."""

import functools
import itertools
from fractions import Fraction

import numpy as np
from scipy.optimize import linprog
from scipy.spatial import ConvexHull, HalfspaceIntersection
from scipy.spatial.transform import Rotation


def volumes(rows):
    return np.maximum(rows[:, 3:6], 0).prod(axis=1) * rows[:, 6:].any(axis=1)


def rotation(row):
    return Rotation.from_quat(row[[7, 8, 9, 6]])


def _halfspaces(row):
    axes = rotation(row).as_matrix().T
    normals = np.vstack([axes, -axes])
    return np.column_stack([normals, -normals @ row[:3] - np.tile(row[3:6], 2) / 2])


def _scipy_pair(halfspaces, middle):
    if (halfspaces @ [*middle, 1]).max() > -0.1:  # find the centre of the largest ball inside, for Qhull
        normals = np.column_stack([halfspaces[:, :3], np.ones(12)])
        *middle, radius = linprog([0, 0, 0, -1], normals, -halfspaces[:, 3], bounds=(None, None)).x
        if radius < 1e-7:
            return 0.0
    return ConvexHull(HalfspaceIntersection(halfspaces, np.array(middle)).intersections).volume


def scipy_volumes(first, second):
    return _scipy_volumes(first.tobytes(), second.tobytes()).copy()


@functools.cache  # each instruction set's tests ask again
def _scipy_volumes(*sets):
    """The matrix. Pairs with a face of one that has all of the other outside are skipped, for speed."""
    first, second = (np.frombuffer(rows).reshape(-1, 10) for rows in sets)
    shared, signs = np.zeros((len(first), len(second))), np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
    sides = [
        {
            i: (_halfspaces(rows[i]), rotation(rows[i]).apply(signs * rows[i, 3:6]) + rows[i, :3])
            for i in np.flatnonzero(volumes(rows))
        }
        for rows in (first, second)
    ]
    radii = [np.linalg.norm(rows[:, 3:6], axis=1) / 2 * np.where(volumes(rows), 1, np.nan) for rows in (first, second)]
    for i, j in np.argwhere(np.linalg.norm(first[:, None, :3] - second[:, :3], axis=2) < np.add.outer(*radii)):
        (faces_a, corners_a), (faces_b, corners_b) = sides[0][i], sides[1][j]
        if all(
            (c @ f[:, :3].T + f[:, 3]).min(axis=0).max() < 0 for f, c in [(faces_a, corners_b), (faces_b, corners_a)]
        ):
            shared[i, j] = _scipy_pair(np.vstack([faces_a, faces_b]), (first[i, :3] + second[j, :3]) / 2)
    return shared


def _exact_frame(row):
    """The centre, half sizes and axes. A quaternion turns v into v + 2 u x (w v + u x v) / |q|**2."""
    numbers = np.array([Fraction(float(number)) for number in row])
    w, u, norm = numbers[6], numbers[7:], numbers[6:] @ numbers[6:]
    axes = [v + 2 * _cross(u, w * v + _cross(u, v)) / norm for v in np.eye(3, dtype=int).astype(object)]
    return numbers[:3], numbers[3:6] / 2, np.array(axes)


def _cross(a, b):
    return a[[1, 2, 0]] * b[[2, 0, 1]] - a[[2, 0, 1]] * b[[1, 2, 0]]


def _faces(centre, half, axes):
    for k, sign in itertools.product(range(3), (1, -1)):
        normal, u, v = sign * axes[k], half[k - 2] * axes[k - 2], sign * half[k - 1] * axes[k - 1]
        middle = centre + half[k] * normal
        yield normal, normal @ middle, [middle - u - v, middle + u - v, middle + u + v, middle - u + v]


def _clipped(polygon, normal, level):
    heights, kept = [normal @ point - level for point in polygon], []
    for i, (point, height) in enumerate(zip(polygon, heights, strict=True)):
        if height * heights[i - 1] < 0:
            kept.append(point + (polygon[i - 1] - point) * (height / (height - heights[i - 1])))
        if height <= 0:
            kept.append(point)
    return kept


def exact_volume(row_a, row_b):
    """Sum the cones on the faces of the intersection. A face that both boxes have counts once."""
    faces, total = [list(_faces(*_exact_frame(row))) for row in (row_a, row_b)], Fraction(0)
    for own, other in (faces, faces[::-1]):
        for normal, level, polygon in own:
            if own is faces[1] and any(level == at and (normal == n).all() for n, at, _ in other):
                continue
            for plane in other:
                polygon = _clipped(polygon, *plane[:2])
            total += sum(polygon[0] @ _cross(b, c) for b, c in itertools.pairwise(polygon[1:]))
    return total / 6


def inside(points, boxes, margin=0):
    """The (P, T) mask. Points within rounding of a face may fall either way."""
    mask = np.zeros((len(points), len(boxes)), bool)
    for column in np.flatnonzero(volumes(boxes)):
        local = rotation(boxes[column]).apply(points[:, :3] - boxes[column, :3], inverse=True)
        mask[:, column] = (abs(local) < boxes[column, 3:6] / 2 + margin).all(axis=1)
    return mask
