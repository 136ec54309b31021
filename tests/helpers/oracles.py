"""Independent answers, from shapely, SciPy and rational arithmetic. Nothing here imports fastgeom."""

import itertools
import math
from fractions import Fraction

import mpmath
import numpy as np
import shapely
from scipy.optimize import linprog
from scipy.spatial import ConvexHull, HalfspaceIntersection
from scipy.spatial.transform import Rotation

from helpers import cuboid_oracles, scenes


def ratio(shared, first, second, mode):
    whole = {
        "iou": first + second - shared,
        "iof": first,
        "ios": np.minimum(first, second),
        "intersection": 1,
    }
    return shared / np.where(shared > 0, whole[mode], 1)


def polygons(rows):
    if rows.shape[1] == 4:
        return np.where((rows[:, :2] < rows[:, 2:]).all(axis=1), shapely.box(*rows.T), shapely.Polygon())
    if rows.shape[1] == 12:
        return shapely.polygons(rows.reshape(-1, 6, 2))
    if rows.shape[1] == 7:
        rows = scenes.footprints(rows)
    if rows.shape[1] == 5:
        shapes = shapely.polygons(scenes.corners(rows).reshape(-1, 4, 2))
        return np.where((rows[:, 2:4] > 0).all(axis=1), shapes, shapely.Polygon())
    points = rows.reshape(-1, 4, 2)
    sides = [shapely.linestrings(points[:, [i, (i + 1) % 4]]) for i in range(4)]
    crossing = shapely.crosses(sides[0], sides[2]) | shapely.crosses(sides[1], sides[3])
    shapes = shapely.polygons(points)
    return np.where(crossing, shapely.convex_hull(shapes), shapely.make_valid(shapes))


def shapely_overlap(first, second, mode="iou"):
    """The matrix for any kind of shape; 3D boxes have z at the bottom. SciPy measures cuboids."""
    first, second = np.asarray(first, float), np.asarray(second, float)
    if first.shape[1] == 10:
        sizes = cuboid_oracles.volumes(first)[:, None], cuboid_oracles.volumes(second)
        return ratio(cuboid_oracles.scipy_volumes(first, second), *sizes, mode)
    a, b = polygons(first)[:, None], polygons(second)
    shared, size_a, size_b = shapely.area(shapely.intersection(a, b)), shapely.area(a), shapely.area(b)
    if first.shape[1] == 7:
        (z_a, height_a), (z_b, height_b) = first.T[[2, 5], :, None], second.T[[2, 5]]
        shared = shared * np.maximum(np.minimum(z_a + height_a, z_b + height_b) - np.maximum(z_a, z_b), 0)
        size_a, size_b = size_a * height_a, size_b * height_b
    return ratio(shared, size_a, size_b, mode)


def scipy_intersection(points_a, points_b):
    """The area shared by the convex hulls of two sets of points."""
    halfspaces = np.vstack([ConvexHull(points).equations for points in (points_a, points_b)])
    # The centre of the largest circle inside is the interior point that Qhull needs.
    normals = np.column_stack([halfspaces[:, :2], np.ones(len(halfspaces))])
    *centre, radius = linprog([0, 0, -1], normals, -halfspaces[:, 2], bounds=(None, None)).x
    if radius < 1e-6:
        return 0.0
    return ConvexHull(HalfspaceIntersection(halfspaces, np.array(centre)).intersections).volume


def _turn(a, b, c):
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])


def polygon_area(points):
    return sum(_turn(points[0], b, c) for b, c in itertools.pairwise(points[1:])) / Fraction(2)


def _crosses(a, b, c, d):
    return _turn(a, b, c) * _turn(a, b, d) < 0 and _turn(c, d, a) * _turn(c, d, b) < 0


def exact_corners(row):
    """Four rational points that outline a row without crossing."""
    values = [value if isinstance(value, Fraction) else Fraction(float(value)) for value in row]
    if len(values) == 4:
        left, bottom, right, top = *values[:2], max(values[::2]), max(values[1::2])
        return [(left, bottom), (right, bottom), (right, top), (left, top)]
    if len(values) == 8:
        a, b, c, d = zip(values[::2], values[1::2], strict=True)
        return [a, c, b, d] if _crosses(a, b, c, d) else [a, b, d, c] if _crosses(b, c, d, a) else [a, b, c, d]
    x, y, width, height, angle = values
    with mpmath.workprec(600):
        cos, sin = (
            Fraction(int(f(mpmath.mpf(angle.numerator) / angle.denominator) * 2**160), 2**160)
            for f in (mpmath.cos, mpmath.sin)
        )
    offsets = [(i * max(width, 0) / 2, j * max(height, 0) / 2) for i, j in [(-1, -1), (1, -1), (1, 1), (-1, 1)]]
    return [(x + u * cos - v * sin, y + u * sin + v * cos) for u, v in offsets]


