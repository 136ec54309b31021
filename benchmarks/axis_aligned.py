"""Axis-aligned boxes, as arrays and as tensors."""

from functools import partial

import numpy as np

import fastgeom
from benchmarks import checks, iou, peers, sparse, workloads
from benchmarks.timing import THREADS


def as_tensors(arrays):
    return [peers.module("torch").from_numpy(array) for array in arrays]


def torchvision_call(name, arrays, *numbers):
    torchvision = peers.module("torchvision")
    return torchvision and partial(getattr(torchvision.ops, name), *as_tensors(arrays), *numbers)


def powerboxes_calls(names, arrays, *numbers):
    """Its scores must be float64. Its boxes may be either, so both are tried."""
    powerboxes, calls = peers.module("powerboxes"), {}
    for name in names if powerboxes else ():
        for dtype in ("float32", "float64"):
            given = [array.astype(dtype if array.ndim == 2 else float) for array in arrays]
            calls[f"powerboxes: {name}, {dtype}"] = partial(getattr(powerboxes, name), *given, *numbers)
    return calls


def overlaps():
    for name, sets in [("1,000 x 1,000 crowded", workloads.crowded()), ("4,000 x 4,000 scattered", workloads.scene())]:
        arrays = list(map(workloads.ends, sets))
        calls = powerboxes_calls(["iou_distance", "parallel_iou_distance"], arrays)
        calls |= {"torchvision": torchvision_call("box_iou", arrays), "mmcv": peers.mmcv("bbox_overlaps", *arrays)}
        ours = partial(fastgeom.box_iou, *arrays, kind="xyxy", threads=THREADS)
        timed, rows = iou.against_peers(f"Axis-aligned IoU, {name}", ours, calls)
        checks.check_matrix(timed.result, *arrays)
        yield from rows


def suppression():
    for name, (boxes, scores), threshold in [
        ("100 detections", workloads.detections(100), 0.3),
        ("20,000 detections", workloads.detections(), 0.3),
        ("5,000 proposals", [one[:5000] for one in workloads.proposals()], 0.7),
        ("10,000 crowded boxes, at 0.9", workloads.crowded_detections(), 0.9),
    ]:
        arrays = workloads.ends(boxes), scores
        calls = {"fastgeom": partial(fastgeom.box_nms, *arrays, threshold, kind="xyxy")}
        calls |= powerboxes_calls(["nms", "rtree_nms"], arrays, threshold, 0.0)
        calls |= {
            "torchvision": torchvision_call("nms", arrays, threshold),
            "mmcv": peers.mmcv("nms", *arrays, threshold),
        }
        kept, rows = sparse.against_peers(f"Axis-aligned NMS of {name}", calls)
        checks.check_nms(kept, boxes * np.float32([1, 1, 1, 1, 0]), scores, threshold)
        yield from rows


def on_tensors():
    if peers.module("torch") is None:
        return
    from fastgeom.compat import mmcv
    from fastgeom.torch import box_nms

    boxes, scores = workloads.detections(100)
    arrays = workloads.ends(boxes), scores
    tensors = as_tensors(arrays)
    calls = {
        "fastgeom": partial(box_nms, *tensors, 0.3, kind="xyxy"),
        "torchvision": torchvision_call("nms", arrays, 0.3),
    }
    kept, rows = sparse.against_peers("Axis-aligned NMS of 100 detections, as tensors", calls)
    checks.check_nms(kept.numpy(), boxes * np.float32([1, 1, 1, 1, 0]), scores, 0.3)
    yield from rows
    calls = {"fastgeom": lambda: mmcv.nms(*tensors, 0.3)[1], "mmcv": peers.mmcv("nms", *arrays, 0.3)}
    yield from sparse.against_peers("Axis-aligned NMS of 100 detections, by mmcv's signature", calls)[1]

    boxes, scores = workloads.detections(5000)
    arrays = workloads.ends(boxes), scores
    tensors = as_tensors(arrays)
    calls = {"fastgeom": lambda: mmcv.soft_nms(*tensors)[1], "mmcv": peers.mmcv("soft_nms", *arrays)}
    yield from sparse.against_peers("Axis-aligned Soft-NMS of 5,000 detections", calls)[1]


BENCHMARKS = [overlaps, suppression, on_tensors]
