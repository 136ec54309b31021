"""fastgeom.compat, as far as it needs no mmcv. tests/clients has the rest."""

import importlib.util

import numpy as np
import pytest

import fastgeom
from helpers import oracles, scenes
from helpers.comparing import assert_identical


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("criterion", [-1, 0, 1, 2])
def test_the_kitti_overlap(rng, criterion):
    boxes, queries = scenes.rotated(rng, 20), scenes.rotated(rng, 30)
    shared = oracles.shapely_overlap(boxes * [1, 1, 1, 1, -1], queries * [1, 1, 1, 1, -1], "intersection")
    own, of_queries = boxes[:, 2:3] * boxes[:, 3:4], queries[:, 2] * queries[:, 3]
    result = fastgeom.compat.kitti.rotate_iou_gpu_eval(boxes, queries, criterion)
    assert (result.dtype, result.flags.c_contiguous) == (np.float32, True)
    np.testing.assert_allclose(
        result, shared / {-1: own + of_queries - shared, 0: of_queries, 1: own, 2: 1}[criterion], 1e-6
    )
    assert fastgeom.compat.kitti.rotate_iou_gpu_eval([], queries, criterion).shape == (0, 30)


def test_the_kitti_overlap_needs_only_numpy(python):
    program = """
        import sys
        from fastgeom.compat.kitti import rotate_iou_gpu_eval
        print(rotate_iou_gpu_eval([[1] * 5], [[1] * 5]).item(), "torch" in sys.modules)
    """
    assert python(program) == "1.0 False"


@pytest.mark.skipif(importlib.util.find_spec("mmcv") is not None, reason="mmcv is installed")
def test_install_without_mmcv_serves_deformable_detr(python, torch):
    program = """
        import fastgeom, torch
        fastgeom.compat.install()
        import MultiScaleDeformableAttention as MSDA

        value, locations, weights = torch.randn(2, 6, 2, 3), torch.rand(2, 5, 2, 1, 4, 2), torch.rand(2, 5, 2, 1, 4)
        arguments = value, torch.tensor([[2, 3]]), torch.tensor([0]), locations, weights
        result = MSDA.ms_deform_attn_forward(*arguments, 64)
        gradients = MSDA.ms_deform_attn_backward(*arguments, result, 64)

        leaves = [one.requires_grad_() for one in (value, locations, weights)]
        maps, grid = value.permute(0, 2, 3, 1).reshape(4, 3, 2, 3), locations.transpose(1, 2).reshape(4, 5, 4, 2)
        samples = torch.nn.functional.grid_sample(maps, 2 * grid - 1, align_corners=False).view(2, 2, 3, 5, 4)
        expected = torch.einsum("bhcqp,bqhp->bqhc", samples, weights[:, :, :, 0]).flatten(2)
        torch.testing.assert_close([result, *gradients], [expected, *torch.autograd.grad(expected, leaves, result)])
        print("equal")
    """
    assert python(program) == "equal"


@pytest.mark.skipif(importlib.util.find_spec("mmcv") is not None, reason="mmcv is installed")
def test_install_leaves_a_real_attention_module(python, torch, tmp_path):
    (tmp_path / "MultiScaleDeformableAttention.py").write_text("ms_deform_attn_forward = 'theirs'")
    program = """
        import fastgeom
        fastgeom.compat.install()
        print(__import__("MultiScaleDeformableAttention").ms_deform_attn_forward)
    """
    assert python(program) == "theirs"


@pytest.mark.parametrize("threshold", [0, 0.2, 0.5, 1])
def test_nms_match(rng, torch, route, threshold):
    """Whole numbers, so that some overlaps are exactly the threshold."""
    starts, sizes = rng.integers(5, size=(60, 2)), rng.integers(1, 4, (60, 2))
    dets, groups = np.column_stack([starts, starts + sizes, rng.integers(30, size=60)]).astype(np.float32), []
    pixels = [{(x, y) for x in range(a, c) for y in range(b, d)} for a, b, c, d, _ in dets.astype(int)]
    for row in np.argsort(-dets[:, 4], kind="stable").tolist():
        matches = (
            one for one in groups if len(pixels[row] & pixels[one[0]]) / len(pixels[row] | pixels[one[0]]) >= threshold
        )
        group = next(matches, None)
        groups.append([row]) if group is None else group.append(row)
    for given in (dets, torch.tensor(dets)):
        found = fastgeom.compat.mmcv.nms_match(given, threshold)
        assert ([one.tolist() for one in found], type(found[0])) == (groups, type(given))
        assert fastgeom.compat.mmcv.nms_match(given[:0], threshold) == []


