"""fastgeom.torch, against the results that mmcv's own tests expect."""

import sys

import numpy as np
import pytest
import shapely

import fastgeom
from helpers import scenes
from helpers.comparing import assert_identical

torch = pytest.importorskip("torch")
ops = pytest.importorskip("fastgeom.torch")
mmcv = pytest.importorskip("fastgeom.compat.mmcv")

BOXES = [[0, 0, 4, 2, 0.5], [0, 0, 4, 2, 0.625], [9, 9, 4, 2, 0]]
SCORES = [0.5, 0.875, 0.75]


def test_calls_from_mmcv(shared):
    calls = shared("mmcv_calls.json")
    assert calls
    for call in calls:
        dtype = getattr(torch, call["dtype"])
        arguments = {
            name: torch.tensor(value, dtype=torch.int64 if name in ("labels", "idxs") else dtype)
            if isinstance(value, list)
            else value
            for name, value in call["args"].items()
        }
        result = getattr(mmcv, call["op"])(**arguments)
        if isinstance(result, tuple):
            dets, result = result
            boxes = arguments.get("dets", arguments.get("boxes"))
            assert torch.equal(dets, torch.column_stack([boxes, arguments["scores"]])[result])
        assert result.dtype == (
            torch.int64 if "nms" in call["op"] else torch.int32 if "points" in call["op"] else dtype
        )
        np.testing.assert_allclose(
            result.numpy(), call["expected"], 0, call.get("tolerance", 0), err_msg=call["source"]
        )


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_dtypes_and_gradients(dtype):
    dtype = getattr(torch, dtype)
    boxes, scores = (torch.tensor(values, dtype=dtype, requires_grad=True) for values in (BOXES, SCORES))
    iou, (dets, kept) = mmcv.box_iou_rotated(boxes, boxes), mmcv.nms_rotated(boxes, scores, 0.5)
    assert torch.equal(iou, torch.tensor(fastgeom.box_iou_rotated(BOXES, BOXES)).to(dtype))
    assert (kept.tolist(), dets.tolist()) == ([1, 2], [[*BOXES[1], 0.875], [*BOXES[2], 0.75]])
    assert (iou.dtype, dets.dtype, iou.requires_grad, dets.requires_grad) == (dtype, dtype, False, True)


def test_an_area_does_not_overflow_half():
    boxes = torch.tensor([[0, 0, 0, 300, 300, 1, 0]], dtype=torch.float16)
    assert mmcv.boxes_overlap_bev(boxes, boxes).item() == 90_000
    for dtype in (torch.float16, torch.bfloat16):
        flat, quad = (
            torch.tensor([row], dtype=dtype) for row in ([0, 0, 400, 200, 0], [0, 0, 400, 0, 400, 200, 0, 200])
        )
        for area in (mmcv.box_iou_rotated(flat, flat, "intersection"), mmcv.box_iou_quadri(quad, quad, "intersection")):
            assert (area.item(), area.dtype) == (80_000, torch.float32)


def test_arguments_reach_the_functions(rng):
    solids, scores = scenes.boxes_3d(rng, 30), rng.random(30)
    flat, points = scenes.footprints(solids), rng.uniform(0, [100, 100, 3], (2, 99, 3))
    quads, frames, upright = scenes.corners(flat), solids.reshape(2, 15, 7), flat * [1, 1, 1, 1, 0]
    mask = fastgeom.points_in_boxes_all(points, frames, dtype=np.int32)
    for name, arguments, expected in [
        (
            "box_iou_rotated",
            (flat, flat, "iof", False, False),
            fastgeom.box_iou_rotated(flat, flat, "iof", False, False),
        ),
        (
            "box_iou_quadri",
            (quads[1:], quads[:-1], "iof", True),
            fastgeom.box_iou_quadri(quads[1:], quads[:-1], "iof", True),
        ),
        ("boxes_iou3d", (solids, solids), fastgeom.box_iou_3d(solids, solids, z_origin="center")),
        ("box_giou_rotated", (flat, flat[:9], False, False), fastgeom.box_giou_rotated(flat, flat[:9], False, False)),
        ("box_giou_3d", (solids[1:], solids[:-1], True), fastgeom.box_giou_3d(solids[1:], solids[:-1], True)),
        ("boxes_overlap_bev", (solids, solids), fastgeom.box_iou_rotated(flat, flat, "intersection")),
        ("nms3d", (solids, scores, 0.2), fastgeom.nms_rotated(flat, scores, 0.2)),
        ("nms3d_normal", (solids, scores, 0.2), fastgeom.nms_rotated(upright, scores, 0.2)),
        ("points_in_boxes_part", (points, frames), fastgeom.points_in_boxes_part(points, frames)),
        ("points_in_boxes_all", (points, frames), mask),
        ("points_in_boxes_cpu", (points, frames), mask),
    ]:
        tensors = [torch.from_numpy(item) if isinstance(item, np.ndarray) else item for item in arguments]
        assert_identical(getattr(ops if "giou" in name else mmcv, name)(*tensors).numpy(), expected, name)


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({}, [1, 2, 0]),
        ({"class_agnostic": True, "split_thr": 2}, [1, 2]),
        ({"max_num": 1, "clockwise": False}, [1]),
        ({"type": mmcv.nms_rotated, "max_num": -1}, [1, 2, 0]),
        (None, [1, 2, 0]),
    ],
)
def test_batched_nms(config, expected):
    config = None if config is None else {"type": "nms_rotated", "iou_threshold": 0.5, **config}
    before = config and dict(config)
    dets, kept = mmcv.batched_nms(torch.tensor(BOXES), torch.tensor(SCORES), torch.tensor([0, 1, 1]), config)
    assert (kept.tolist(), dets[:, 5].tolist(), config) == (expected, [SCORES[i] for i in expected], before)


