"""min_area_rect."""

import numpy as np
import pandas as pd
import pytest

from fastgeom import box_area, min_area_rect
from helpers import oracles
from helpers.comparing import assert_identical

pytestmark = pytest.mark.usefixtures("isa")


def check_rectangle(points, box, least):
    size = max(np.ptp(points, axis=0).max(), 1e-300)
    local = (points - box[:2]) @ [1, 1j] * np.exp(-1j * box[4])
    slack = 1e-14 * size + 1e-15 * abs(points).max()
    assert abs(local.real).max() <= box[2] / 2 + slack
    assert abs(local.imag).max() <= box[3] / 2 + slack
    assert box[2] * box[3] == pytest.approx(least, rel=1e-12, abs=1e-14 * size**2)


def hard_sets(rng, count):
    along, turn = rng.uniform(-1, 1, count), np.exp(1j * rng.uniform(0, 7))
    yield rng.normal(size=(count, 2))
    yield rng.integers(0, 4, (count, 2)).astype(float)
    yield rng.normal(size=(count, 2)) + 1e7
    for points in (
        np.exp(4j * along),
        along,
        along + 1e-15j * along**2,
        along + 1e-9j * along**2,
        np.sign(along),
        0 * along,
    ):
        yield (points * turn)[:, None].view(float)
    yield np.column_stack([0 * along + 3, along])
    square = np.exp(0.5j * np.pi * rng.integers(4, size=count)) * turn
    yield square[:, None].view(float) + rng.normal(0, 2e-16, (count, 2))
    yield (square * (1 + 1j * along))[:, None].view(float)


@pytest.mark.parametrize("scale", [1, 1e-30, 1e30])
def test_hard_sets_of_every_size(rng, scale):
    sets = [scale * points for count in [*range(1, 18), 30, 41, 100, 999] * 2 for points in hard_sets(rng, count)]
    boxes = min_area_rect(sets, threads=3)
    for points, box in zip(sets, boxes, strict=True):
        check_rectangle(points, box, oracles.min_rectangle_area(points))
        assert_identical(min_area_rect(points), box)


def test_reported_sets(shared):
    for case in shared("point_sets.json")["min_area"]:
        for points in (np.array(case["points"], float), np.tile(case["points"], (5, 1)).astype(float)):
            check_rectangle(points, min_area_rect(points), case["area"])


def test_contours_as_opencv_gives_them():
    cv2, image = pytest.importorskip("cv2"), np.zeros((99, 99), np.uint8)
    cv2.ellipse(image, ((40, 40), (50, 20), 30), 1, -1)
    image[90, 90] = image[80, 5:20] = 1
    contours = cv2.findContours(image, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    boxes = min_area_rect(contours)
    np.testing.assert_allclose(box_area(boxes), [np.prod(cv2.minAreaRect(one)[1]) for one in contours], rtol=1e-5)
    for same in (
        pd.Series(contours),
        [one.tolist() for one in contours],
        [one[:, 0].astype(">u2") for one in contours],
    ):
        assert_identical(min_area_rect(same), boxes)
    for contour, box in zip(contours, boxes, strict=True):
        assert_identical(min_area_rect(contour), box)
        assert_identical(min_area_rect([contour[:, 0]] * 2), np.array([box, box]))


def test_shapes_dtypes_and_errors(rng):
    points = rng.random((2, 3, 9, 2), np.float32)
    assert_identical(min_area_rect(points), min_area_rect(points.astype(float)).astype(np.float32))
    assert_identical(min_area_rect(list(points[0])), min_area_rect(np.asfortranarray(points))[0])
    assert_identical(min_area_rect([points[0, 0], []]), np.float32([min_area_rect(points[0, 0]), [0] * 5]))
    assert_identical(min_area_rect(np.empty((3, 0, 2))), np.zeros((3, 5)))
    for bad, message in [
        (np.ones((4, 3)), r"points must have shape \(..., k, 2\)"),
        ([np.ones((4, 2)), np.ones((5, 4))], r"points\[1\] must have shape"),
        ([[[0, 0]], [[1, 1], [np.inf, 2]]], r"set 1 holds \[inf, 2.0\]"),
        ([np.ones((4, 2)), np.ones((5, 2), bool)], "must hold real numbers"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            min_area_rect(bad)


def test_sets_that_are_all_empty():
    assert min_area_rect([[], []]).tolist() == [[0] * 5] * 2
