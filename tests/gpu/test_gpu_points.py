"""The CUDA kernels for points and point sets against the CPU's."""

from functools import partial

import numpy as np
import pytest

import fastgeom
from helpers import scenes
from helpers.comparing import assert_identical
from helpers.gpu_calls import mmcv, pcdet


@pytest.mark.parametrize("function", [mmcv.points_in_boxes_part, mmcv.points_in_boxes_all])
def test_points(both, rng, function):
    search = partial(both, "find_boxes", function)
    points, boxes = scenes.cloud(rng, 450).reshape(3, 150, 3), scenes.boxes_3d(rng, 27).reshape(3, 9, 7)
    points[0, :3], boxes[1, 0] = np.where(np.eye(3), np.nan, points[0, 3]), 0
    for cloud in (points, np.pad(points, [(0, 0), (0, 0), (0, 2)]).astype(np.float16)):
        result, expected = search(cloud, boxes.astype(np.float32))
        assert_identical(result, expected)
        assert result.max() > 0
    for cloud, rows in scenes.awkward_layouts(rng):
        assert_identical(*search(cloud[:2000], rows[:300]))

    faces = np.array([[1.0, 0, 1], [0, -1, 1], [0, 0, 0], [0, 0, 2], [0, 0, -1e-300]])
    cubes = np.array([[0, 0, 0, *size, 0] for size in [(0, 2, 2), (2, 2, -0.1), (2, 2, 0), (2, 2, 2)]])
    assert_identical(*search(np.vstack([faces, np.nextafter(faces, [0, 0, 1])]), cubes))
    assert_identical(*search(points, boxes[:, :0]))
    both(None, function, points[:, :0], boxes)


def test_openpcdets_points(both, rng):
    points, boxes = scenes.cloud(rng, 300, span=30)[None], scenes.boxes_3d(rng, 5, span=30)[None]
    assert_identical(*both("find_boxes", pcdet.points_in_boxes_gpu, points, boxes))
    assert_identical(*both("find_boxes", pcdet.points_in_boxes_cpu, points[0], boxes[0]))


def test_a_non_finite_box_holds_no_point(device):
    boxes = np.array([[0, 0, -1, np.inf, 9, 9, 0], [0, 0, -1, 9, 9, 9, np.nan], [0, 0, -1, 9, 9, 9, 0]])
    assert device("find_boxes", mmcv.points_in_boxes_all, np.zeros((1, 3)), boxes).tolist() == [[0, 0, 1]]


def test_points_in_polygons(both, rng):
    """On a small grid many points lie on an outline, and many outlines cross themselves or have no area."""
    quads, points = rng.integers(0, 5, (300, 8)) / 3, rng.integers(0, 9, (200, 2)) / 6
    quads[7, 3], points[:3, 0] = np.nan, [np.nan, np.inf, -np.inf]
    result, expected = both("find_quads", mmcv.points_in_polygons, points, quads)
    assert_identical(result, expected)
    assert 0.01 < result.mean() < 0.5


@pytest.mark.parametrize("size", [1, 2, 4, 9, 64])
def test_min_area_polygons(both, rng, size):
    points = rng.normal(5e5, 30, (150, size, 2))
    points[:9, 1:] = points[:9, :1]
    result, expected = both("fit_rectangles", mmcv.min_area_polygons, points.reshape(150, -1))
    areas = [fastgeom.box_area(one, kind="quadri") for one in (result, expected)]
    np.testing.assert_allclose(*areas, 1e-9, 1e-7)
    assert np.isclose(result, expected, 0, 1e-7).all(axis=1).mean() > 0.7  # a triangle has several of one area


def test_hulls(both, rng):
    """Coincident points, and points in line, overran mmcv's fixed arrays."""
    sets = np.vstack([rng.integers(0, 3, (200, 18)), np.ones((1, 18)), rng.normal(1, 1, (99, 18))])
    quads = np.vstack([rng.integers(0, 3, (150, 8)), rng.normal(1, 1, (150, 8))])
    sets[5, 3] = quads[6, 1] = np.nan
    assert_identical(*both("measure_hulls", mmcv.convex_iou, sets, quads))
    np.testing.assert_equal(*both("differentiate_hulls", mmcv.convex_giou, sets, quads))
    np.testing.assert_equal(*both("differentiate_hulls", mmcv.convex_giou, sets.astype(np.float16), quads))


def test_hulls_that_are_in_line_but_for_rounding_have_no_area(both, rng):
    start, direction = rng.normal(0, 5, (2, 500, 1, 2))
    points = (start + direction * rng.random((500, 13, 1))).reshape(500, 26)
    for iou in both("measure_hulls", mmcv.convex_iou, points[:, :18], points[:, 18:]):
        assert not iou.any()
    for giou, gradient in both("differentiate_hulls", mmcv.convex_giou, points[:, :18], points[:, 18:]):
        assert np.all(giou == -1)
        assert not gradient.any()
