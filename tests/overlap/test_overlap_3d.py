"""What is particular to box_iou_3d. The tests of the other kinds take it in as well."""

from fractions import Fraction

import numpy as np
import pytest

import fastgeom
from helpers import oracles, scenes

pytestmark = pytest.mark.usefixtures("isa")


def test_z_at_the_centre(rng):
    first, second = scenes.boxes_3d(rng, 30), scenes.boxes_3d(rng, 30)
    result = fastgeom.box_iou_3d(scenes.centred(first), scenes.centred(second), z_origin="center")
    np.testing.assert_allclose(result, oracles.shapely_overlap(first, second), atol=1e-12)


def test_bev_is_the_rotated_result_whatever_the_heights(rng):
    boxes = scenes.boxes_3d(rng, 30)
    boxes[:, 5] -= 3
    expected = fastgeom.box_iou_rotated(scenes.footprints(boxes), scenes.footprints(boxes), "intersection")
    np.testing.assert_array_equal(fastgeom.box_iou_3d(boxes, boxes, "intersection", bev=True), expected)


@pytest.mark.parametrize(("z_origin", "below"), [("bottom", Fraction(0)), ("center", Fraction(1, 2))])
def test_a_flat_box_at_the_end_of_a_tall_one_keeps_its_precision(rng, z_origin, below):
    tall, flat = np.tile([0.0, 0, 0, 1, 1, 0, 0], (2, 200, 1))
    tall[:, 2], tall[:, 5] = rng.uniform(-1e7, 1e7, 200) * rng.integers(0, 2, 200), 10 ** rng.uniform(0, 7, 200)
    flat[:, 5] = 10 ** rng.uniform(-6, 0, 200)
    ends = tall[:, 2] + tall[:, 5] * (rng.integers(0, 2, 200) - float(below))
    flat[:, 2] = ends + flat[:, 5] * rng.uniform(-1.5, 1.5, 200)
    expected = []
    for pair in zip(tall, flat, strict=True):
        heights = [Fraction(box[5]) for box in pair]
        bottoms = [Fraction(box[2]) - below * height for box, height in zip(pair, heights, strict=True)]
        shared = min(bottoms[0] + heights[0], bottoms[1] + heights[1]) - max(bottoms)
        expected.append(float(max(shared, 0) / min(heights)))
    for pair in ((tall, flat), (flat, tall)):
        result = fastgeom.box_iou_3d(*pair, "ios", True, z_origin=z_origin)
        np.testing.assert_allclose(result, expected, rtol=0, atol=2e-14)
        np.testing.assert_array_equal(result % 1 == 0, np.array(expected) % 1 == 0)


def test_stacked_boxes_give_zero_and_identical_ones_one(rng):
    boxes = scenes.boxes_3d(rng, 100).astype(np.float32).astype(float)
    stacked = boxes + boxes[:, 5:6] * [0, 0, 1, 0, 0, 0, 0]
    assert np.all(fastgeom.box_iou_3d(boxes, stacked, aligned=True) == 0)
    assert np.all(fastgeom.box_iou_3d(boxes, boxes, aligned=True) == 1)


def test_kitti_labels_against_detections(shared):
    data = shared("kitti_tracking_0001.npz")
    labels, detections = data["gt_boxes"][:300].astype(float), data["det_boxes"][:400].astype(float)
    expected = oracles.shapely_overlap(labels, detections)
    assert np.count_nonzero(expected > 0.5) > 100
    np.testing.assert_allclose(fastgeom.box_iou_3d(labels, detections), expected, atol=1e-12)
