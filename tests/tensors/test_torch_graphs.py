"""fastgeom.torch under trace, compile, export and torch.func: each must follow new input, not repeat the example's."""

import io

import numpy as np
import pytest

import fastgeom
from fastgeom.compat._replacements import ALWAYS
from helpers import scenes

torch = pytest.importorskip("torch", minversion="2.7")
ops = pytest.importorskip("fastgeom.torch")
mmcv = pytest.importorskip("fastgeom.compat.mmcv")

# PyTorch warns of its own deprecated parts.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:torch", "ignore::FutureWarning")

UNIT_CUBE = [(x, y, z) for z in (0, 1) for x, y in [(0, 0), (1, 0), (1, 1), (0, 1)]]


def every_function(solids, scores):
    flat, labels = torch.cat([solids[:, :2], solids[:, 3:5], solids[:, 6:]], 1), (scores * 30).long() % 2
    quads = solids[:, :2].repeat(1, 4) + torch.tensor([0, 0, 30, 2, 25, 20, -3, 33])
    points, frames, config = solids[None, :, :3] + 0.5, solids[None], {"type": "nms_rotated", "iou_threshold": 0.1}
    corners = solids[:, None, :3] + solids[:, None, 3:6] * torch.tensor(UNIT_CUBE)
    ends = torch.cat([flat[:, :2], flat[:, :2] + flat[:, 2:4], flat[:, 4:]], 1)
    dets, kept = mmcv.nms_rotated(flat, scores, 0.1, labels)
    return {
        "batched_nms": (
            *mmcv.batched_nms(flat, scores, labels, {**config, "max_num": 9}),
            *mmcv.batched_nms(flat, scores, labels, None),
            *mmcv.batched_nms(ends[:, :4], scores, labels, {"iou_thr": 0.1}),
            *mmcv.batched_nms(ends[:, :4], scores, labels, {"type": "soft_nms", "max_num": 9}),
        ),
        "bbox_overlaps": (mmcv.bbox_overlaps(ends[:, :4], ends[1:, :4], offset=1),),
        "boxes_iou_bev": (mmcv.boxes_iou_bev(ends, ends),),
        "min_area_polygons": (mmcv.min_area_polygons(quads),),
        "nms": mmcv.nms(ends[:, :4], scores, 0.1, score_threshold=0.2),
        "nms_bev": (mmcv.nms_bev(ends, scores, 0.1, 12, 5),),
        "nms_normal_bev": (mmcv.nms_normal_bev(ends, scores, 0.1),),
        "points_in_polygons": (mmcv.points_in_polygons(flat[:, :2] + 3, quads),),
        "soft_nms": mmcv.soft_nms(ends[:, :4], scores, method="gaussian"),
        "best_overlap": ops.best_overlap(flat, flat[1:] + 1, labels1=labels, labels2=labels[1:]),
        "box_convert": (ops.box_convert(quads, "quadri", "le90"), ops.box_convert(solids, "3d", "corners")),
        "box3d_overlap": ops.box3d_overlap(corners, corners[1:]),
        "box_giou_3d": (ops.box_giou_3d(solids, solids[1:], bev=True),),
        "box_giou_rotated": (ops.box_giou_rotated(flat, flat.flip(0), True),),
        "box_iou": (
            ops.box_iou(ends[:, :4], ends[1:, :4], kind="xyxy", mode="giou"),
            ops.box_iou(flat, flat.flip(0), aligned=True, clockwise=False),
        ),
        "box_nms": (
            ops.box_nms(solids, scores, 0.1, kind="3d", bev=True, max_keep=9),
            *ops.box_nms(ends[:, :4], scores, {0: 0.1, 1: 0.3}, labels=labels, kind="xyxy", return_owner=True),
        ),
        "box_iou_quadri": (mmcv.box_iou_quadri(quads.reshape(-1, 4, 2), quads[0], "iof"),),
        "box_iou_rotated": (mmcv.box_iou_rotated(flat, dets, clockwise=False),),
        "boxes_iou3d": (mmcv.boxes_iou3d(solids, solids),),
        "boxes_overlap_bev": (mmcv.boxes_overlap_bev(solids.half(), solids.half()),),
        "diff_iou_rotated_2d": (mmcv.diff_iou_rotated_2d(flat[None], flat[None] + 1),),
        "diff_iou_rotated_3d": (mmcv.diff_iou_rotated_3d(frames, frames + 0.5),),
        "iou_loss": (ops.iou_loss(quads, quads[0], kind="quadri", reduction="mean"),),
        "nms3d": (mmcv.nms3d(solids, scores, 0),),
        "nms3d_normal": (mmcv.nms3d_normal(solids, scores, 0.1),),
        "nms_quadri": mmcv.nms_quadri(quads, scores, 0.1),
        "nms_rotated": (dets, kept),
        "points_in_boxes_all": (mmcv.points_in_boxes_all(points, frames),),
        "points_in_boxes_cpu": (mmcv.points_in_boxes_cpu(points, frames),),
        "points_in_boxes_part": (mmcv.points_in_boxes_part(points, frames),),
    }


