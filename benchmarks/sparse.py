"""NMS and sparse pairs."""

from functools import partial

import numpy as np

import fastgeom
from benchmarks import peers, workloads
from benchmarks.timing import THREADS, cost, race, speedups

THRESHOLD = 0.3
nms = partial(fastgeom.nms_rotated, iou_threshold=THRESHOLD, threads=THREADS)
pairs = partial(fastgeom.overlapping_pairs, threads=THREADS)


def sample(count):
    return np.r_[np.random.default_rng(0).integers(0, count, 20), count - 1]


def check_nms(kept, boxes, scores):
    """A box is kept exactly when no kept box before it overlaps it."""
    for box in sample(len(boxes)):
        before = kept[(scores[kept] > scores[box]) | (scores[kept] == scores[box]) & (kept < box)]
        assert (box in kept) == np.all(fastgeom.box_iou_rotated(boxes[before], boxes[box]) <= THRESHOLD)


def check_pairs(found, first, second):
    for row in sample(len(first)):
        expected = fastgeom.box_iou_rotated(first[row], second)
        np.testing.assert_array_equal(found.col[found.row == row], np.flatnonzero(expected))
        np.testing.assert_array_equal(found.value[found.row == row], expected[expected > 0])


def nms_beside_powerboxes(name, boxes, scores, target):
    calls = {"fastgeom": partial(nms, boxes, scores)}
    if powerboxes := peers.module("powerboxes"):
        inputs = peers.in_degrees(boxes), scores.astype(float), THRESHOLD, 0.0
        calls["powerboxes"] = partial(powerboxes.rtree_rotated_nms, *inputs)
    times = race(calls)
    check_nms(times["fastgeom"].result, boxes, scores)
    yield from speedups(name, times, {"powerboxes": target})


def detections():
    yield from nms_beside_powerboxes("NMS, detections", *workloads.detections(), 10)
    yield from nms_beside_powerboxes("NMS, 8 boxes", workloads.small()[0], workloads.detections()[1][:8], 1)


def dota():
    data = workloads.real_data("dota_premerge.npz")
    if data is None:
        print("Skipped DOTA: FASTGEOM_TEST_DATA is not set.")
        return
    quads, scores = data["quads"].astype(np.float32), data["scores"].astype(np.float32)
    labels = data["image"].astype(np.int64) * len(data["class_names"]) + data["labels"]
    groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    times = race(
        {
            "fastgeom": partial(fastgeom.nms_quadri, quads, scores, 0.1, labels, threads=THREADS),
            "mmcv": peers.mmcv("nms_quadri_by_group", quads, scores, 0.1, groups),
        }
    )
    np.testing.assert_array_equal(np.sort(times["fastgeom"].result), np.flatnonzero(data["kept_published"]))
    yield from speedups("NMS, DOTA", times, {"mmcv": 500})


def scene():
    first, second = workloads.scene(100_000)
    polygons = peers.polygons(first), peers.polygons(second)
    times = race({"fastgeom": partial(pairs, first, second), "shapely": partial(peers.shapely_pairs, *polygons)})
    rows, columns, values = times["shapely"].result
    order = np.lexsort((columns, rows))
    np.testing.assert_allclose(times["fastgeom"].result, [rows[order], columns[order], values[order]], 0, 1e-6)
    yield from speedups("pairs, 100,000 x 100,000", times, {"shapely": 50})


def growth_of(name, function, check, small, large, awkward):
    inputs = {"100,000": small, "1,000,000": large, "with outlier and giant": awkward}
    times = race({size: partial(function, *arguments) for size, arguments in inputs.items()})
    for size, arguments in inputs.items():
        check(times[size].result, *arguments)
    for size, before, limit in [("1,000,000", "100,000", 15), ("with outlier and giant", "1,000,000", 3)]:
        yield cost(f"{name}, {size}", times[size], before, times[before], limit)


def growth():
    boxes, scores = workloads.detections(1_000_000)
    awkward = workloads.with_outlier_and_giant(boxes), np.r_[scores, np.float32([0.5, 2])]
    yield from growth_of("NMS", nms, check_nms, workloads.detections(100_000), (boxes, scores), awkward)
    large = workloads.scene(1_000_000)
    awkward = tuple(map(workloads.with_outlier_and_giant, large))
    yield from growth_of("pairs", pairs, check_pairs, workloads.scene(100_000), large, awkward)


def pile():
    scattered, scores = workloads.detections(200_000)
    piled = workloads.jitter(0, np.tile([500.0, 500, 60, 30, 0.5], (200_000, 1)), (0.3, 0.3, 0.2, 0.2, 0.005))
    times = race({"pile": partial(nms, piled, scores), "scattered": partial(nms, scattered, scores)})
    assert times["pile"].result.tolist() == [scores.argmax()]
    yield cost("NMS, 200,000 nearly identical", times["pile"], "as many detections", times["scattered"], 3)


BENCHMARKS = [detections, dota, scene, growth, pile]
