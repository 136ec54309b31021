"""IoU matrices and aligned pairs."""

from functools import partial

import numpy as np

import fastgeom
from benchmarks import checks, peers, workloads
from benchmarks.timing import THREADS, Row, Timed, cost, race, speedups

rotated = partial(fastgeom.box_iou, threads=THREADS)
quadri = partial(fastgeom.box_iou, threads=THREADS, kind="quadri")


def powerboxes_calls(first, second):
    powerboxes = peers.module("powerboxes")
    if powerboxes is None:
        return {}
    inputs = peers.in_degrees(first), peers.in_degrees(second)
    return {
        "powerboxes": partial(powerboxes.rotated_iou_distance, *inputs),
        "powerboxes, parallel": partial(powerboxes.parallel_rotated_iou_distance, *inputs),
    }


def powerboxes_diagonals(first, second, block=32):
    """powerboxes has no aligned form, so take the diagonals of small matrices. Blocks of 8 to 32 are the fastest."""
    powerboxes = peers.module("powerboxes")
    blocks = [peers.in_degrees(rows).reshape(-1, block, 5) for rows in (first, second)]
    return powerboxes and (
        lambda: np.concatenate([powerboxes.rotated_iou_distance(a, b).diagonal() for a, b in zip(*blocks, strict=True)])
    )


def torchvision_call(first, second):
    if torchvision := peers.module("torchvision"):
        tensors = [peers.module("torch").tensor(peers.in_degrees(rows, -1)).float() for rows in (first, second)]
        return partial(torchvision.ops.box_iou, *tensors, fmt="cxcywhr")
    return None


def opencv_call(first, second):
    """OpenCV takes one pair of convex polygons at a time."""
    cv2 = peers.module("cv2", "opencv-python-headless")
    first, second = ([quad.reshape(4, 2) for quad in quads] for quads in (first, second))

    def call():
        shared = np.array([cv2.intersectConvexConvex(a, b)[0] for a, b in zip(first, second, strict=True)])
        return shared / (np.add(list(map(cv2.contourArea, first)), list(map(cv2.contourArea, second))) - shared)

    return cv2 and call


def shapely_matrix(first, second):
    matrix = np.zeros((len(first), len(second)), np.float32)
    rows, columns, values = checks.shapely_pairs(first, second)
    matrix[rows, columns] = values
    return matrix


def against_peers(workload, ours, calls):
    """Race the peers. Return our time, and a row for each peer, marked if its answer is another."""
    times = race({"fastgeom": ours, **calls})
    ours = times.pop("fastgeom")
    if variants := [times.pop(name) for name in list(times) if name.startswith("powerboxes")]:
        fastest = min(variants, key=lambda one: one.seconds)
        times = {"powerboxes": Timed(fastest.seconds, 1 - fastest.result), **times}  # it gives 1 - IoU
    times = {
        name if checks.same_overlaps(timed.result, ours.result) else f"{name}, with another answer": timed
        for name, timed in times.items()
    }
    return ours, speedups(workload, ours, times, *times)


def crowded():
    sets, name = workloads.crowded(), "IoU of 1,000 x 1,000 crowded boxes"
    calls = powerboxes_calls(*sets)
    calls |= {"torchvision": torchvision_call(*sets), "mmcv": peers.mmcv("box_iou_rotated", *sets)}
    ours, rows = against_peers(name, partial(rotated, *sets), calls)
    checks.check_matrix(ours.result, *sets)
    times = race({threads: partial(fastgeom.box_iou, *sets, threads=threads) for threads in (None, 1)})
    yield from [*rows, Row(name, times[None].seconds, "one thread", times[1].seconds)]

    quads = list(map(workloads.corners, sets))
    calls = {**powerboxes_calls(*sets), "mmcv": peers.mmcv("box_iou_quadri", *quads)}
    ours, rows = against_peers("IoU of the same, given as quadrilaterals", partial(quadri, *quads), calls)
    checks.check_matrix(ours.result, *quads)
    yield from rows


def scene():
    sets, name = workloads.scene(), "IoU of 4,000 x 4,000 scattered"
    calls = {**powerboxes_calls(*sets), "shapely": partial(shapely_matrix, *map(checks.polygons, sets))}
    yield from against_peers(f"{name} boxes", partial(rotated, *sets), calls)[1]
    inputs = {"boxes": (rotated, sets), "quadrilaterals": (quadri, list(map(workloads.corners, sets)))}
    calls = {kind: partial(function, *rows) for kind, (function, rows) in inputs.items()}
    times = race({**calls, "full": partial(np.full, (4000, 4000), 0.5, np.float32)})
    for kind, (_, rows) in inputs.items():
        checks.check_matrix(times[kind].result, *rows)
        yield cost(f"{name} {kind}", times[kind], "np.full of the result", times["full"])


def small():
    sets = workloads.small()
    calls = powerboxes_calls(*sets)
    calls |= {"torchvision": torchvision_call(*sets), "mmcv": peers.mmcv("box_iou_rotated", *sets)}
    ours, rows = against_peers("IoU of 8 x 8 boxes", partial(fastgeom.box_iou, *sets), calls)
    checks.check_matrix(ours.result, *sets)
    yield from rows


def aligned():
    sets = workloads.aligned()
    calls = {
        "mmcv": peers.mmcv("box_iou_rotated", *sets, "iou", True),
        "powerboxes": powerboxes_diagonals(*sets),
        "OpenCV": opencv_call(*map(workloads.corners, sets)),
    }
    ours, rows = against_peers("IoU of 1,000,000 aligned pairs", partial(rotated, *sets, aligned=True), calls)
    checks.check_aligned(ours.result, *sets)
    yield from rows


def lopsided():
    few, many = workloads.crowded(5, 1_000_000)
    shapes = {"5 x 1,000,000": (few, many), "1,000,000 x 5": (many, few)}
    times = race({(name, n): partial(rotated, *sets, threads=n) for name, sets in shapes.items() for n in (1, THREADS)})
    for name, sets in shapes.items():
        checks.check_matrix(times[name, THREADS].result, *sets)
        yield Row(f"IoU of {name} boxes", times[name, THREADS].seconds, "one thread", times[name, 1].seconds)


BENCHMARKS = [crowded, scene, small, aligned, lopsided]