class Everything(torch.nn.Module):
    def forward(self, solids, scores):
        return tuple(result for results in every_function(solids, scores).values() for result in results)


class Loss(torch.nn.Module):
    def forward(self, solids, scores):
        loss = ops.iou_loss(solids, solids.flip(0), kind="3d", mode="giou")
        loss = loss + ops.box_iou(solids, solids.roll(1, 0), kind="3d", aligned=True, bev=True)
        loss = loss + ops.box_iou(solids, solids + 0.5, kind="3d").sum(1)
        loss = loss + ops.best_overlap(solids, solids + 0.5, kind="3d")[1]
        loss = loss + ops.box_convert(solids, "3d", "xyxy").sin().sum(1)
        return ((loss + mmcv.diff_iou_rotated_3d(solids, solids.roll(2, 0))) * scores).sum()


def inputs(seed, count):
    rng = np.random.default_rng(seed)
    return torch.tensor(scenes.boxes_3d(rng, count)).float(), torch.tensor(rng.random(count)).float()


def through_a_file(save, load, model):
    file = io.BytesIO()
    save(model, file)
    file.seek(0)
    return load(file)


def traced(module):
    return through_a_file(torch.jit.save, torch.jit.load, torch.jit.trace(module, inputs(0, 20)))


def exported(module):
    rows = {0: torch.export.Dim("rows", min=3)}
    program = torch.export.export(module, inputs(0, 20), dynamic_shapes=(rows, rows))
    return through_a_file(torch.export.save, torch.export.load, program).module()


def compiled(module):
    return torch.compile(module, fullgraph=True, backend="aot_eager")


def test_no_function_is_left_out():
    assert set(every_function(*inputs(0, 9))) == {*ops.__all__, *ALWAYS}


@pytest.mark.filterwarnings("ignore:torch.tensor results are registered as constants")
@pytest.mark.parametrize("convert", [traced, exported, compiled])
def test_results_and_gradients(convert):
    everything, loss = convert(Everything()), convert(Loss())
    for solids, scores in (inputs(1, 20), inputs(2, 31)):
        torch.testing.assert_close(everything(solids, scores), Everything()(solids, scores), rtol=0, atol=0)
        solids.requires_grad_()
        torch.testing.assert_close(*(torch.autograd.grad(one(solids, scores), solids) for one in (loss, Loss())))


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_torch_func():
    solids, scores = inputs(3, 12)
    gradient = torch.func.grad(Loss())
    (expected,) = torch.autograd.grad(Loss()(leaf := solids.clone().requires_grad_(), scores), leaf)
    torch.testing.assert_close(gradient(solids, scores), expected)
    torch.testing.assert_close(compiled(gradient)(solids, scores), expected)
    torch.testing.assert_close(torch.func.vmap(gradient, (0, None))(solids.expand(2, 12, 7), scores)[1], expected)
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.func.grad(lambda boxes: gradient(boxes, scores).square().sum())(solids)


@pytest.mark.filterwarnings("ignore:The .grad attribute")  # from within opcheck
def test_opcheck():
    solids, scores = inputs(4, 9)
    flat, leaf, operators = solids[:, [0, 1, 3, 4, 6]], solids.clone().requires_grad_(), torch.ops.fastgeom
    for operator, arguments in [
        (operators.overlap, (leaf, solids[:4].double(), "a", "b", "bev", "intersection", False)),
        (operators.overlap, (flat.long(), flat[0], "a", "b", "rotated", "iou", True)),
        (operators.overlap, (torch.empty(0), flat.half(), "a", "b", "rotated", "iof", False)),
        (operators.overlap_grad, (leaf, (solids[0] + 1).requires_grad_(), "a", "b", "center", "giou")),
        (operators.overlap_grad, (flat.bfloat16(), flat.bfloat16(), "a", "b", "rotated", "iou")),
        (operators.nms, (leaf, scores.double(), [scores > 0.5], 0.1, "a", "bev", 5)),
        (operators.box3d_overlap, (torch.tensor([UNIT_CUBE]).half(), torch.tensor([UNIT_CUBE] * 2))),
        (operators.nms, (solids[:, :6], scores, [], 0.1, "a", "rotated", None)),
        (operators.overlap_xyxy, (flat.half(), leaf[:, :5], 5, "iou", False, 0)),
        (operators.nms_xyxy, (leaf[:, :4], scores, [], 4, 0.1, 1, 0.2, None)),
        (operators.soft_nms_xyxy, (leaf[:, :4], scores.double(), [], 0.1, 0.5, 0.1, "linear", 0)),
        (operators.points_in_polygons, (leaf[:, :2], flat.repeat(1, 2)[:, :8])),
        (operators.min_area_polygons, (leaf[:, :6],)),
        (operators.box_iou, (leaf, solids[:4].half(), "3d", "giou", False, True, "center", False, None)),
        (operators.box_iou_grad, (leaf, solids[0] + 1, "3d", "iou", True, "bottom", True, False, 1)),
        (operators.box_nms, (leaf, scores, [0.1], None, [], "3d", "iou", None, True, True, "bottom", False, None)),
        (
            operators.box_iou_backward,
            (scores[:, None] * scores, solids, solids.half(), "3d", "iou", True, "bottom", False, 1),
        ),
        (operators.best_overlap, (solids, solids[:4] + 1, None, None, "3d", "iou", True, "bottom", False, None)),
        (operators.box_convert, (leaf, "3d", "corners")),
        (operators.convex_iou, (flat.repeat(1, 4)[:, :18], flat.repeat(1, 2)[:4, :8].half())),
        (operators.convex_giou, (flat.repeat(1, 4)[:, :18].half(), flat.repeat(1, 2)[:, :8])),
        (operators.refuse_gradient, (0 * scores, "cuboid")),
        (operators.sort_by_score, (leaf, scores)),
        (operators.points_in_boxes, (solids[None], solids[None, :4], True)),
        (operators.points_in_boxes, (solids, solids[:4], False)),
    ]:
        assert set(torch.library.opcheck(operator.default, arguments).values()) == {"SUCCESS"}


