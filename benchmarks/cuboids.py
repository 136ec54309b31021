"""Fully rotated boxes: their overlap, and the points in them."""

from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

import fastgeom
from benchmarks import checks, lidar, peers, workloads
from benchmarks.timing import THREADS, cost, race, speedups


def is_inside(points, box):
    local = Rotation.from_quat(box[[7, 8, 9, 6]]).apply(points - box[:3], inverse=True)
    return (abs(local) < box[3:6] / 2).all(axis=1)


def check_by_sampling(iou, first, second):
    """Count random points of one box that lie in the other, for a row and for the pairs that overlap the most."""
    cells = np.random.default_rng(0).uniform(-0.5, 0.5, (400_000, 3))
    for pair in [*range(20), *np.argsort(iou, axis=None)[-20:]]:
        a, b = first[pair // len(second)].astype(float), second[pair % len(second)].astype(float)
        points = a[:3] + Rotation.from_quat(a[[7, 8, 9, 6]]).apply(cells * a[3:6])
        shared = is_inside(points, b).mean() * a[3:6].prod()
        assert abs(shared / (a[3:6].prod() + b[3:6].prod() - shared) - iou.flat[pair]) < 0.005


def overlap():
    for name, span, function in [("crowded", 1, "box3d_overlap"), ("scattered", 60, "filtered_overlap")]:
        sets = workloads.cuboids(span)
        theirs = peers.pytorch3d(function, *(fastgeom.box_corners_3d(rows, kind="cuboid") for rows in sets))
        times = race(
            {"fastgeom": partial(fastgeom.box_iou, *sets, threads=THREADS, kind="cuboid"), "pytorch3d": theirs}
        )
        check_by_sampling(times["fastgeom"].result, *sets)
        if theirs and not checks.same_overlaps(times["pytorch3d"].result, times["fastgeom"].result):
            times["pytorch3d, with another answer"] = times.pop("pytorch3d")
        yield from speedups(f"IoU of 300 x 300 {name} cuboids", times.pop("fastgeom"), times, *times)


def tilted_sweep():
    (points, boxes), tilt = workloads.sweep(), Rotation.from_euler("x", 3, degrees=True)
    cuboids, tilted = fastgeom.box_convert(boxes, "lidar", "cuboid_xyzw"), points.copy()
    cuboids[:, :3], cuboids[:, 6:] = tilt.apply(cuboids[:, :3]), (tilt * Rotation.from_quat(cuboids[:, 6:])).as_quat()
    tilted[:, :3], cuboids = tilt.apply(points[:, :3]), fastgeom.box_convert(cuboids, "cuboid_xyzw", "cuboid")
    count = lidar.FORMS["count"]
    times = race({"yaw-only": partial(count, points, boxes), "tilted": partial(count, tilted, cuboids, kind="cuboid")})
    expected = [is_inside(tilted[:, :3], box).sum() for box in cuboids.astype(float)]
    np.testing.assert_array_equal(times["tilted"].result, expected)
    yield cost("LiDAR sweep, tilted by 3 degrees, as cuboids", times["tilted"], "yaw-only", times["yaw-only"])


BENCHMARKS = [overlap, tilted_sweep]