def test_nms_of_closed_rings_gives_their_four_corners(rng):
    quads, scores = torch.from_numpy(scenes.quadri(rng, 8)), torch.from_numpy(rng.random(8))
    rings, labels = quads.repeat(1, 2)[:, :10].reshape(8, 5, 2), torch.arange(8) % 2
    expected = mmcv.nms_quadri(quads, scores, 0.1, labels)[0]
    assert torch.equal(mmcv.nms_quadri(rings, scores, 0.1, (labels, torch.zeros(8)))[0], expected)


@pytest.mark.parametrize("shape", [(0,), (0, 0), (0, 4), (0, 5), (0, 7), (0, 8), (0, 9)])
def test_empty_tensors_of_any_width(shape):
    empty, scores = torch.empty(shape), torch.empty(0)
    for function, columns in [(mmcv.nms_rotated, 5), (mmcv.nms_quadri, 8), (mmcv.nms, 4), (mmcv.soft_nms, 4)]:
        dets, kept = function(empty, scores, 0.5)
        width = 4 if columns == 4 else max(columns, shape[-1])
        assert (dets.shape, kept.shape, kept.dtype) == ((0, width + 1), (0,), torch.int64)
        assert mmcv.batched_nms(empty, scores, scores, {"type": function, "iou_threshold": 0.5})[0].shape == dets.shape
    for function in (mmcv.nms3d, mmcv.nms3d_normal, mmcv.nms_bev, mmcv.nms_normal_bev):
        assert function(empty, scores, 0.5).shape == (0,)
    for function, columns in [
        (mmcv.bbox_overlaps, 4),
        (mmcv.box_iou_rotated, 5),
        (mmcv.boxes_iou_bev, 5),
        (mmcv.boxes_iou3d, 7),
        (mmcv.boxes_overlap_bev, 7),
        (mmcv.box_iou_quadri, 8),
    ]:
        boxes = torch.ones(3, columns)
        assert (function(empty, boxes).shape, function(boxes, empty).shape) == ((0, 3), (3, 0))
    assert mmcv.points_in_polygons(torch.ones(3, 2), empty).shape == (3, 0)
    assert mmcv.points_in_polygons(empty, torch.ones(3, 8)).shape == (0, 3)
    assert mmcv.points_in_boxes_part(torch.ones(1, 2, 3), empty).tolist() == [[-1, -1]]
    assert mmcv.points_in_boxes_all(torch.empty(1, 0, shape[-1]), torch.ones(1, 2, 7)).shape == (1, 0, 2)
    assert mmcv.min_area_polygons(empty).shape == (0, 8)
    assert mmcv.diff_iou_rotated_2d(empty, empty).shape == (0,)


def test_a_score_or_a_velocity_is_ignored_as_in_mmcv(rng):
    solids, scores = torch.tensor(scenes.boxes_3d(rng, 20)), torch.tensor(rng.random(20))
    flat, quads = scenes.footprints(solids), torch.tensor(scenes.quadri(rng, 20))

    def widened(rows):
        return torch.column_stack([rows, *[scores * np.nan] * (1 + (rows.shape[1] == 7))])

    for function, rows in [
        (mmcv.box_iou_rotated, flat),
        (mmcv.boxes_iou_bev, flat + torch.tensor([0, 0, 99, 99, 0])),
        (mmcv.diff_iou_rotated_2d, flat),
        (mmcv.box_iou_quadri, quads),
        (mmcv.boxes_overlap_bev, solids),
        (mmcv.diff_iou_rotated_3d, solids),
    ]:
        assert torch.equal(function(widened(rows), rows + 1), function(rows, widened(rows + 1)))
        assert torch.equal(function(widened(rows), rows + 1), function(rows, rows + 1))
    for function, rows in [(mmcv.nms_rotated, flat), (mmcv.nms_quadri, quads)]:
        dets, kept = function(widened(rows), scores, 0.1)
        assert torch.equal(kept, function(rows, scores, 0.1)[1])
        assert_identical(dets, torch.column_stack([widened(rows), scores])[kept])