@pytest.mark.parametrize(("given", "cast"), [(torch.float16, torch.bfloat16), (torch.bfloat16, torch.float16)])
def test_autocast_to_the_other_half_dtype_changes_no_nms(given, cast):
    solids, scores = (one.to(given) for one in inputs(5, 9))

    def results():
        kept = mmcv.nms3d_normal(solids, scores, 0.1), mmcv.nms_normal_bev(solids[:, :5], scores, 0.1)
        dets = (
            mmcv.nms_rotated(solids[:, :6], scores, 0.1),
            mmcv.nms(solids[:, :4], scores, 0.1),
            mmcv.soft_nms(solids[:, :4], scores),
        )
        return kept, dets, mmcv.bbox_overlaps(solids[:, :4], solids[:, :4])

    expected = results()
    with torch.autocast("cpu", cast):
        result = results()
    torch.testing.assert_close(result, expected, rtol=0, atol=0)


@pytest.mark.filterwarnings("ignore:torch.tensor results are registered as constants")
@pytest.mark.parametrize("convert", [traced, exported, compiled])
def test_a_graph_neither_loses_a_gradient_nor_hides_its_lack(convert):
    class Results(torch.nn.Module):
        def forward(self, solids, scores):
            cuboids = torch.cat([solids, solids[:, 3:6]], 1)
            corners = solids[:, None, :3] + solids[:, None, 3:6] * torch.tensor(UNIT_CUBE)
            dets = mmcv.nms_rotated(solids[:, :5], scores, 1.0)[0]
            return dets, ops.box_iou(cuboids, cuboids, kind="cuboid"), ops.box3d_overlap(corners, corners)[1]

    model, (solids, scores) = convert(Results()), inputs(1, 20)
    solids.requires_grad_()
    assert torch.autograd.grad(model(solids, scores)[0].sum(), solids)[0].tolist() == [[1] * 5 + [0] * 2] * 20
    for place in (1, 2):
        with pytest.raises(RuntimeError, match="cuboids has no gradient"):
            model(solids, scores)[place].sum().backward()


@pytest.mark.parametrize(
    "call",
    [
        lambda solids: fastgeom.box_iou(solids, solids, kind="3d"),
        lambda solids: fastgeom.box_nms(np.ones((9, 5)), solids[:, 0], 0.5),
        lambda solids: fastgeom.box_convert([solids], "3d", "rotated"),
        lambda solids: fastgeom.farthest_points(solids, 2),
        lambda solids: fastgeom.min_area_rect([solids[:, :2]]),
        lambda solids: fastgeom.transpose(solids),
    ],
)
@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_a_function_on_arrays_is_not_frozen_into_a_trace(call):
    with pytest.raises(TypeError, match=r"as a constant; use fastgeom\.torch"):
        torch.jit.trace(lambda solids: torch.from_numpy(call(solids)), inputs(0, 9)[0])


def test_openpcdets_points_in_boxes_follow_a_trace():
    pcdet, solids = pytest.importorskip("fastgeom.compat.pcdet"), inputs(1, 12)[0]

    def mask(solids):
        return pcdet.points_in_boxes_cpu(solids[:, :3], solids)

    assert torch.equal(torch.jit.trace(mask, inputs(0, 9)[0])(solids), mask(solids))


def test_a_trace_names_no_device():
    def calls(solids, scores):
        ends = solids[:, :4]
        return (
            mmcv.bbox_overlaps(ends, ends, offset=1),
            *mmcv.nms(ends, scores, 0.1, offset=1),
            *mmcv.batched_nms(ends, scores, scores, None),
            mmcv.nms_bev(solids[:, :5], scores, 0.1, 5),
        )

    assert "cpu" not in torch.jit.trace(calls, inputs(0, 9)).code
