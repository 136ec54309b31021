"""NMS and sparse pairs."""

from functools import partial

import numpy as np
import shapely

import fastgeom
from benchmarks import checks, peers, workloads
from benchmarks.timing import THREADS, cost, race, speedups

THRESHOLD = 0.3
nms = partial(fastgeom.box_nms, iou_threshold=THRESHOLD, threads=THREADS)
pairs = partial(fastgeom.overlapping_pairs, threads=THREADS)


def shapely_nms(shapes, scores, threshold, groups):
    """Greedy NMS within each group of rows, over an STRtree."""
    kept, areas = [], shapely.area(shapes)
    for rows in groups:
        rows = rows[np.argsort(-scores[rows], kind="stable")]
        members, sizes = shapes[rows], areas[rows]
        tree, is_left = shapely.STRtree(members), np.ones(len(rows), bool)
        for best in range(len(rows)):
            if is_left[best]:
                kept.append(rows[best])
                is_left[best] = False
                near = tree.query(members[best])
                if len(near := near[is_left[near]]):
                    shared = shapely.area(shapely.intersection(members[best], members[near]))
                    is_left[near] = shared <= threshold * (sizes[best] + sizes[near] - shared)
    return np.array(kept)


def against_peers(workload, calls):
    """Race the peers. Return our kept rows, and a row for each peer, marked if it keeps others."""
    times = race(calls)
    ours = times.pop("fastgeom")
    peer_times = {}
    for name, timed in sorted(times.items(), key=lambda item: -item[1].seconds):  # a library's fastest call counts
        differences = len(np.setxor1d(timed.result, ours.result))
        library = name.partition(":")[0]
        peer_times[f"{library}, which differs on {differences:,} rows" if differences else library] = timed
    return ours.result, speedups(workload, ours, peer_times, *peer_times)


def rotated_nms(workload, boxes, scores):
    calls = {
        "fastgeom": partial(fastgeom.box_nms, boxes, scores, THRESHOLD),
        "shapely": partial(shapely_nms, checks.polygons(boxes), scores, THRESHOLD, [np.arange(len(boxes))]),
    }
    if powerboxes := peers.module("powerboxes"):
        inputs = peers.in_degrees(boxes), scores.astype(float), THRESHOLD, 0.0
        calls["powerboxes: with a tree"] = partial(powerboxes.rtree_rotated_nms, *inputs)
        calls["powerboxes: without"] = partial(powerboxes.rotated_nms, *inputs)
    kept, rows = against_peers(workload, calls)
    checks.check_nms(kept, boxes, scores, THRESHOLD)
    return rows


def detections():
    boxes, scores = workloads.detections()
    yield from rotated_nms("NMS of 20,000 detections", boxes, scores)
    yield from rotated_nms("NMS of 8 boxes that overlap", workloads.small()[0], scores[:8])
    yield from rotated_nms("NMS of 8 boxes that are apart", workloads.scene()[0][:8], scores[:8])


def stopping_loop(boxes, scores, threshold, max_keep):
    """What a user would write: test each box, best first, against those kept so far."""
    kept = []
    for box in np.argsort(-scores, kind="stable"):
        if fastgeom.box_iou(boxes[kept], boxes[box], threads=1).max(initial=0) <= threshold:
            kept.append(box)
            if len(kept) == max_keep:
                break
    return np.array(kept)


def stopping_loop_with_owners(boxes, scores, threshold, max_keep):
    kept = stopping_loop(boxes, scores, threshold, max_keep)
    suppresses = fastgeom.box_iou(boxes, boxes[kept], threads=THREADS) > threshold
    return kept, np.where(suppresses.any(axis=1), kept[suppresses.argmax(axis=1)], -1)


def proposals():
    arguments, name = (*workloads.proposals(), 0.7), "NMS of 30,000 proposals, keeping 300"
    for suffix, loop in [("", stopping_loop), (", with owners", stopping_loop_with_owners)]:
        ours = partial(fastgeom.box_nms, *arguments, max_keep=300, return_owner=bool(suffix), threads=THREADS)
        times = race({"fastgeom": ours, "a Python loop that stops early": partial(loop, *arguments, 300)})
        np.testing.assert_equal(*(timed.result for timed in times.values()))
        yield from speedups(name + suffix, times["fastgeom"], times, "a Python loop that stops early")


def dota():
    data = workloads.real_data("dota_premerge.npz")
    if data is None:
        return
    quads, scores = data["quads"].astype(np.float32), data["scores"].astype(np.float32)
    labels = data["image"].astype(np.int64) * len(data["class_names"]) + data["labels"]
    groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    calls = {
        "fastgeom": partial(fastgeom.box_nms, quads, scores, 0.1, labels=labels, kind="quadri", threads=THREADS),
        "shapely": partial(shapely_nms, checks.polygons(quads), scores, 0.1, groups),
        "mmcv": peers.mmcv("nms_quadri_by_group", quads, scores, 0.1, groups),
    }
    kept, rows = against_peers("NMS of 97,660 DOTA quadrilaterals", calls)
    np.testing.assert_array_equal(np.sort(kept), np.flatnonzero(data["kept_published"]))
    yield from rows


def scene():
    peers.module("shapely")
    sets = workloads.scene(100_000)
    shapes = map(checks.polygons, sets)
    times = race({"fastgeom": partial(pairs, *sets), "shapely": partial(checks.shapely_pairs, *shapes)})
    rows, columns, values = times["shapely"].result
    order = np.lexsort((columns, rows))
    np.testing.assert_allclose(times["fastgeom"].result, [rows[order], columns[order], values[order]], 0, 1e-6)
    yield from speedups("Overlapping pairs of 100,000 x 100,000 boxes", times["fastgeom"], times, "shapely")


def growth_of(name, function, check, small, large, awkward):
    inputs = {"small": small, "large": large, "awkward": awkward}
    times = race({size: partial(function, *arguments) for size, arguments in inputs.items()})
    for size, arguments in inputs.items():
        check(times[size].result, *arguments)
    yield cost(f"{name} of 1,000,000 boxes", times["large"], "100,000 boxes", times["small"])
    yield cost("The same, with an outlier and a giant", times["awkward"], "without them", times["large"])


def growth():
    boxes, scores = workloads.detections(1_000_000)
    awkward = workloads.with_outlier_and_giant(boxes), np.r_[scores, np.float32([0.5, 2])]
    check_nms = partial(checks.check_nms, threshold=THRESHOLD)
    yield from growth_of("NMS", nms, check_nms, workloads.detections(100_000), (boxes, scores), awkward)
    large = workloads.scene(1_000_000)
    awkward = tuple(map(workloads.with_outlier_and_giant, large))
    yield from growth_of("Overlapping pairs", pairs, checks.check_pairs, workloads.scene(100_000), large, awkward)


def pile():
    scattered, scores = workloads.detections(200_000)
    piled = workloads.jitter(0, np.tile([500.0, 500, 60, 30, 0.5], (200_000, 1)), (0.3, 0.3, 0.2, 0.2, 0.005))
    times = race({"pile": partial(nms, piled, scores), "scattered": partial(nms, scattered, scores)})
    assert times["pile"].result.tolist() == [scores.argmax()]
    yield cost("NMS of 200,000 nearly identical boxes", times["pile"], "as many detections", times["scattered"])


BENCHMARKS = [detections, proposals, dota, scene, growth, pile]
