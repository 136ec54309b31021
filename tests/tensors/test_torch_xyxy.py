"""mmcv's functions of ``x1, y1, x2, y2`` boxes, against the plain formulas in NumPy."""

import numpy as np
import pytest

from helpers import oracles, scenes
from helpers.comparing import assert_identical

torch = pytest.importorskip("torch")
ops = pytest.importorskip("fastgeom.torch")
mmcv = pytest.importorskip("fastgeom.compat.mmcv")


def plain_overlaps(first, second, mode="iou", offset=0):
    first, second = first.astype(float)[:, None], second.astype(float)
    low, high = np.maximum(first[..., :2], second[:, :2]), np.minimum(first[..., 2:], second[:, 2:])
    shared, area1, area2 = (
        (stop - start + offset).clip(0).prod(-1)
        for start, stop in [(low, high), (first[..., :2], first[..., 2:]), (second[:, :2], second[:, 2:])]
    )
    return shared / np.maximum(area1 + area2 - shared if mode == "iou" else area1, 1e-300)


def plain_soft_nms(overlaps, scores, factor, min_score):
    scores, left, kept = scores.astype(float), list(range(len(scores))), {}
    while left:
        best = max(left, key=scores.__getitem__)
        kept[best] = scores[best]
        scores *= factor(overlaps[best])
        left = [row for row in left if row != best and scores[row] >= min_score]
    return kept


def plain_nms(overlaps, scores, threshold):
    return list(oracles.greedy_nms(overlaps, scores, threshold)[0])


@pytest.mark.parametrize("offset", [0, 1])
@pytest.mark.parametrize("mode", ["iou", "iof"])
def test_bbox_overlaps(rng, mode, offset):
    first, second = scenes.upright(rng, 40), scenes.upright(rng, 40)
    first[:2] = [[50, 50, 9, 9], [50, 9, 9, 50]]  # ends in the wrong order
    expected = plain_overlaps(first, second, mode, offset)
    tensors = torch.tensor(first), torch.tensor(second)
    result = mmcv.bbox_overlaps(*tensors, mode, offset=offset)
    assert result.dtype == torch.float32
    np.testing.assert_allclose(result, expected, atol=1e-7)
    assert_identical(mmcv.bbox_overlaps(*tensors, mode, True, offset), result.diagonal())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_boxes_that_only_touch_do_not_overlap(rng, dtype):
    xs, ys = (start + np.cumsum(rng.uniform(0.1, 0.3, 13)).astype(dtype) for start in (4097, 12_345))
    tiles = torch.tensor([[xs[i], ys[j], xs[i + 1], ys[j + 1]] for i in range(12) for j in range(12)])
    with_angle, scores = torch.nn.functional.pad(tiles, (0, 1)), torch.ones(len(tiles))
    assert_identical(mmcv.bbox_overlaps(tiles, tiles), np.eye(len(tiles), dtype=dtype))
    assert_identical(mmcv.boxes_iou_bev(with_angle, with_angle), np.eye(len(tiles), dtype=dtype))
    assert len(mmcv.nms(tiles, scores, 0)[1]) == len(tiles)
    assert len(mmcv.nms_bev(with_angle, scores, 0)) == len(mmcv.nms_normal_bev(with_angle, scores, 0)) == len(tiles)
    assert mmcv.soft_nms(tiles, scores, 0)[0][:, 4].tolist() == scores.tolist()


@pytest.mark.parametrize(("offset", "least", "most"), [(0, 0, -1), (1, 0.4, 0), (0, 0.2, 7), (0, 0.95, 99)])
def test_nms(rng, offset, least, most):
    boxes, scores, labels = scenes.upright(rng, 200), rng.random(200, np.float32), rng.integers(3, size=200)
    overlaps = plain_overlaps(boxes, boxes, offset=offset)
    tensors, config = [torch.tensor(one) for one in (boxes, scores, labels)], {"iou_thr": 0.3, "offset": offset}
    for (dets, kept), meeting in [
        (mmcv.nms(boxes[::-1][::-1], scores, 0.3, offset, least, most), overlaps),
        (
            mmcv.batched_nms(*tensors, config | {"score_threshold": least, "max_num": most}),
            overlaps * (labels[:, None] == labels),
        ),
    ]:
        expected = [row for row in plain_nms(meeting, scores, 0.3) if scores[row] > least][: most if most > 0 else None]
        assert_identical(kept, np.array(expected, np.int64))
        assert_identical(dets, np.column_stack([boxes, scores])[expected])
    assert type(mmcv.nms(boxes, scores, iou_thr=0.3)[0]) is np.ndarray
    assert len(mmcv.nms(boxes, -scores, 1)[1]) == 200  # a score_threshold of 0 is none


