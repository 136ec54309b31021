"""Points in boxes, and 3D IoU."""

from functools import partial

import numpy as np
import shapely
from scipy.spatial import cKDTree

import fastgeom
from benchmarks import checks, peers, workloads
from benchmarks.timing import THREADS, cost, race, speedups

FORMS = {
    form: partial(getattr(fastgeom, f"points_in_boxes_{form}"), threads=THREADS)
    for form in ("part", "count", "indices", "all")
}
ANSWERS = {
    "part": "each point's first box",
    "count": "point count of each box",
    "indices": "point list of each box",
    "all": "points x boxes mask",
}


def inside(points, candidates, box):
    """Return the candidates that pass the exact test."""
    (x, y, z, dx, dy, dz, yaw), near = box, points[candidates, :3].astype(float)
    local = (near[:, 0] - x + 1j * (near[:, 1] - y)) * np.exp(-1j * yaw)
    is_level = (near[:, 2] >= z) & (near[:, 2] <= z + dz)
    return candidates[(abs(local.real) < dx / 2) & (abs(local.imag) < dy / 2) & is_level]


def kd_tree_indices(points, boxes):
    """What a user without mmcv would write: a circle around each box, then the exact test."""
    boxes, tree = boxes.astype(float), cKDTree(points[:, :2], balanced_tree=False, compact_nodes=False)
    nearby = tree.query_ball_point(boxes[:, :2], np.hypot(*boxes[:, 3:5].T) / 2, workers=THREADS, return_sorted=True)
    return [inside(points, np.array(candidates, int), box) for box, candidates in zip(boxes, nearby, strict=True)]


def sorted_indices(points, boxes):
    """Tuned NumPy: sort by x once, cut out each box's strip of x, filter that by y, then the exact test."""
    boxes, order = boxes.astype(float), np.argsort(points[:, 0])
    xs, ys, radii = points[order, 0], points[order, 1], np.hypot(*boxes[:, 3:5].T) / 2 + 1e-3
    strips = np.searchsorted(xs, np.float32([boxes[:, 0] - radii, boxes[:, 0] + radii])).T
    return [
        np.sort(inside(points, order[start:stop][abs(ys[start:stop] - np.float32(box[1])) < radius], box))
        for box, radius, (start, stop) in zip(boxes, radii.tolist(), strips, strict=True)
    ]


def check(form, result, found):
    if form == "part":
        expected = np.full(len(result), -1)
        for box in reversed(range(len(found))):
            expected[found[box]] = box
    elif form == "count":
        expected = list(map(len, found))
    else:
        result, expected = result[1] if form == "indices" else np.nonzero(result.T)[1], np.concatenate(found)
    np.testing.assert_array_equal(result, expected)


def sweep():
    points, boxes = workloads.sweep()
    peers.module("scipy")
    calls = {form: partial(function, points, boxes) for form, function in FORMS.items()}
    calls["SciPy"] = partial(kd_tree_indices, points, boxes)
    calls["NumPy on sorted x"] = partial(sorted_indices, points, boxes)
    calls["mmcv"] = peers.mmcv("points_in_boxes_cpu", points[None, :, :3].copy(), boxes[None])
    times = race(calls)
    if "mmcv" in times:
        check("all", times["mmcv"].result[0], times["SciPy"].result)
    np.testing.assert_array_equal(
        np.concatenate(times["NumPy on sorted x"].result), np.concatenate(times["SciPy"].result)
    )
    for form in FORMS:
        check(form, times[form].result, times["SciPy"].result)
        yield from speedups(f"LiDAR sweep: {ANSWERS[form]}", times[form], times, "mmcv", "SciPy", "NumPy on sorted x")


def growth():
    points, boxes = workloads.lidar(1_000_000, 1000)
    awkward = np.vstack([boxes, [1e12, 1e12, 0, 4, 2, 2, 0], [0, 0, -9, 1e4, 1e4, 20, 0.3]]).astype(np.float32)
    scenes = {
        "100 boxes": workloads.lidar(1_000_000, 100),
        "1,000 boxes": (points, boxes),
        "with an outlier and a giant": (points, awkward),
        "10 times the points": workloads.lidar(10_000_000, 1000),
    }
    found = {name: kd_tree_indices(*scene) for name, scene in scenes.items()}
    for form in ("part", "count", "indices"):
        times = race({name: partial(FORMS[form], *scene) for name, scene in scenes.items()})
        for name in scenes:
            check(form, times[name].result, found[name])
        for name, before in [
            ("1,000 boxes", "100 boxes"),
            ("with an outlier and a giant", "1,000 boxes"),
            ("10 times the points", "1,000 boxes"),
        ]:
            yield cost(f"A million points: {ANSWERS[form]}, {name}", times[name], before, times[before])


def half_sweep():
    points, boxes = workloads.sweep()
    halves = points.astype(np.float16)
    times = race({dtype: partial(FORMS["count"], halves.astype(dtype), boxes) for dtype in ("float16", "float32")})
    check("count", times["float16"].result, kd_tree_indices(halves, boxes))
    yield cost("LiDAR sweep of float16 points", times["float16"], "float32", times["float32"])


def flat_shapes():
    points, solids = workloads.lidar(1_000_000, 1000)
    points, rotated = points[:, :2].copy(), solids[:, [0, 1, 3, 4, 6]]
    geometries = shapely.points(points)
    for name, kind, rows in [
        ("rotated boxes", "rotated", rotated),
        ("quadrilaterals", "quadri", workloads.corners(rotated)),
    ]:
        polygons = checks.polygons(rows)
        times = race(
            {
                "fastgeom": partial(FORMS["indices"], points, rows, kind=kind),
                "shapes": lambda polygons=polygons: shapely.STRtree(polygons).query(geometries, "within")[::-1],
                "points": lambda polygons=polygons: shapely.STRtree(geometries).query(polygons, "contains"),
            },
            rounds=3,
        )
        times["shapely"] = min(times["shapes"], times["points"], key=lambda one: one.seconds)
        shape, point = times["shapely"].result
        np.testing.assert_array_equal(times["fastgeom"].result[1], point[np.lexsort((point, shape))])
        yield from speedups(f"A million 2D points in 1,000 {name}", times["fastgeom"], times, "shapely")


def crowded_3d():
    flat = workloads.crowded()
    first, second = workloads.boxes_3d(flat[0], 1), workloads.boxes_3d(flat[1], 2)
    times = race(
        {
            "3d": partial(fastgeom.box_iou, first, second, threads=THREADS, kind="3d"),
            "rotated": partial(fastgeom.box_iou, *flat, threads=THREADS),
        }
    )
    a, b = first.T[:, :, None], second.T
    area = times["rotated"].result * (a[3] * a[4] + b[3] * b[4]) / (1 + times["rotated"].result)
    shared = area * (np.minimum(a[2] + a[5], b[2] + b[5]) - np.maximum(a[2], b[2]))
    np.testing.assert_allclose(times["3d"].result, shared / (a[3:6].prod(0) + b[3:6].prod(0) - shared), atol=1e-5)
    yield cost("IoU of 1,000 x 1,000 crowded 3D boxes", times["3d"], "their footprints", times["rotated"])


BENCHMARKS = [sweep, half_sweep, growth, flat_shapes, crowded_3d]
