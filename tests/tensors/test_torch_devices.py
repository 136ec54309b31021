"""fastgeom.torch on a device that is neither the CPU nor CUDA."""

import numpy as np
import pytest

import fastgeom
from helpers import scenes

torch = pytest.importorskip("torch", minversion="2.7")
ops = pytest.importorskip("fastgeom.torch")
mmcv = pytest.importorskip("fastgeom.compat.mmcv")
other_device = pytest.importorskip("helpers.other_device")
Device, DEVICE = other_device.Device, other_device.DEVICE


def test_the_stand_in_is_strict():
    with Device() as device:
        ones = torch.ones(3).to(DEVICE)
        with pytest.raises(TypeError, match="no float64"):
            ones.double()
        with pytest.raises(RuntimeError, match="two devices"):
            ones + torch.ones(3)
        assert ((ones + ones).tolist(), device.bytes_moved) == ([2, 2, 2], 24)


def calls(solids, flat, ends, quads, corners, scores, labels):
    pcdet = fastgeom.compat.pcdet
    yield ops.box_iou(ends, ends, kind="xyxy"), ops.box_nms(solids, scores, 0.1, kind="3d", return_owner=True)
    yield mmcv.box_iou_rotated(flat, flat), mmcv.box_iou_quadri(quads, quads), ops.box_giou_3d(solids, solids)
    yield (
        mmcv.boxes_overlap_bev(solids, solids),
        mmcv.bbox_overlaps(ends, ends, offset=1),
        mmcv.boxes_iou_bev(flat, flat),
    )
    yield (
        ops.box3d_overlap(corners, corners),
        mmcv.min_area_polygons(quads),
        mmcv.points_in_polygons(flat[:, :2], quads),
    )
    yield mmcv.nms_rotated(flat, scores, 0.1, labels), mmcv.nms(ends, scores, 0.1, 1, 3), mmcv.soft_nms(ends, scores)
    yield (
        mmcv.nms_bev(flat, scores, 0.1, 9),
        mmcv.nms3d_normal(solids, scores, 0.1),
        mmcv.batched_nms(ends, scores, labels, None),
    )
    yield ops.iou_loss(flat, flat + 1, reduction="mean"), mmcv.diff_iou_rotated_3d(solids[None], solids[None] + 1)
    yield (
        pcdet.points_in_boxes_gpu(solids[None, :, :3] + 1, solids[None]),
        pcdet.points_in_boxes_cpu(solids[:, :3], solids),
    )
    yield pcdet.boxes_iou3d_gpu(solids, solids), pcdet.nms_gpu(solids, scores, 0.1, 9)[0]


@pytest.mark.parametrize("dtype", ["int64", "int32", "float32", "float16"])
def test_every_function_works_without_float64(rng, dtype):
    solids = scenes.boxes_3d(rng, 12, span=40).round()
    flat, corners = scenes.footprints(solids), fastgeom.box_corners_3d(solids * [2, 2, 1, 2, 2, 1, 0])
    arrays = solids, flat, scenes.upright(rng, 12), scenes.corners(flat), corners, rng.permutation(12)
    tensors = [*(torch.tensor(one.astype(dtype)) for one in arrays), torch.arange(12) % 2]
    expected = torch.utils._pytree.tree_leaves(list(calls(*tensors)))
    with Device():
        results = torch.utils._pytree.tree_leaves(list(calls(*(one.to(DEVICE) for one in tensors))))
        assert {one.device for one in results} == {DEVICE}
        results = [one.cpu() for one in results]
    for result, wanted in zip(results, expected, strict=True):
        torch.testing.assert_close(result, wanted.float() if wanted.dtype == torch.float64 else wanted)


@pytest.mark.parametrize(("dtype", "place"), [(torch.int64, DEVICE), (torch.float64, "cpu")])
@pytest.mark.parametrize("is_first", [True, False])
def test_training_against_targets_of_a_wider_dtype(dtype, place, is_first):
    def gradient(predicted, targets):
        pair = (predicted.requires_grad_(), targets)[:: 1 if is_first else -1]
        return torch.autograd.grad(ops.iou_loss(*pair, reduction="mean"), predicted)[0].cpu()

    predicted, targets = torch.tensor([[0.5, 0, 4, 2, 0.1]]), torch.tensor([[1, 1, 4, 3, 0]], dtype=dtype)
    with Device():
        result = gradient(predicted.to(DEVICE), targets.to(place))
    torch.testing.assert_close(result, gradient(predicted, targets))


def test_float64_scores_on_the_cpu_beside_boxes_elsewhere():
    scores = torch.tensor([1, 1 + 1e-12], dtype=torch.float64)
    with Device():
        boxes = torch.ones(2, 5).to(DEVICE)
        assert mmcv.nms_rotated(boxes, scores, 0.5)[1].tolist() == [1]
        assert fastgeom.compat.pcdet.nms_gpu(torch.ones(2, 7).to(DEVICE), scores, 0.5, 2)[0].tolist() == [1]


def test_a_device_that_poses_as_cuda_does_not_get_the_cuda_kernels(monkeypatch):
    monkeypatch.setattr(other_device.OnDevice, "is_cuda", True, raising=False)
    with Device():
        boxes = torch.ones(2, 5).to(DEVICE)
        assert boxes.is_cuda
        np.testing.assert_array_equal(mmcv.box_iou_rotated(boxes, boxes).cpu(), 1)