def test_points_in_polygons(shared):
    for case in shared("point_sets.json")["points_in_polygons"]:
        mask = mmcv.points_in_polygons(torch.tensor(case["points"]), torch.tensor(case["polygons"]).flatten(1))
        assert_identical(mask, np.float32(np.array(case["position"]) == 1))


def test_min_area_polygons(rng):
    points = rng.normal(0, [9, 3], (50, 9, 2))
    quads = mmcv.min_area_polygons(torch.tensor(points).flatten(1)).numpy().reshape(50, 4, 2)
    outlines, sets = shapely.polygons(quads), shapely.multipoints(points)
    np.testing.assert_allclose(shapely.area(outlines), shapely.area(shapely.oriented_envelope(sets)), 1e-9)
    assert shapely.covers(shapely.buffer(outlines, 1e-9), sets).all()
    assert np.all(quads[:, 0] - quads[:, 1] >= 0)  # mmcv's order
    square = torch.tensor([[0, 0, 2, 2, 0, 2, 2, 0, 1, 1]], dtype=torch.float16)
    assert_identical(mmcv.min_area_polygons(square), np.float16([[2, 0, 0, 0, 0, 2, 2, 2]]))
    with pytest.raises(ValueError, match=r"pointsets must have shape \(n, 2 \* points\), got \(1, 9\)"):
        mmcv.min_area_polygons(torch.ones(1, 9))


def test_bad_arguments():
    with pytest.raises(ValueError, match=r"nms_cfg\['type'\] must be one of 'nms', .*, got 'nms_match'"):
        mmcv.batched_nms(torch.ones(1, 4), torch.ones(1), torch.ones(1), {"type": "nms_match"})
    with pytest.raises(ValueError, match="nms_cfg must contain iou_threshold"):
        mmcv.batched_nms(torch.ones(1, 5), torch.ones(1), torch.ones(1), {"type": "nms_rotated", "sigma": 0.1})
    with pytest.raises(ValueError, match=r"scores must have shape \(2,\)"):
        mmcv.batched_nms(torch.ones(2, 5), torch.ones(1), torch.ones(2), None)
    with pytest.raises(ValueError, match=r"pass boxes\[:, :7\]"):
        mmcv.nms3d(torch.ones(1, 8), torch.ones(1), 0.5)
    with pytest.raises(ValueError, match="matches the kind '3d'"):
        ops.iou_loss(torch.ones(1, 7), torch.ones(1, 7))
    with pytest.raises(TypeError, match="bboxes2 must be a tensor, got list"):
        mmcv.box_iou_rotated(torch.tensor(BOXES), BOXES)
    with pytest.raises(TypeError, match=r"boxes1 must be convertible by np.asarray.*grad"):
        fastgeom.box_iou_rotated(torch.tensor(BOXES, requires_grad=True), BOXES)


@pytest.mark.host_only
def test_cpu_tensors_are_not_copied(monkeypatch):
    points, seen = torch.ones(1, 9, 4)[..., :3], []
    monkeypatch.setattr(fastgeom, "points_in_boxes_part", lambda *arrays, **_: seen.extend(arrays) or np.zeros(1))
    mmcv.points_in_boxes_part(points, torch.ones(1, 1, 7))
    assert seen[0].ctypes.data == points.data_ptr()


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.parametrize("imports", ["torch, fastgeom", "fastgeom, torch"])
@pytest.mark.host_only
def test_a_data_loader_with_forked_workers(python, imports):
    program = f"""
        import {imports}
        from fastgeom.compat.mmcv import box_iou_rotated

        def work(_):
            boxes = torch.ones(300, 5)
            return box_iou_rotated(boxes, boxes).sum().item() + fastgeom.box_iou_rotated(boxes, boxes, threads=2).sum()

        torch.set_num_threads(2)
        torch.ones(10**7).exp()
        work(None)
        loader = torch.utils.data.DataLoader(
            range(4), num_workers=2, collate_fn=work, multiprocessing_context="fork", timeout=60
        )
        print(*map(int, loader))
    """
    assert python(program).split() == ["180000"] * 4


