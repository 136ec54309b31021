"""The Triton kernels, on tensors that are already on a GPU. Each is checked against the path through the CPU.

The kernels are meant to become the default once they reach these speeds on a GPU:

- anchors, 30x the path through the CPU, in at most twice the time of `torch.full`;
- crowded boxes, 50x that path;
- the loss of 1,024 pairs, 10x mmcv's tensor code;
- the mask of a sweep, 10x that path.
"""

import importlib.util
import os
import sys
from functools import partial
from unittest import mock

import torch

import fastgeom.compat.mmcv as ops
from benchmarks import peer_process, peers, workloads
from benchmarks.timing import cost, race, speedups

THROUGH_CPU = "the path through the CPU"


def on_gpu(arrays):
    return [torch.from_numpy(array).cuda() for array in arrays]


def finished(function, *arguments, kernels="1"):
    """Make a call, and wait for the GPU."""
    os.environ["FASTGEOM_GPU"] = kernels
    result = function(*arguments)
    torch.cuda.synchronize()
    return result


def race_routes(function, tensors, **others):
    calls = {"fastgeom": partial(finished, function, *tensors)}
    calls[THROUGH_CPU] = partial(calls["fastgeom"], kernels="0")
    times = race(calls | {name: call and partial(finished, call) for name, call in others.items()})
    torch.testing.assert_close(times["fastgeom"].result, times[THROUGH_CPU].result, rtol=1e-6, atol=1e-7)
    return times


def dense_results():
    for name, function, arrays in [
        ("IoU of 196,416 anchors x 200 labels", ops.box_iou_rotated, workloads.anchors()),
        ("IoU of 4,000 x 4,000 crowded boxes", ops.box_iou_rotated, workloads.crowded(4000, 4000)),
        ("LiDAR sweep: points x boxes mask", ops.points_in_boxes_all, [one[None] for one in workloads.sweep()]),
    ]:
        tensors = on_gpu(arrays)
        result = finished(function, *tensors)
        fill = partial(torch.full, result.shape, 1, dtype=result.dtype, device=result.device)
        times = race_routes(function, tensors, fill=fill)
        yield from speedups(name, times["fastgeom"], times, THROUGH_CPU)
        yield cost(name, times["fastgeom"], "torch.full of the result", times["fill"])


def mmcv_iou():
    """mmcv-lite will do: it has the tensor code, and a stand-in takes the place of the one compiled sort."""
    if peers.module("mmcv") is None:
        return None
    if importlib.util.find_spec("mmcv._ext") is None:
        sys.modules["mmcv._ext"] = mock.Mock(diff_iou_rotated_sort_vertices_forward=peer_process.sort_vertices)
    return importlib.import_module("mmcv.ops").diff_iou_rotated_2d


def train_step(iou, first, second):
    first, second = first.detach().requires_grad_(), second.detach().requires_grad_()
    iou(first, second).sum().backward()
    return first.grad


def loss():
    tensors, theirs, peer = on_gpu(rows[None, :1024] for rows in workloads.aligned()), mmcv_iou(), "mmcv on the GPU"
    others = {peer: theirs and partial(train_step, theirs, *tensors)}
    times = race_routes(partial(train_step, ops.diff_iou_rotated_2d), tensors, **others)
    if theirs:
        assert torch.isclose(times[peer].result, times["fastgeom"].result, atol=1e-3).float().mean() > 0.98
    yield from speedups("IoU loss of 1,024 pairs, forward and backward", times["fastgeom"], times, THROUGH_CPU, peer)


BENCHMARKS = [dense_results, loss]