def test_pcdet_overlaps(rng, torch):
    pcdet, rows = fastgeom.compat.pcdet, scenes.boxes_3d(rng, 20, span=40)
    first, second = torch.tensor(scenes.centred(rows)).split(10)
    solid = oracles.shapely_overlap(rows[:10], rows[10:])
    flat = oracles.shapely_overlap(scenes.footprints(rows[:10]), scenes.footprints(rows[10:]))
    for result, expected in [
        (pcdet.boxes_iou3d_gpu(first, second), solid),
        (pcdet.paired_boxes_iou3d_gpu(first, second), solid.diagonal()),
        (pcdet.boxes_aligned_iou3d_gpu(first, second), solid.diagonal()[:, None]),
        (pcdet.boxes_iou_bev(first, second), flat),
        (pcdet.boxes_bev_iou_cpu(first, second), flat),
    ]:
        torch.testing.assert_close(result, torch.tensor(expected))
    from_arrays = pcdet.boxes_bev_iou_cpu(rows[:10], rows[10:])
    assert type(from_arrays) is np.ndarray
    assert_identical(from_arrays, flat.astype(np.float32))
    assert pcdet.boxes_bev_iou_cpu(rows, np.zeros((0, 7))).shape == (20, 0)
    assert pcdet.boxes_bev_iou_cpu(rows, np.zeros((0, 8))).shape == (20, 0)
    with pytest.raises(ValueError, match="as many boxes_a as boxes_b, got 10 and 3"):
        pcdet.paired_boxes_iou3d_gpu(first, second[:3])


def test_pcdet_nms(torch):
    boxes = torch.tensor(
        [[0, 0, 0, 8, 1, 1, 0], [0, 0, 9, 8, 1, 1, 0.05], [0, 0, 0, 8, 1, 1, 1.5], [9, 9, 0, 1, 1, 1, 0]]
    )
    scores, config = torch.tensor([0.7, 0.9, 0.8, 0.1]), {"NMS_TYPE": "nms_gpu", "NMS_THRESH": 0.5}
    for (kept, nothing), expected in [
        (fastgeom.compat.pcdet.nms_gpu(boxes, scores, 0.5, **config), [1, 2, 3]),
        (fastgeom.compat.pcdet.nms_gpu(boxes, scores, 0.5, pre_maxsize=3), [1, 2]),
        (fastgeom.compat.pcdet.nms_normal_gpu(boxes, scores, 0.5, **config), [1, 3]),
    ]:
        assert (kept.tolist(), kept.dtype, nothing) == (expected, torch.int64, None)


def test_pcdet_points(rng, torch):
    pcdet, points, rows = fastgeom.compat.pcdet, scenes.cloud(rng, 9000), scenes.boxes_3d(rng, 12)
    boxes, inside = scenes.centred(rows), oracles.scipy_inside(points, rows, np.array([0.01, 0.01, 0]))
    assert_identical(pcdet.points_in_boxes_cpu(points, boxes), inside.T.astype(np.int32))
    assert_identical(
        pcdet.points_in_boxes_cpu(torch.tensor(points), torch.tensor(boxes)).numpy(), inside.T.astype(np.int32)
    )
    inside = oracles.scipy_inside(points, rows)
    first = pcdet.points_in_boxes_gpu(torch.tensor(points[None]), torch.tensor(boxes[None]))
    assert_identical(first[0], np.where(inside.any(axis=1), inside.argmax(axis=1), -1).astype(np.int32))

    near_faces = torch.tensor([[1, 0, 0], [1.009, 0, 0], [1.011, 0, 0], [0, 0, 1], [0, 0, -1.001], [0, 0, 0]])
    padded = torch.tensor([[0.0] * 7, [0, 0, 0, 2, 2, 2, 0]])
    assert pcdet.points_in_boxes_cpu(near_faces, padded).tolist() == [[0] * 6, [1, 1, 0, 1, 0, 1]]
    assert pcdet.points_in_boxes_gpu(near_faces[None], padded[None]).tolist() == [[1, -1, -1, 1, -1, 1]]
    assert pcdet.points_in_boxes_cpu(points, boxes[:0]).shape == (0, 9000)
    assert pcdet.points_in_boxes_cpu(points, boxes[:0, :4]).shape == (0, 9000)
    assert pcdet.points_in_boxes_cpu(points[:0, :2], boxes).shape == (12, 0)