def test_box3d_overlap(refuses, rng):
    first, second = scenes.cuboids(rng, 9, span=20), scenes.cuboids(rng, 7, span=20)
    corners = [
        torch.tensor(fastgeom.box_corners_3d(rows, kind="cuboid"), dtype=torch.float32) for rows in (first, second)
    ]
    corners[0][1, 2, 0], corners[1][3], first[1], second[3] = np.nan, 0, 0, 0
    volume, iou = ops.box3d_overlap(*corners)
    assert volume.dtype == iou.dtype == torch.float32
    np.testing.assert_allclose(volume, fastgeom.box_iou_cuboid(first, second, "intersection"), rtol=1e-5, atol=0.01)
    np.testing.assert_allclose(iou, fastgeom.box_iou_cuboid(first, second), atol=1e-6)
    assert ops.box3d_overlap(corners[1], corners[1])[1].diagonal().tolist() == [1, 1, 1, 0, 1, 1, 1]
    assert ops.box3d_overlap(corners[0][:0], corners[1])[1].shape == (0, 7)
    shuffled = corners[1][:, [0, 1, 3, 2, 4, 5, 7, 6]]
    refuses(lambda: ops.box3d_overlap(corners[0], shuffled)[1], r"boxes2 must be the corners of cuboids.*row 0")


def test_min_area_polygons_of_single_points():
    points = torch.tensor([[1.0, 2], [5, 7]])
    assert mmcv.min_area_polygons(points).tolist() == points.repeat(1, 4).tolist()


@pytest.mark.parametrize("more", [2, 4, 20])
def test_rows_of_another_shape_are_not_cut_short(more):
    polygons, boxes, scores = torch.rand(3, 8 + more), torch.rand(3, 5 + more), torch.ones(3)
    for call in (
        lambda: mmcv.box_iou_quadri(polygons, polygons[:, :8]),
        lambda: mmcv.box_iou_quadri(polygons[:, :8], polygons, aligned=True),
        lambda: mmcv.nms_quadri(polygons, scores, 0.5),
        lambda: mmcv.batched_nms(polygons, scores, scores, {"type": "nms_quadri", "iou_threshold": 0.5}),
        lambda: mmcv.box_iou_rotated(boxes, boxes),
        lambda: mmcv.boxes_iou_bev(boxes, boxes),
        lambda: mmcv.diff_iou_rotated_2d(boxes[None], boxes[None]),
        lambda: mmcv.nms_rotated(boxes, scores, 0.5),
    ):
        with pytest.raises(ValueError, match="columns, and may have a score after them"):
            call()


def test_nms_rotated_takes_the_quadrilaterals_of_gliding_vertex(rng):
    quads, scores = torch.tensor(scenes.detections(rng, "quadri", 60, span=99)), torch.tensor(rng.random(60))
    dets, kept = mmcv.batched_nms(quads, scores, torch.zeros(60), {"type": "nms_rotated", "iou_threshold": 0.1})
    assert kept.tolist() == fastgeom.box_nms(quads.numpy(), scores.numpy(), 0.1, kind="quadri").tolist()
    assert torch.equal(dets[:, :8], quads[kept])
    with pytest.raises(ValueError, match="columns, and may have a score after them"):
        mmcv.box_iou_rotated(quads, quads)


@pytest.mark.parametrize("method", ["naive", "linear"])
def test_soft_nms_refuses_logits(method):
    with pytest.raises(ValueError, match="must not be negative"):
        mmcv.soft_nms(torch.tensor([[0.0, 0, 1, 1]] * 2), torch.tensor([2, -0.5]), method=method)


def test_scores_may_be_one_column(rng):
    boxes, scores, labels = torch.tensor(scenes.boxes_3d(rng, 20)), torch.tensor(rng.random(20)), torch.arange(20) % 2
    ends = torch.tensor(scenes.upright(rng, 20))
    for call in (
        lambda scores: mmcv.nms_rotated(scenes.footprints(boxes), scores, 0.1, labels),
        lambda scores: mmcv.nms(ends, scores, 0.1, score_threshold=0.3),
        lambda scores: mmcv.soft_nms(ends, scores, method="naive"),
        lambda scores: mmcv.soft_nms(ends, scores, min_score=2),
        lambda scores: mmcv.batched_nms(ends, scores, labels, None),
        lambda scores: fastgeom.compat.pcdet.nms_gpu(boxes, scores, 0.1, 9)[0],
    ):
        torch.testing.assert_close(call(scores[:, None]), call(scores), rtol=0, atol=0)


@pytest.mark.parametrize("config", [0.3, "nms", torch.tensor(0.3)])
def test_a_threshold_in_the_place_of_nms_cfg(config):
    with pytest.raises(TypeError, match=r"nms_cfg must be a dict such as \{'type': 'nms', 'iou_threshold': 0.5\}"):
        mmcv.batched_nms(torch.ones(1, 4), torch.ones(1), torch.ones(1), config)