@pytest.mark.parametrize("min_score", [0, 0.05, 2])
@pytest.mark.parametrize(
    ("method", "factor"),
    [
        ("naive", lambda iou: iou <= 0.3),
        ("linear", lambda iou: 1 - iou * (iou > 0.3)),
        ("gaussian", lambda iou: np.exp(-(iou**2) / 0.7)),
    ],
)
def test_soft_nms(rng, method, factor, min_score):
    boxes, scores, labels = scenes.upright(rng, 120), rng.random(120, np.float32), rng.integers(3, size=120)
    overlaps, options = plain_overlaps(boxes, boxes, offset=1), {"sigma": 0.7, "min_score": min_score, "offset": 1}
    config = {"type": "soft_nms", "method": method, "max_num": 50, **options}
    for (dets, kept), meeting, most in [
        (mmcv.soft_nms(boxes, scores, method=method, **options), overlaps, None),
        (
            mmcv.batched_nms(*map(torch.tensor, (boxes, scores, labels)), config),
            overlaps * (labels[:, None] == labels),
            50,
        ),
    ]:
        rows, new_scores = zip(*list(plain_soft_nms(meeting, scores, factor, min_score).items())[:most], strict=True)
        assert kept.tolist() == list(rows)
        np.testing.assert_allclose(dets, np.column_stack([boxes[list(rows)], new_scores]), 1e-6, 1e-30)


def test_boxes_with_an_angle(rng):
    rotated, scores = scenes.rotated(rng, 90), rng.random(90)
    ends = np.column_stack([rotated[:, :2] - rotated[:, 2:4] / 2, rotated[:, :2] + rotated[:, 2:4] / 2])
    boxes, overlaps = torch.tensor(np.column_stack([ends, rotated[:, 4]])), oracles.shapely_overlap(rotated, rotated)
    np.testing.assert_allclose(mmcv.boxes_iou_bev(boxes, boxes), overlaps, atol=1e-12)
    kept, tensors = plain_nms(overlaps, scores, 0.2), (boxes, torch.tensor(scores))
    assert mmcv.nms_bev(*tensors, 0.2).tolist() == kept
    assert mmcv.nms_bev(*tensors, 0.2, post_max_size=5).tolist() == kept[:5]
    assert mmcv.nms_bev(*tensors, 0.2, 30).tolist() == [row for row in kept if row in np.argsort(-scores)[:30]]
    assert mmcv.nms_normal_bev(*tensors, 0.2).tolist() == plain_nms(plain_overlaps(ends, ends), scores, 0.2)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.int64])
def test_other_dtypes(dtype):
    boxes, scores = torch.tensor([[0, 0, 256, 256], [0, 0, 256, 128]], dtype=dtype), torch.tensor([0.5, 1])
    assert mmcv.bbox_overlaps(boxes, boxes)[0].tolist() == [1, 0.5]
    assert mmcv.bbox_overlaps(boxes, boxes, "intersection", True, 1).tolist() == [257 * 257, 257 * 129]
    assert mmcv.nms(boxes, scores, 0.5)[1].tolist() == [1, 0]
    assert mmcv.soft_nms(boxes, scores.to(dtype) * 2)[0][0].tolist() == [0, 0, 256, 128, 2]


