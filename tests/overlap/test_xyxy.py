"""What is particular to upright boxes: their ends are used as they are given."""

import numpy as np
import pytest

import fastgeom
from helpers import oracles, scenes
from helpers.comparing import assert_identical
from helpers.kinds import GIOU, IOU, NMS

pytestmark = pytest.mark.usefixtures("isa")


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-30, 0), (1e30, 0), (1e-3, 1e7), (1e97, 0)])
def test_against_rational_arithmetic(rng, scale, shift):
    boxes = scenes.xyxy(rng, 14, span=30) * scale + shift
    boxes[7:] = boxes[:7] * (1 + rng.normal(0, 1e-15, (7, 4)))
    for mode in ("iou", "iof", "ios"):
        exact = [[oracles.exact_overlap(a, b)[0][mode] for b in boxes] for a in boxes]
        result = IOU["xyxy"](boxes, boxes, mode)
        np.testing.assert_allclose(result, exact, 2e-15, 0)
        assert result.max() == result.diagonal().min() == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_tiles_that_only_touch_share_no_area_and_no_point(rng, dtype):
    xs, ys = (start + np.cumsum(rng.uniform(0.1, 0.3, 31)).astype(dtype) for start in (4097, 12_345))
    tiles = np.array([[xs[i], ys[j], xs[i + 1], ys[j + 1]] for i in range(30) for j in range(30)])
    assert_identical(IOU["xyxy"](tiles, tiles), np.eye(900, dtype=dtype))
    assert [len(NMS["xyxy"](tiles[:count], np.ones(count), 0)) for count in (99, 900)] == [99, 900]
    assert not fastgeom.points_in_boxes_count(tiles[:, :2], tiles, kind="xyxy").any()
    for nudged in (np.nextafter(tiles[:, :2], dtype(np.inf)), np.nextafter(tiles[:, 2:], dtype(0))):
        assert fastgeom.points_in_boxes_part(nudged, tiles, kind="xyxy").tolist() == list(range(900))


@pytest.mark.parametrize("empty", [[6, 6, 2, 2], [6, 2, 2, 6], [2, 6, 6, 2], [3, 2, 3, 6], [0, 0, 0, 0]])
def test_ends_in_the_wrong_order_are_empty_in_every_job(empty):
    boxes, options = np.array([empty, [-9, -9, 9, 9], empty], float), {"kind": "xyxy"}
    assert IOU["xyxy"](boxes, boxes).tolist() == [[0, 0, 0], [0, 1, 0], [0, 0, 0]]
    assert GIOU["xyxy"](boxes[0], boxes).tolist() == [-1] * 3
    assert not np.any(fastgeom.box_iou_grad(boxes[0], boxes, mode="giou", **options)[1:])
    assert fastgeom.box_area(boxes, **options).tolist() == [0, 324, 0]
    assert NMS["xyxy"](boxes, [3, 2, 1], 0).tolist() == [0, 1, 2]
    assert not fastgeom.overlapping_pairs(boxes, **options).row.size
    assert fastgeom.points_in_boxes_count([[3, 3], [0, 0]], boxes, margin=5, **options).tolist() == [0, 2, 0]


def test_giou_is_over_the_upright_box_round_both():
    """Their convex hull would give -1/3."""
    assert GIOU["xyxy"]([0, 0, 1, 1], [1, 1, 2, 2]) == -0.5


def test_merging():
    boxes = [[0, 0, 4, 2], [2, 1, 8, 2], [9, 5, 1, 1]]
    assert fastgeom.merge_boxes(boxes, [0], [0, 0, -1], [3, 1, 9], kind="xyxy").tolist() == [[0.5, 0.25, 5, 2]]
    assert fastgeom.merge_boxes(boxes, [0], [0, 0, 0], kind="xyxy", method="enclose").tolist() == [[0, 0, 9, 5]]


def test_a_margin_for_each_axis():
    points = [[-0.9, 1], [-1, 1], [1, 0.6], [1, 0.5]]
    assert fastgeom.points_in_boxes_part(points, [[0, 0, 2, 2]], kind="xyxy", margin=(1, -0.5)).tolist() == [
        0,
        -1,
        0,
        -1,
    ]
