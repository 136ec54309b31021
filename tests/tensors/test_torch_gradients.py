"""A result that depends smoothly on its input has a gradient, or its backward pass raises. compat follows mmcv."""

import numpy as np
import pytest

import fastgeom
from helpers import polygon_oracles, scenes

torch = pytest.importorskip("torch")
ops = pytest.importorskip("fastgeom.torch")
mmcv = pytest.importorskip("fastgeom.compat.mmcv")
pcdet = pytest.importorskip("fastgeom.compat.pcdet")


def leaves(*arrays):
    return [torch.tensor(array, dtype=torch.float64, requires_grad=True) for array in arrays]


def shapes(rng, kind, count):
    return (
        polygon_oracles.blobs(rng, count, 7, span=150)
        if kind == "polygon"
        else scenes.RANDOM[kind](rng, count, span=150)
    )


def pair_by_pair(first, second, **options):
    rows, columns = np.indices((len(first), len(second))).reshape(2, -1)
    return ops.box_iou(first[rows], second[columns], aligned=True, **options).view(len(first), len(second))


@pytest.mark.parametrize("density", [0.02, 1])
@pytest.mark.parametrize(
    "options",
    [
        *({"kind": kind, "mode": mode} for kind in ("rotated", "xyxy", "3d") for mode in ("iou", "giou")),
        *({"kind": kind, "mode": mode} for kind in ("quadri", "polygon") for mode in ("iof", "intersection")),
        {"kind": "rotated", "mode": "ios", "clockwise": False},
        {"kind": "3d", "z_origin": "center"},
        {"kind": "3d", "bev": True},
    ],
    ids=str,
)
def test_a_matrix_has_the_gradients_of_its_pairs(rng, options, density):
    pair = leaves(shapes(rng, options["kind"], 30), shapes(rng, options["kind"], 40))
    weights = torch.tensor(rng.normal(size=(30, 40)) * (rng.random((30, 40)) < density))
    ours, expected = (torch.autograd.grad(one(*pair, **options), pair, weights) for one in (ops.box_iou, pair_by_pair))
    assert density < 1 or expected[0].any()
    torch.testing.assert_close(ours, expected, rtol=1e-10, atol=1e-12)


def test_boxes_that_only_touch_count_too():
    (tiles,) = leaves([[x, y, x + 1, y + 1] for x in range(5) for y in range(5)])
    weights = torch.arange(625.0).view(25, 25).double()
    gradients = [
        torch.autograd.grad(one(tiles, tiles, kind="xyxy"), tiles, weights) for one in (ops.box_iou, pair_by_pair)
    ]
    torch.testing.assert_close(*gradients)


def test_every_shape_of_call(rng):
    boxes = scenes.rotated(rng, 12, span=20)
    rings = scenes.corners(boxes).reshape(12, 4, 2)
    with_z = np.pad(rings, [(0, 0), (0, 0), (0, 1)])
    for first, second, kind in [
        (boxes[0], boxes[1:4], "rotated"),
        (boxes[1:4], boxes[0], "rotated"),
        (boxes[0], boxes[1], "rotated"),
        (boxes[:6].reshape(2, 1, 3, 5), boxes[6:].reshape(3, 2, 5), "rotated"),
        (rings[:2], rings[2:4, :, None], "quadri"),
        (rings[:2].reshape(2, 8), with_z[2:5], "polygon"),
    ]:
        assert torch.autograd.gradcheck(lambda a, b, kind=kind: ops.box_iou(a, b, kind=kind), leaves(first, second))
    assert torch.autograd.gradcheck(lambda a, b: ops.iou_loss(a, b, kind="polygon"), leaves(with_z[:2], with_z[2:4]))
    closed = [0, 1, 2, 3, 0]
    assert torch.autograd.gradcheck(lambda a: ops.box_iou(a[:2, closed], a[2:], kind="quadri"), leaves(rings[:4]))
    first, second = leaves(boxes, np.empty((0, 5)))
    assert not torch.autograd.grad(ops.box_iou(first, second).sum(), first)[0].any()


def test_half_and_integer_boxes():
    box = torch.tensor([[0, 0, 2, 1]], dtype=torch.float16, requires_grad=True)
    ops.box_iou(box, torch.tensor([[-1, -1, 3, 3]]), kind="xyxy").sum().backward()
    assert box.grad.tolist() == [[-0.0625, -0.125, 0.0625, 0.125]]