def test_bad_arguments():
    boxes, scores = torch.tensor([[0, 0, 1, 1], [0, 0, np.nan, 1]]), torch.ones(2)
    assert mmcv.bbox_overlaps(boxes, boxes).tolist() == [[1, 0], [0, 0]]
    for function in (mmcv.nms, mmcv.soft_nms):
        with pytest.raises(ValueError, match=r"row 1 is \[0.0, 0.0, nan, 1.0\]"):
            function(boxes, scores, 0.5)
        with pytest.raises(ValueError, match=r"boxes must have shape \(n, 4\), got \(2, 5\)"):
            function(torch.ones(2, 5), scores, 0.5)
        with pytest.raises(ValueError, match="offset must be at most 1, got 2"):
            function(boxes, scores, 0.5, offset=2)
        with pytest.raises(ValueError, match=r"scores must have shape \(1,\)"):
            function(boxes[:1], scores, 0.5)
    with pytest.raises(ValueError, match="method must be one of 'naive', 'linear', 'gaussian', got 'hard'"):
        mmcv.soft_nms(boxes, scores, method="hard")
    for function in (mmcv.nms_bev, mmcv.nms_normal_bev):
        with pytest.raises(ValueError, match=r"boxes must have shape \(n, 5\), got \(2, 7\)"):
            function(torch.ones(2, 7), scores, 0.5)


def test_errors_name_the_given_row_and_argument(refuses):
    boxes, scores = torch.ones(4, 5), torch.arange(4.0)
    boxes[0, 1] = np.nan
    for most in (None, 2, 4):
        with pytest.raises(ValueError, match="but row 0 is"):
            mmcv.nms_bev(boxes, scores, 0.5, most)
    with pytest.raises(ValueError, match=r"row 1 is \[0.0, 0.0, -inf, 1.0\]"):
        mmcv.nms(torch.tensor([[0, 0, 1, 1], [0, 0, -np.inf, 1]]), scores[:2], 0.5, offset=1)
    with pytest.raises(TypeError, match="pre_max_size must be an integer"):
        mmcv.nms_bev(boxes, scores, 0.5, 2.0)
    with pytest.raises(TypeError, match="boxes_b must hold real numbers"):
        mmcv.boxes_iou_bev(boxes, boxes * 1j)
    with pytest.raises(ValueError, match=r"boxes must have shape \(n, 5\), got \(4, 7\)"):
        mmcv.nms_bev(torch.ones(4, 7), scores, 0.5, 2)
    with pytest.raises(ValueError, match=r"as many bboxes1 as bboxes2, got 4 and 1$"):
        mmcv.bbox_overlaps(torch.ones(4, 4), torch.ones(1, 4), aligned=True)
    with pytest.raises(ValueError, match="as many box1 as box2, got 4 and 2"):
        mmcv.diff_iou_rotated_2d(boxes, boxes[:2])
    refuses(lambda: mmcv.min_area_polygons(boxes[:, :4]), r"pointsets must be finite .* but row 0 is")
    with pytest.raises(ValueError, match=r"nms_rotated or nms_quadri, which batched_nms takes as nms_cfg\['type'\]"):
        mmcv.batched_nms(boxes, scores, scores, {"iou_threshold": 0.5})


@pytest.mark.parametrize(("name", "columns"), [("nms", 4), ("soft_nms", 4), ("nms_rotated", 5), ("nms_quadri", 8)])
def test_batched_nms_names_its_labels(name, columns):
    for idxs in (torch.zeros(3), torch.full((2,), 0.5), [0, 1]):
        with pytest.raises((TypeError, ValueError), match=r"^idxs must"):
            mmcv.batched_nms(torch.ones(2, columns), torch.ones(2), idxs, {"type": name, "iou_threshold": 0.5})


def test_arrays_that_pytorch_does_not_take():
    boxes, scores = np.array([[0, 0, 2, 2], [0, 0, 2, 1.9]]), np.array([0.5, 0.6])
    for dtype in (object, np.longdouble, ">f4"):
        assert mmcv.nms(boxes.astype(dtype), scores.astype(dtype), 0.5)[1].tolist() == [1]
    with pytest.raises(ValueError, match="scores has masked values"):
        mmcv.nms(boxes, np.ma.masked_array(scores, [0, 1]), 0.5)