def _convex_parts(points):
    """The polygon itself, or two triangles if it is concave. All are anticlockwise."""
    if polygon_area(points) < 0:
        points = points[::-1]
    for i in range(4):
        a, b, c, d = points[i:] + points[:i]
        if _turn(d, a, b) < 0:
            return [part for part in ([a, b, c], [c, d, a]) if polygon_area(part)]
    return [points] if polygon_area(points) else []


def _clip(points, window):
    for a, b in itertools.pairwise([*window, window[0]]):
        kept = []
        for p, q in itertools.pairwise([*points, *points[:1]]):
            side_p, side_q = _turn(a, b, p), _turn(a, b, q)
            if side_p >= 0:
                kept.append(p)
            if side_p * side_q < 0:
                t = side_p / (side_p - side_q)
                kept.append((p[0] + t * (q[0] - p[0]), p[1] + t * (q[1] - p[1])))
        points = kept
    return points


def exact_shared_area(*outlines):
    return sum(polygon_area(_clip(a, b)) for a, b in itertools.product(*map(_convex_parts, outlines)))


def exact_hull_area(points):
    outline = []
    for ordered in (sorted(points), sorted(points, reverse=True)):
        chain = []
        for point in ordered:
            while len(chain) > 1 and _turn(*chain[-2:], point) <= 0:
                chain.pop()
            chain.append(point)
        outline += chain[:-1]
    return polygon_area(outline)


def exact_overlap(row_a, row_b):
    """Each mode's exact ratio, and the conditioning k that the error bound is stated in."""
    outlines = exact_corners(row_a), exact_corners(row_b)
    area_a, area_b = (abs(polygon_area(points)) for points in outlines)
    if not (area_a and area_b):
        return {"iou": 0.0, "iof": 0.0, "ios": 0.0}, 0.0
    shared = exact_shared_area(*outlines)
    diameter_a, diameter_b = (
        max(math.hypot(p[0] - q[0], p[1] - q[1]) for p, q in itertools.combinations(points, 2)) for points in outlines
    )
    wholes = {"iou": area_a + area_b - shared, "iof": area_a, "ios": min(area_a, area_b)}
    return {mode: float(shared / whole) for mode, whole in wholes.items()}, diameter_a * diameter_b / wholes["ios"]


def min_rectangle_area(points):
    """Try every side of shapely's convex hull."""
    hull = shapely.get_coordinates(shapely.convex_hull(shapely.multipoints(points - points[0]))) @ [1, 1j]
    sides = np.diff(hull)
    turned = hull * (abs(sides) / sides)[:, None]
    return (np.ptp(turned.real, axis=1) * np.ptp(turned.imag, axis=1)).min() if len(sides) else 0.0


def scipy_inside(points, boxes, margin=(0, 0, 0)):
    """The (P, T) mask, with z at the bottom. Points within rounding of a turned face may fall either way."""
    mask = np.zeros((len(points), len(boxes)), bool)
    for column, (*origin, dx, dy, dz, yaw) in zip(mask.T, boxes, strict=True):
        if dx > 0 and dy > 0 and dz >= 0:
            x, y, z = Rotation.from_euler("z", yaw).apply(points[:, :3] - origin, inverse=True).T
            is_level = (z >= -margin[2]) & (z <= dz + margin[2])
            column[:] = (abs(x) < dx / 2 + margin[0]) & (abs(y) < dy / 2 + margin[1]) & is_level
    return mask


def greedy_nms(overlaps, scores, threshold, labels=None):
    """The kept indices and each box's owner, by the plain loop over a matrix."""
    owner, kept = np.full(len(scores), -1), []
    for box in sorted(range(len(scores)), key=lambda i: -scores[i]):
        if owner[box] < 0:
            kept.append(box)
            is_rival = True if labels is None else labels == labels[box]
            owner[(owner < 0) & is_rival & (overlaps[box] > threshold * (1 + 1e-9))] = box
            owner[box] = box
    return kept, owner


def shapely_giou(first, second):
    a, b = polygons(first)[:, None], polygons(second)
    enclose = shapely.envelope if first.shape[1] == 4 else shapely.convex_hull
    enclosing, size_a, size_b = shapely.area(enclose(shapely.union(a, b))), shapely.area(a), shapely.area(b)
    if first.shape[1] == 7:
        (z_a, height_a), (z_b, height_b) = first.T[[2, 5], :, None], second.T[[2, 5]]
        enclosing = enclosing * (np.maximum(z_a + height_a, z_b + height_b) - np.minimum(z_a, z_b))
        size_a, size_b = size_a * height_a, size_b * height_b
    shared = shapely_overlap(first, second, "intersection")
    union = size_a + size_b - shared
    return shared / union - (enclosing - union) / enclosing
