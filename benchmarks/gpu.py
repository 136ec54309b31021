"""The CUDA kernels, on tensors that are already on a GPU. Each result is checked against the route through the host.

A time is the median of whole calls, with the device drained. The peers are mmcv's CUDA kernels, if it is compiled, and
torchvision's.
"""

import importlib
import importlib.util
import os
import statistics
import subprocess
import sys
import time
from functools import partial
from unittest import mock

import torch

import fastgeom.compat.mmcv as ops
import fastgeom.torch
from benchmarks import peers, workloads
from benchmarks.timing import Timed, cost, speedups

HOST, MMCV, TORCHVISION = "the route through the host", "mmcv on the GPU", "torchvision on the GPU"
SECONDS = 0.3  # for each contender
FIRST_USE = """
import time, torch, fastgeom.torch
boxes = torch.ones(8, 5, device="cuda")
torch.cuda.synchronize()
start = time.perf_counter()
fastgeom.torch.box_iou(boxes, boxes).cpu()
print(time.perf_counter() - start)
"""


def on_gpu(arrays):
    return [torch.from_numpy(array).cuda() for array in arrays]


def median_time(call, drains=True, seconds=SECONDS):
    result, times, stop = call(), [], time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < stop:
        result = None
        torch.cuda.synchronize()
        start = time.perf_counter()
        result = call()
        if drains:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return Timed(statistics.median(times), result)


def compiled_mmcv(name):
    has_kernels = peers.module("mmcv") and importlib.util.find_spec("mmcv._ext")
    return getattr(importlib.import_module("mmcv.ops"), name) if has_kernels else None


def race(workload, function, arguments, tolerance=0, **others):
    """Return the rows, and our time. The `tolerance` is a share of the largest result."""
    ours = median_time(partial(function, *arguments))
    with mock.patch.dict(os.environ, FASTGEOM_GPU="0"):
        times = {HOST: median_time(partial(function, *arguments))}
    error = tolerance * float(ours.result.abs().max()) if tolerance else 1e-7
    torch.testing.assert_close(ours.result, times[HOST].result, rtol=1e-6, atol=error)
    times |= {name: median_time(partial(peer, *arguments)) for name, peer in others.items() if peer}
    return speedups(workload, ours, times, *times), ours


def race_mmcv(workload, name, *arguments):
    return race(workload, getattr(ops, name), arguments, **{MMCV: compiled_mmcv(name)})


def overlaps():
    anchors, labels = on_gpu(workloads.anchors())
    for workload, sets in [
        ("196,416 anchors x 200 labels", (anchors, labels)),
        ("200 labels x 196,416 anchors", (labels, anchors)),
    ]:
        rows, ours = race_mmcv(f"IoU of {workload}", "box_iou_rotated", *sets)
        yield from rows
        yield cost(f"IoU of {workload}", ours, "Tensor.fill_ of the result", median_time(partial(ours.result.fill_, 1)))
        matrix = {"the matrix, and its max": lambda *sets: fastgeom.torch.box_iou(*sets).max(1)}
        yield from race(f"best overlap of {workload}", fastgeom.torch.best_overlap, sets, **matrix)[0]
    yield from race_mmcv(
        "IoU of 4,000 x 4,000 crowded boxes", "box_iou_rotated", *on_gpu(workloads.crowded(4000, 4000))
    )[0]
    yield from race_mmcv(
        "IoU of 1,000,000 aligned pairs", "box_iou_rotated", *on_gpu(workloads.aligned()), "iou", True
    )[0]


def nms():
    for count in (2000, 20_000):
        yield from race_mmcv(f"rotated NMS of {count:,}", "nms_rotated", *on_gpu(workloads.detections(count)), 0.3)[0]
    theirs = peers.module("torchvision") and importlib.import_module("torchvision.ops").nms
    for count in (100, 2000, 20_000):
        boxes, scores = on_gpu(workloads.detections(count))
        arguments = fastgeom.torch.box_convert(boxes[:, :4], "cxcywh", "xyxy"), scores, 0.3
        ours = partial(fastgeom.torch.box_nms, kind="xyxy")
        yield from race(f"axis-aligned NMS of {count:,}", ours, arguments, **{TORCHVISION: theirs})[0]


def train_step(iou, first, second):
    first, second = first.detach().requires_grad_(), second.detach().requires_grad_()
    iou(first, second).sum().backward()
    return first.grad


def loss():
    pairs, theirs = on_gpu(rows[None, :1024] for rows in workloads.aligned()), compiled_mmcv("diff_iou_rotated_2d")
    ours, others = partial(train_step, ops.diff_iou_rotated_2d), {MMCV: theirs and partial(train_step, theirs)}
    yield from race("IoU loss of 1,024 pairs, forward and backward", ours, pairs, **others)[0]


def points():
    cloud, boxes = workloads.sweep()
    sweep = on_gpu([cloud[None, :, :3].copy(), boxes[None]])
    yield from race_mmcv("LiDAR sweep: each point's first box", "points_in_boxes_part", *sweep)[0]
    yield from race_mmcv("LiDAR sweep: points x boxes mask", "points_in_boxes_all", *sweep)[0]


def overheads():
    small = on_gpu(workloads.small())
    ours, theirs = (median_time(partial(one, *small), drains=False) for one in (fastgeom.torch.box_iou, torch.add))
    yield cost("host time of IoU of 8 x 8", ours, "host time of torch.add", theirs)
    first_use = Timed(float(subprocess.check_output([sys.executable, "-c", FIRST_USE])), None)
    yield cost("first use of IoU", first_use, "a later call", ours)


BENCHMARKS = [overlaps, nms, loss, points, overheads]
