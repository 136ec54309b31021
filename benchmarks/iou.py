"""IoU matrices and aligned pairs."""

from functools import partial

import numpy as np

import fastgeom
from benchmarks import peers, workloads
from benchmarks.timing import THREADS, Row, cost, race, speedups

rotated = partial(fastgeom.box_iou_rotated, threads=THREADS)
quadri = partial(fastgeom.box_iou_quadri, threads=THREADS)


def check(result, first, second, aligned=False):
    """Compare the first, the last and some random pairs that overlap, and as many others, with shapely."""
    shapely, rng = peers.module("shapely"), np.random.default_rng(0)
    picks = np.r_[0, result.size - 1, rng.choice(np.flatnonzero(result), 200), rng.choice(result.size, 200)]
    rows, columns = (picks, picks) if aligned else np.unravel_index(picks, result.shape)
    a, b = peers.polygons(first[rows]), peers.polygons(second[columns])
    expected = shapely.area(shapely.intersection(a, b)) / shapely.area(shapely.union(a, b))
    np.testing.assert_allclose(result.flat[picks], expected, atol=1e-6)


def race_with_powerboxes(first, second, calls):
    """Add the faster of powerboxes' serial and parallel calls."""
    if powerboxes := peers.module("powerboxes"):
        inputs = peers.in_degrees(first), peers.in_degrees(second)
        calls["powerboxes"] = partial(powerboxes.rotated_iou_distance, *inputs)
        calls["parallel"] = partial(powerboxes.parallel_rotated_iou_distance, *inputs)
    times = race(calls)
    if powerboxes:
        times["powerboxes"] = min(times["powerboxes"], times["parallel"], key=lambda timed: timed.seconds)
        assert np.median(abs(1 - times["powerboxes"].result - times["fastgeom"].result)) < 1e-5
    check(times["fastgeom"].result, first, second)
    return times


def crowded():
    first, second = workloads.crowded()
    quads = workloads.corners(first), workloads.corners(second)
    calls = {
        "fastgeom": partial(rotated, first, second),
        "serial": partial(rotated, first, second, threads=1),
        "quadri": partial(quadri, *quads),
        "mmcv": peers.mmcv("box_iou_rotated", first, second),
        "mmcv quadri": peers.mmcv("box_iou_quadri", *quads),
    }
    if torchvision := peers.module("torchvision"):
        tensors = [peers.module("torch").tensor(peers.in_degrees(rows, -1)).float() for rows in (first, second)]
        calls["torchvision"] = partial(torchvision.ops.box_iou, *tensors, fmt="cxcywhr")
    times = race_with_powerboxes(first, second, calls)
    check(times["quadri"].result, *quads)
    yield from speedups("crowded, rotated", times, {"powerboxes": 20, "torchvision": None, "mmcv": None})
    yield Row("crowded, rotated", times["fastgeom"].seconds, "one thread", times["serial"].seconds, 1.7)
    times["fastgeom"] = times["quadri"]
    if "mmcv" in times:
        times["mmcv"] = times["mmcv quadri"]
    yield from speedups("crowded, quadrilaterals", times, {"powerboxes": 10, "mmcv": None})


def scene():
    first, second = workloads.scene()
    quads = workloads.corners(first), workloads.corners(second)
    calls = {
        "fastgeom": partial(rotated, first, second),
        "quadri": partial(quadri, *quads),
        "full": partial(np.full, (len(first), len(second)), 0.5, np.float32),
    }
    times = race_with_powerboxes(first, second, calls)
    check(times["quadri"].result, *quads)
    yield from speedups("scene, rotated", times, {"powerboxes": None})
    yield cost("scene, rotated", times["fastgeom"], "np.full", times["full"], 1.5)
    yield cost("scene, quadrilaterals", times["quadri"], "np.full", times["full"], 1.5)


def small():
    first, second = workloads.small()
    times = race_with_powerboxes(first, second, {"fastgeom": partial(fastgeom.box_iou_rotated, first, second)})
    yield from speedups("small", times, {"powerboxes": 3})


def aligned():
    first, second = workloads.aligned()
    times = race(
        {
            "fastgeom": partial(rotated, first, second, aligned=True),
            "mmcv": peers.mmcv("box_iou_rotated", first, second, "iou", True),
        }
    )
    check(times["fastgeom"].result, first, second, aligned=True)
    yield from speedups("aligned", times, {"mmcv": 100})


def lopsided():
    few, many = workloads.crowded(5, 1_000_000)
    shapes = {"5 x 1,000,000": (few, many), "1,000,000 x 5": (many, few)}
    times = race({(name, n): partial(rotated, *sets, threads=n) for name, sets in shapes.items() for n in (1, THREADS)})
    for name, sets in shapes.items():
        check(times[name, THREADS].result, *sets)
        yield Row(name, times[name, THREADS].seconds, "one thread", times[name, 1].seconds)
    faster, slower = sorted(shapes, key=lambda name: times[name, THREADS].seconds)
    yield cost(slower, times[slower, THREADS], faster, times[faster, THREADS], 1.5)


BENCHMARKS = [crowded, scene, small, aligned, lopsided]
