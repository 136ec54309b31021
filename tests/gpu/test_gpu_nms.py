"""NMS on the device keeps the same boxes as on the CPU."""

from functools import partial

import numpy as np
import pytest

from helpers import scenes
from helpers.comparing import assert_identical
from helpers.gpu_calls import KIND_OF, OPTIONS, mmcv, ops, pcdet, torch


def nms(boxes, scores, threshold, labels=None, **options):
    return ops.box_nms(boxes, scores, threshold, labels=labels, return_owner=True, **options)


@pytest.mark.parametrize("rows", KIND_OF)
def test_every_kind(both, rng, rows):
    boxes, scores = scenes.detections(rng, KIND_OF[rows], 333), rng.integers(0, 99, 333) / 7
    for mode, threshold, labels, max_keep in [
        ("iou", 0.3, None, None),
        ("ios", 0.6, rng.integers(0, 2, (333, 2)), 70),
        ("giou" if rows in ("rotated", "xyxy", "bottom") else "iou", {0: 0, 1: 0.5, 2: 1}, np.arange(333) % 3, None),
    ]:
        function = partial(nms, mode=mode, max_keep=max_keep, **OPTIONS[rows])
        result, expected = both("settle", function, boxes, scores, threshold, labels)
        np.testing.assert_equal(result, expected)
        assert 9 < len(result[0]) < 333


@pytest.mark.parametrize("count", [0, 1, 31, 32, 33, 1025, 4096, 4097, 9000])
def test_words_and_stripes(both, rng, count):
    boxes, scores = scenes.xyxy(rng, count, span=1000), rng.random(count).astype(np.float32)
    np.testing.assert_equal(*both("settle" if count else None, partial(nms, kind="xyxy"), boxes, scores, 0.2))


@pytest.mark.parametrize("max_keep", [0, 1, 33, 1500])
def test_max_keep_still_finds_the_owners_of_later_stripes(both, rng, max_keep):
    boxes, scores = scenes.xyxy(rng, 5000, span=1000), rng.random(5000)
    np.testing.assert_equal(*both("settle", partial(nms, kind="xyxy", max_keep=max_keep), boxes, scores, 0.2))
    assert_identical(*both("settle", partial(ops.box_nms, kind="xyxy", max_keep=max_keep), boxes, scores, 0.2))


def test_a_chain_in_which_each_box_decides_the_next(device):
    boxes = np.array([0, 0, 3, 1.0]) + np.arange(4200)[:, None] * [1, 0, 1, 0]
    kept = device("settle", partial(ops.box_nms, kind="xyxy"), boxes, -np.arange(4200), 0.4)
    assert kept.tolist() == list(range(0, 4200, 2))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_coincident_boxes_and_tied_scores(device, dtype):
    """A box may have any number of neighbours. The lowest index wins a tie, and -0 ties with 0."""
    scores = np.where(np.arange(500) % 2, 0.0, -0.0).astype(dtype)
    np.testing.assert_equal(device("settle", nms, np.ones((500, 5)), scores, 0.5), [np.zeros(1), np.zeros(500)])
    assert len(device("settle", nms, np.ones((500, 5)), scores, 1.0)[0]) == 500


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_boxes_whose_areas_overflow(both, rng, dtype):
    boxes = torch.tensor(scenes.xyxy(rng, 99, span=2000, sizes=(300, 900))).to(dtype)
    config = {"type": "nms", "iou_threshold": 0.3, "score_threshold": 0.2, "max_num": 30}
    scores, labels = torch.tensor(rng.random(99)).to(dtype), rng.integers(0, 2, 99)
    result, expected = both("settle", mmcv.batched_nms, boxes, scores, labels, config)
    np.testing.assert_equal(result, expected)
    assert len(result[1]) > 9


def test_the_signatures_of_other_libraries(both, rng):
    solids, scores = scenes.detections(rng, "3d", 150), rng.random(150)
    flat, turned = scenes.footprints(solids), np.column_stack([scenes.xyxy(rng, 150), scores])
    for function, boxes, *options in [
        (mmcv.nms_rotated, flat, 0.2),
        (mmcv.nms_quadri, scenes.corners(flat), 0.2),
        (mmcv.nms3d, solids, 0.2),
        (mmcv.nms3d_normal, solids, 0.2),
        (mmcv.nms, turned[:, :4], 0.2, 1),
        (mmcv.nms_bev, turned, 0.2, 99, 9),
        (lambda *arguments: pcdet.nms_gpu(*arguments)[0], solids, 0.2, 99),
    ]:
        np.testing.assert_equal(*both("settle", function, boxes, scores, *options))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"boxes": np.where(np.arange(200)[:, None] == 150, np.inf, np.ones(5))}, r"boxes must be finite.*row 150"),
        ({"scores": np.where(np.arange(200) == 150, np.nan, 1)}, "scores must not be NaN, but row 150"),
        ({"scores": np.where(np.arange(200) >= 150, np.nan, -np.inf).astype(np.float32)}, "NaN, but row 150"),
        ({"labels": np.full(200, 0.5)}, "labels must"),
        ({"labels": np.full(200, np.inf)}, "labels must"),
        ({"labels": np.zeros(9)}, r"labels must have shape \(200,\)"),
        ({"threshold": {1: 0.5}}, "iou_threshold"),
        ({"threshold": {0: 1.5}}, r"must lie in \[0, 1\]"),
        ({"threshold": -0.1}, r"must lie in \[0, 1\]"),
    ],
)
def test_bad_input_raises(device, change, message):
    arguments = {"boxes": np.ones((200, 5)), "scores": np.ones(200), "threshold": 0.5, "labels": np.zeros(200)} | change
    with pytest.raises(ValueError, match=message):
        device(None, nms, *arguments.values())


def test_a_bad_box_raises_after_max_keep_is_reached(device):
    boxes = np.where(np.arange(4200)[:, None] == 4150, np.nan, np.ones(4))
    with pytest.raises(ValueError, match="row 4150"):
        device(None, partial(ops.box_nms, kind="xyxy", max_keep=1), boxes, -np.arange(4200), 0.5)


def test_scores_and_labels_that_the_kernel_cannot_hold_go_through_the_host(both):
    boxes, scores = np.ones((2, 5)), np.array([1, 2], np.uint8)
    assert both(None, nms, boxes, scores, 0.5, np.array([1e30, 2e30]))[0][0].tolist() == [1, 0]
    if hasattr(torch, "uint16"):
        assert both(None, nms, boxes, scores.astype(np.uint16), 0.5)[0][0].tolist() == [1]
