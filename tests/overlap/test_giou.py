"""box_giou_*, against shapely's convex hull."""

import numpy as np
import pytest

import fastgeom
from helpers import oracles, scenes
from helpers.kinds import GIOU

pytestmark = pytest.mark.usefixtures("isa")


@pytest.mark.parametrize("kind", GIOU)
def test_agrees_with_shapely(rng, kind):
    first, second = scenes.RANDOM[kind](rng, 90), scenes.RANDOM[kind](rng, 101)
    result = GIOU[kind](first, second)
    np.testing.assert_allclose(result, oracles.shapely_giou(first, second), rtol=0, atol=1e-12)
    np.testing.assert_array_equal(GIOU[kind](first, second[:90], True), result.diagonal())
    np.testing.assert_array_equal(GIOU[kind](first, second[:3]), result[:, :3])


def test_sides_in_line(rng):
    boxes = np.column_stack([rng.integers(0, 4, (80, 2)), rng.integers(1, 4, (80, 2)) * 2, np.zeros(80)])
    expected = oracles.shapely_giou(boxes, boxes)
    for angle in (0, 1e-17, 0.7, np.pi / 2):
        centres = (boxes[:, 0] + 1j * boxes[:, 1]) * np.exp(1j * angle)
        turned = np.column_stack([centres.real, centres.imag, boxes[:, 2:4], angle + rng.integers(0, 2, 80) * np.pi])
        np.testing.assert_allclose(fastgeom.box_giou_rotated(turned, turned), expected, rtol=0, atol=1e-13)


@pytest.mark.parametrize("kind", GIOU)
def test_the_ends_of_the_range(rng, kind):
    boxes = scenes.RANDOM[kind](rng, 200)
    assert np.all(GIOU[kind](boxes, boxes, True) == 1)
    for empty in (0 * boxes[0], -boxes[0]):
        assert np.all(GIOU[kind](empty, boxes) == -1)
        assert np.all(GIOU[kind]([boxes[0], empty], empty) == -1)
    far = boxes.copy()
    far[:, :2] = rng.normal(size=(200, 2)) * 10 ** rng.uniform(14, 99, (200, 1))
    if kind == "xyxy":
        far[:, 2:] = far[:, :2] + abs(far[:, :2]) * 1e-12
    result = GIOU[kind](boxes, far)
    assert np.all((result >= -1) & (result < -1 + 1e-9))
    extreme = rng.choice([0, 1e-300, 1e-30, 1, -1, 3, 1e30, 1e100], boxes.shape)
    assert np.all(abs(GIOU[kind](extreme, extreme)) <= 1)


def test_options_and_map_coordinates(rng):
    boxes = np.round(scenes.boxes_3d(rng, 40) * 64) / 64
    flat, expected = scenes.footprints(boxes), fastgeom.box_giou_3d(boxes, boxes)
    moved = scenes.centred(boxes) + np.array([1e7, -1e7, 1e7, 0, 0, 0, 0])
    np.testing.assert_allclose(fastgeom.box_giou_3d(moved, moved, z_origin="center"), expected, rtol=0, atol=1e-14)
    mirrored = flat * [1, 1, 1, 1, -1]
    expected = fastgeom.box_giou_rotated(mirrored, mirrored, clockwise=False)
    np.testing.assert_array_equal(fastgeom.box_giou_3d(boxes, boxes, bev=True), expected)


def test_a_mode_is_not_taken_for_aligned():
    with pytest.raises(TypeError, match="aligned must be True or False, got 'iou'"):
        fastgeom.box_giou_rotated(np.ones((2, 5)), np.ones((2, 5)), "iou")
