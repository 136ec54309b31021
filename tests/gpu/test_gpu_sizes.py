"""Launches that are empty, very long, or index past 2**31; and the memory of NMS."""

from functools import partial

import numpy as np
import pytest

from helpers import scenes
from helpers.gpu_calls import DEVICE, emulated_cuda, mmcv, needs_emulator, needs_gpu, on_device, ops, runtime, torch


def every_kernel(solids, points):
    """Each with the two sets either way round."""
    flat, ends = solids[:, [0, 1, 3, 4, 6]], torch.cat([points[:, :2], points[:, :2] + 9], 1)
    quads, sets = (
        ops.box_convert(flat, "rotated", "quadri"),
        points[:, :2].repeat(1, 9) + torch.arange(18).to(points) ** 2 % 23,
    )
    leaf = flat.clone().requires_grad_()
    others = ops.box_convert(ends, "xyxy", "rotated")
    total = ops.box_iou(leaf, others).sum() + ops.box_iou(others, leaf).sum() + ops.iou_loss(leaf, flat + 1).sum()
    return (
        total,
        torch.autograd.grad(total, leaf)[0],
        *ops.best_overlap(flat, others),
        *ops.best_overlap(others, flat),
        ops.box_nms(ends, points[:, 2], 0.3, kind="xyxy"),
        mmcv.points_in_boxes_part(points[None], solids[None]),
        mmcv.points_in_boxes_all(points[None], solids[None]),
        mmcv.points_in_polygons(points[:, :2], quads),
        mmcv.min_area_polygons(sets).sum(1),
        mmcv.convex_iou(sets, quads),
        *mmcv.convex_giou(sets, sets[:, :8] + 1),
    )


def check_every_kernel(both, rng, boxes, points):
    for result, expected in zip(
        *both(None, every_kernel, scenes.boxes_3d(rng, boxes), scenes.cloud(rng, points)), strict=True
    ):
        np.testing.assert_allclose(result, expected, 1e-9, 1e-11)


@pytest.mark.parametrize(("boxes", "points"), [(0, 0), (0, 9), (9, 0)])
def test_no_launch_is_empty(both, rng, boxes, points):
    """The emulator refuses an empty grid, as the driver does."""
    check_every_kernel(both, rng, boxes, points)


def test_a_grid_smaller_than_the_work(both, rng, monkeypatch):
    monkeypatch.setattr(runtime, "MAX_BLOCKS", 2)
    check_every_kernel(both, rng, 290, 400)


@needs_emulator
@pytest.mark.parametrize("counts", [(5, 1_289_035), (1_289_035, 5), (2**16, 2**16), (2**16 + 1, 2**15 - 1)])
def test_the_last_block_of_a_large_matrix(monkeypatch, tmp_path, counts):
    """The result is a sparse file, so it takes no memory."""
    first, second = (torch.zeros(count, 5) for count in counts)
    first[-1] = second[-1] = 1
    result = torch.from_numpy(np.memmap(tmp_path / "result", np.float32, "w+", shape=counts))
    with emulated_cuda(last_blocks=1) as launches:
        mmcv.box_iou_rotated(first[:1], second[:1])  # its first use
        monkeypatch.setattr(torch.Tensor, "new_empty", lambda *_, **__: result)
        assert mmcv.box_iou_rotated(first, second)[-2:, -2:].tolist() == [[0, 0], [0, 1]]
    assert launches[-1].kernel == "measure_matrix"


@needs_emulator
def test_rows_and_masks_past_2_to_the_31(monkeypatch, tmp_path):
    storage = torch.from_numpy(np.memmap(tmp_path / "storage", np.float16, "w+", shape=2**32 + 7))
    boxes = storage.as_strided((3, 7), (2**31, 1))
    boxes[2] = 2
    points, many = torch.full((2**16, 3), 2.5), torch.zeros(2**16, 7)
    many[-1] = 2
    mask = torch.from_numpy(np.memmap(tmp_path / "mask", np.int32, "w+", shape=(2**16, 2**16)))
    with emulated_cuda(last_blocks=1):
        assert ops.box_iou(boxes, boxes, kind="3d").diagonal().tolist() == [0, 0, 1]
        assert mmcv.points_in_boxes_all(points[:1], boxes).tolist() == [[0, 0, 1]]
        monkeypatch.setattr(torch.Tensor, "new_full", lambda *_, **__: mask)
        assert mmcv.points_in_boxes_all(points, many)[-1, -2:].tolist() == [0, 1]


@needs_emulator
def test_the_memory_of_nms_is_linear():
    count = 160_000
    boxes, scores = torch.ones(count, 5), torch.zeros(count)
    with emulated_cuda(last_blocks=0):  # only the allocations matter
        ops.box_nms(boxes[:1], scores[:1], 0.5)
        with torch.profiler.profile(profile_memory=True, activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
            ops.box_nms(boxes, scores, 0.5, return_owner=True)
    allocated = sum(max(event.self_cpu_memory_usage, 0) for event in profile.events())
    assert 8 * count < allocated < 2**21 + 100 * count


@needs_gpu
@pytest.mark.parametrize("counts", [(5, 1_289_035), (1_289_035, 5)])
def test_long_thin_matrices(both, rng, counts):
    sets = [scenes.rotated(rng, count, span=300) for count in counts]
    np.testing.assert_allclose(*both("measure_matrix", mmcv.box_iou_rotated, *sets), 0, 1e-12)


@needs_gpu
def test_nms_of_160_000_boxes(both, rng):
    boxes = scenes.rotated(rng, 160_000, span=5000)
    np.testing.assert_equal(*both("settle", partial(ops.box_nms, return_owner=True), boxes, rng.random(160_000), 0.3))


@needs_gpu
@pytest.mark.slow
def test_results_of_more_than_2_to_the_31_elements():
    boxes = torch.ones(47_000, 7, device=DEVICE)
    boxes[:, 0] = 4 * torch.arange(len(boxes), device=DEVICE)
    for function, first in [(mmcv.boxes_iou3d, boxes), (mmcv.points_in_boxes_all, boxes[:, :3])]:
        with on_device() as kernels:
            result = function(first, boxes)
        assert kernels
        assert bool((result.diagonal() == 1).all())
        assert sum(int(rows.count_nonzero()) for rows in result.split(1000)) == len(boxes)
        del result
