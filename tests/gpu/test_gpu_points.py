"""Triton's points in boxes against Cython's."""

from functools import partial

import numpy as np
import pytest

import fastgeom
from helpers import scenes
from helpers.comparing import assert_identical
from helpers.gpu_calls import DEVICE, mmcv, torch


@pytest.mark.parametrize("function", [mmcv.points_in_boxes_part, mmcv.points_in_boxes_all])
def test_points(both, rng, function):
    search = partial(both, "search_points", function)
    points, boxes = scenes.cloud(rng, 450).reshape(3, 150, 3), scenes.boxes_3d(rng, 27).reshape(3, 9, 7)
    points[0, :3], boxes[1, 0] = np.where(np.eye(3), np.nan, points[0, 3]), 0
    for cloud in (points, np.pad(points, [(0, 0), (0, 0), (0, 2)]).astype(np.float16)):
        result, expected = search(cloud, boxes.astype(np.float32))
        assert_identical(result, expected)
        assert result.max() > 0
    for cloud, rows in scenes.awkward_layouts(rng):
        near = cloud[np.argsort(fastgeom.points_in_boxes_part(cloud, rows[:9]) < 0)[:128]]
        assert_identical(*search(near, rows[:9]))

    faces = np.array([[1.0, 0, 1], [0, -1, 1], [0, 0, 0], [0, 0, 2], [0, 0, -1e-300]])
    cubes = np.array([[0, 0, 0, *size, 0] for size in [(0, 2, 2), (2, 2, -0.1), (2, 2, 0), (2, 2, 2)]])
    assert_identical(*search(np.vstack([faces, np.nextafter(faces, [0, 0, 1])]), cubes))
    assert_identical(*search(points, boxes[:, :0]))
    both(None, function, points[:, :0], boxes)


def test_openpcdets_points(both, rng):
    points, boxes = scenes.cloud(rng, 300, span=30)[None], scenes.boxes_3d(rng, 5, span=30)[None]
    assert_identical(*both("search_points", fastgeom.compat.pcdet.points_in_boxes_gpu, points, boxes))


def test_a_non_finite_box_holds_no_point(monkeypatch):
    monkeypatch.setenv("FASTGEOM_GPU", "1")
    boxes = torch.tensor([[0, 0, -1, np.inf, 9, 9, 0], [0, 0, -1, 9, 9, 9, np.nan], [0, 0, -1, 9, 9, 9, 0]])
    assert mmcv.points_in_boxes_all(torch.zeros(1, 3, device=DEVICE), boxes.to(DEVICE)).tolist() == [[0, 0, 1]]
