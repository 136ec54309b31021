"""Gradients, and the cost of going through PyTorch."""

from functools import partial

import numpy as np

import fastgeom
from benchmarks import checks, peers, workloads
from benchmarks.timing import THREADS, cost, race, speedups

CUDA_CODE = "mmcv's CUDA code, on the CPU"


def check_gradient(value_of, result, first, second):
    """Compare with central differences along a random direction. A few pairs have a kink within the step."""
    rows = checks.sample(len(first), 2000)
    first, second = first[rows].astype(float), second[rows].astype(float)
    step1, step2 = np.random.default_rng(0).normal(0, 1e-6, (2, *first.shape))
    change = (value_of(first + step1, second + step2) - value_of(first - step1, second - step2)) / 2
    expected = (result.grad1[rows] * step1 + result.grad2[rows] * step2).sum(axis=1)
    assert np.mean(np.isclose(change, expected, rtol=1e-4, atol=1e-12)) > 0.995


def gradients():
    flat = workloads.aligned()
    solids, quads = (
        [workloads.boxes_3d(rows, seed) for seed, rows in enumerate(flat)],
        list(map(workloads.corners, flat)),
    )
    for name, kind, mode, sets in [
        ("IoU", "rotated", "iou", flat),
        ("GIoU", "rotated", "giou", flat),
        ("3D IoU", "3d", "iou", solids),
        ("3D GIoU", "3d", "giou", solids),
        ("Quadrilateral IoU", "quadri", "iou", quads),
    ]:
        value_of = partial(fastgeom.box_iou, kind=kind, mode=mode, aligned=True, threads=THREADS)
        with_gradients = partial(fastgeom.box_iou_grad, *sets, kind=kind, mode=mode, threads=THREADS)
        times = race({"value": partial(value_of, *sets), "gradients": with_gradients})
        np.testing.assert_array_equal(times["gradients"].result.value, times["value"].result)
        check_gradient(value_of, times["gradients"].result, *sets)
        yield cost(f"{name} of 1,000,000 pairs, with gradients", times["gradients"], "the value alone", times["value"])


def train_step(first, second):
    from fastgeom.compat.mmcv import diff_iou_rotated_2d

    first, second = first.detach().requires_grad_(), second.detach().requires_grad_()
    diff_iou_rotated_2d(first, second).sum().backward()
    return first.grad.numpy()


def through_torch():
    torch = peers.module("torch")
    if torch is None:
        return
    from fastgeom.torch import box_iou

    for count in (1024, 100_000):
        sets = [rows[None, :count] for rows in workloads.aligned()]
        ours = partial(train_step, *map(torch.from_numpy, sets))
        times = race({"fastgeom": ours, CUDA_CODE: peers.mmcv("train_step", *sets)})
        np.testing.assert_array_equal(times["fastgeom"].result, fastgeom.box_iou_grad(*sets).grad1)
        if CUDA_CODE in times:
            assert np.mean(np.isclose(times[CUDA_CODE].result, times["fastgeom"].result, atol=1e-3)) > 0.98
        yield from speedups(f"IoU loss of {count:,} pairs, forward and backward", times["fastgeom"], times, CUDA_CODE)

    sets = workloads.small()
    calls = {"torch": partial(box_iou, *map(torch.from_numpy, sets))}
    times = race({**calls, "numpy": partial(fastgeom.box_iou, *sets)})
    checks.check_matrix(times["torch"].result.numpy(), *sets)
    yield cost("IoU of 8 x 8 boxes, as tensors", times["torch"], "as arrays", times["numpy"])


BENCHMARKS = [gradients, through_torch]