@pytest.mark.parametrize("aligned", [False, True])
def test_the_functions_named_by_kind(rng, aligned):
    solids = scenes.boxes_3d(rng, 4, span=20)
    assert torch.autograd.gradcheck(lambda a: ops.box_giou_3d(a[:2], a[2:], aligned), leaves(solids))
    assert torch.autograd.gradcheck(
        lambda a: ops.box_giou_rotated(a[:2], a[2:], aligned), leaves(scenes.footprints(solids))
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning:torch")
def test_a_matrix_refuses_a_second_derivative_and_forward_mode(rng):
    (boxes,) = leaves(scenes.rotated(rng, 4, span=20))
    (gradient,) = torch.autograd.grad(ops.box_iou(boxes[:2], boxes[2:]).sum(), boxes, create_graph=True)
    with pytest.raises(RuntimeError, match="no second derivative"):
        (gradient.square().sum() + boxes.sum()).backward()
    pytest.importorskip("torch._dynamo")  # PyTorch 2.3 would import it within jvp, and fail
    with pytest.raises(NotImplementedError, match="jvp"):
        torch.func.jvp(lambda rows: ops.box_iou(rows, rows + 1), (boxes.detach(),), (boxes.detach(),))


def test_cuboids_and_soft_nms_raise_in_the_backward_pass():
    cuboids, corners = leaves(np.ones((2, 10)), fastgeom.box_corners_3d(np.ones((2, 7))))
    for result in (
        ops.box_iou(cuboids, cuboids.detach(), kind="cuboid"),
        ops.box_iou(cuboids.detach(), cuboids, kind="cuboid", aligned=True),
        *ops.box3d_overlap(corners, corners),
        mmcv.soft_nms(cuboids[:, :4], cuboids[:, 4])[0],
    ):
        with pytest.raises(RuntimeError, match="has no gradient; detach"):
            (result.sum() + cuboids.sum() + corners.sum()).backward()


@pytest.mark.parametrize(("name", "kind"), [("nms", "xyxy"), ("nms_rotated", "rotated"), ("nms_quadri", "quadri")])
def test_kept_boxes_have_their_gradient_as_in_mmcv(rng, name, kind):
    boxes, scores = leaves(scenes.detections(rng, kind, 40), rng.random(40))
    labels = torch.arange(40) % 2
    for dets, kept in [
        getattr(mmcv, name)(boxes, scores, 0.3),
        mmcv.batched_nms(boxes, scores, labels, {"type": name, "iou_threshold": 0.3, "max_num": 5}),
        mmcv.batched_nms(boxes, scores, labels, None),
    ]:
        assert torch.equal(dets, torch.column_stack([boxes, scores])[kept])
        of_boxes, of_scores = torch.autograd.grad(dets.sum(), (boxes, scores))
        assert torch.equal(
            torch.column_stack([of_boxes, of_scores]), torch.zeros(40, dets.shape[1]).double().index_fill(0, kept, 1)
        )


def test_batched_soft_nms_has_a_gradient_to_its_boxes_only(rng):
    boxes, scores = leaves(scenes.detections(rng, "xyxy", 40), rng.random(40))
    dets, kept = mmcv.batched_nms(boxes, scores, torch.zeros(40), {"type": "soft_nms"})
    assert torch.autograd.grad(dets[:, :4].sum(), boxes, retain_graph=True)[0][kept].eq(1).all()
    with pytest.raises(RuntimeError, match="Soft-NMS has no gradient"):
        dets.sum().backward()


def test_mmcvs_other_overlaps_have_no_gradient_but_through_heights_and_volumes(rng):
    solids = scenes.boxes_3d(rng, 6, span=20)
    first, second = leaves(solids[:3], solids[3:])
    for result in (
        mmcv.box_iou_rotated(first[:, :5], second[:, :5], aligned=True),
        mmcv.bbox_overlaps(first[:, :4], second[:, :4], aligned=True),
        mmcv.boxes_overlap_bev(first, second),
        pcdet.boxes_iou_bev(first, second),
    ):
        assert not result.requires_grad
    exact = ops.box_iou(first, second, kind="3d", z_origin="center")
    for ours, expected in [
        (mmcv.boxes_iou3d(first, second), exact),
        (pcdet.paired_boxes_iou3d_gpu(first, second), exact.diag()),
    ]:
        assert torch.equal(ours, expected)
        gradient, whole = (torch.autograd.grad(one.sum(), first, retain_graph=True)[0] for one in (ours, expected))
        torch.testing.assert_close(gradient[:, [2, 5]], whole[:, [2, 5]])
        assert (bool(whole[:, 2].any()), bool(gradient[:, [0, 1, 6]].any())) == (True, False)
