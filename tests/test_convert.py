"""box_convert and box_corners_3d, against OpenCV, shapely, SciPy and round trips."""

import itertools

import cv2
import numpy as np
import pandas as pd
import pytest
import shapely
from scipy.spatial.transform import Rotation

import oracles
import scenes
from fastgeom import box_convert, box_corners_3d, box_iou_quadri, box_iou_rotated

RECTANGLES = ["rotated", "quadri", "le90", "le135", "oc", "opencv", "detectron2"]
BOXES_3D = ["lidar", "lidar_center", "nuscenes", "kitti_camera"]


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("opencv", [1, 2, 3, 4, 30]),
        ("detectron2", [1, 2, 3, 4, -30]),
        ("le90", [1, 2, 4, 3, -np.pi / 3]),
        ("le135", [1, 2, 4, 3, 2 * np.pi / 3]),
        ("oc", [1, 2, 3, 4, np.pi / 6]),
        ("lidar_center", [1, 2, 6, 4, 5, 6, 0.5]),
        ("nuscenes", [1, 2, 6, 5, 4, 6, 0.5]),
        ("kitti_camera", [6, 5, 4, -2, -3, 1, -0.5 - np.pi / 2]),
    ],
)
def test_worked_examples(name, row):
    ours = ([1, 2, 3, 4, np.pi / 6], "rotated") if len(row) == 5 else ([1, 2, 3, 4, 5, 6, 0.5], "lidar")
    np.testing.assert_allclose(box_convert(*ours, name), row)


def test_round_trips(rng):
    boxes, solids = scenes.rotated(rng, 50), scenes.boxes_3d(rng, 50)
    for first, second in itertools.product(RECTANGLES, repeat=2):
        back = box_convert(box_convert(box_convert(boxes, "rotated", first), first, second), second, "rotated")
        np.testing.assert_allclose(box_iou_rotated(boxes, back, aligned=True), 1, atol=1e-12)
    for first, second in itertools.product(BOXES_3D, repeat=2):
        back = box_convert(box_convert(box_convert(solids, "lidar", first), first, second), second, "lidar")
        np.testing.assert_allclose(back, solids, atol=1e-12)
    boxes[:, 4] = rng.uniform(-3.1, 3.1, 50)
    np.testing.assert_allclose(box_convert(scenes.corners(boxes), "quadri", "rotated"), boxes, atol=1e-11)


def test_corners_agree_with_opencv(rng):
    boxes = scenes.rotated(rng, 50)
    for (x, y, w, h, degrees), quad in zip(
        *(box_convert(boxes, "rotated", f) for f in ("opencv", "quadri")), strict=True
    ):
        expected = np.roll(cv2.boxPoints(((x, y), (w, h), degrees)), -1, axis=0)
        np.testing.assert_allclose(quad.reshape(4, 2), expected, atol=1e-3)


def test_a_quadrilateral_gives_its_rectangle_of_least_area(rng):
    quads = scenes.quadri(rng, 300)
    boxes = box_convert(quads, "quadri", "rotated")
    envelopes = shapely.oriented_envelope(shapely.multipoints(quads.reshape(-1, 4, 2)))
    np.testing.assert_allclose(boxes[:, 2] * boxes[:, 3], shapely.area(envelopes), rtol=1e-8)
    covered = box_iou_quadri(quads, scenes.corners(boxes), "iof", True)
    np.testing.assert_allclose(covered, 1, atol=1e-9)


def test_xyxy_is_the_envelope_of_the_shape_itself(rng):
    for name, rows in [("quadri", scenes.quadri(rng, 50)), ("rotated", scenes.rotated(rng, 50))]:
        np.testing.assert_allclose(box_convert(rows, name, "xyxy"), shapely.bounds(oracles.polygons(rows)), atol=1e-12)
    assert box_convert([1, 2, 5, 4], "xyxy", "rotated").tolist() == [3, 3, 4, 2, 0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_angles_stay_in_their_ranges(dtype):
    angles = (np.arange(-12, 13) * np.pi / 4).astype(dtype)
    angles = np.r_[angles, np.nextafter(angles, dtype(99)), np.nextafter(angles, dtype(-99)), -1e-20, 1e9, 1e30]
    boxes = np.array([[0, 0, w, 3, angle] for angle in angles for w in (2, 3, 4)], dtype)
    results = {name: box_convert(boxes, "rotated", name) for name in ("le90", "le135", "oc")}
    for result in results.values():
        assert result.dtype == dtype
        np.testing.assert_allclose(box_iou_rotated(boxes, result, aligned=True), 1, atol=1e-6)
    le90, le135, oc = (result.astype(float).T for result in results.values())
    assert np.all((le90[2] >= le90[3]) & (le90[4] >= -np.pi / 2) & (le90[4] < np.pi / 2))
    assert np.all((le135[2] >= le135[3]) & (le135[4] >= -np.pi / 4) & (le135[4] < 3 * np.pi / 4))
    assert np.all((oc[4] > 0) & (oc[4] <= np.pi / 2))


@pytest.mark.parametrize("name", RECTANGLES)
def test_empty_shapes_stay_empty(name):
    empties = [
        ([0] * 8, "quadri"),
        ([1, 1, -2, -3, 0.5], "rotated"),
        ([1, 1, 0, 3, 0.5], "rotated"),
        ([5, 5, 1, 1], "xyxy"),
    ]
    for row, given in empties:
        quad = box_convert(box_convert(row, given, name), name, "quadri")
        assert box_iou_quadri(quad, quad, "intersection") < 1e-14


def test_kitti_labels_land_near_the_calibrated_boxes(shared):
    data = shared("kitti_000008.npz")
    boxes = box_convert(data["boxes_camera"], "kitti_camera", "lidar")
    np.testing.assert_allclose(boxes[:, :3], data["boxes"][:, :3], atol=0.6)
    np.testing.assert_allclose(boxes[:, 3:6], data["boxes"][:, 3:6], atol=1e-5)
    np.testing.assert_allclose(np.exp(1j * boxes[:, 6]), np.exp(1j * data["boxes"][:, 6]), atol=0.02)


def test_shapes_and_dtypes():
    assert box_convert(np.ones((2, 3, 4, 2), np.float16), "quadri", "le90").shape == (2, 3, 5)
    assert box_convert(np.ones(5, np.float16), "oc", "xyxy").dtype == np.float32
    assert box_convert([], "quadri", "oc").dtype == np.float64
    assert box_corners_3d(np.ones((2, 3, 7))).shape == (2, 3, 8, 3)
    boxes = np.ones((1, 5))
    assert not np.shares_memory(box_convert(boxes, "rotated", "rotated"), boxes)


def test_corners_3d(rng):
    boxes = scenes.boxes_3d(rng, 20)
    unit = np.array([(x, y, z) for z in (0, 1) for x, y in [(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)]])
    expected = [box[:3] + Rotation.from_euler("z", box[6]).apply(unit * box[3:6]) for box in boxes]
    np.testing.assert_allclose(box_corners_3d(boxes), expected, atol=1e-12)
    np.testing.assert_allclose(box_corners_3d(scenes.centred(boxes), z_origin="center"), expected, atol=1e-12)


def test_bad_arguments():
    with pytest.raises(ValueError, match="out_fmt must be one of 'rotated', "):
        box_convert([], "rotated", "xywh")
    with pytest.raises(ValueError, match="must both be 2D or both be 3D"):
        box_convert([], "rotated", "lidar")
    with pytest.raises(ValueError, match=r"boxes must have shape \(n, 4\), got \(2, 5\)"):
        box_convert(np.ones((2, 5)), "xyxy", "rotated")


@pytest.mark.parametrize(("name", "angle"), [("oc", np.pi / 2), ("le90", -np.pi / 2), ("le135", -np.pi / 4)])
def test_a_float32_angle_on_the_limit_does_not_wrap(name, angle):
    box = np.float32([0, 0, 4, 2, angle])
    np.testing.assert_allclose(box_convert(box, name, name), box, rtol=2e-7)


def test_opencv_rects_as_opencv_gives_them(rng):
    rects = [cv2.minAreaRect(rng.uniform(0, 99, (9, 2)).astype(np.float32)) for _ in range(3)]
    expected = box_convert([[*centre, *size, angle] for centre, size, angle in rects], "opencv", "rotated")
    np.testing.assert_array_equal(box_convert(rects, "opencv", "rotated"), expected)
    for form in (pd.Series(rects), pd.DataFrame(rects), [tuple(map(np.array, rect)) for rect in rects]):
        np.testing.assert_array_equal(box_convert(form, "opencv", "rotated"), expected)
    np.testing.assert_array_equal(box_convert(rects[1], "opencv", "rotated"), expected[1])
    np.testing.assert_array_equal(box_convert([rects, rects], "opencv", "rotated"), [expected] * 2)
    np.testing.assert_array_equal(box_convert([cv2.RotatedRect(*rects[0])], "opencv", "rotated"), expected[:1])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["le90", "le135"])
def test_a_square_from_corners_keeps_its_angle(rng, name, dtype):
    squares = rng.uniform([0, 0, 5, 5, -0.7], [2000, 2000, 50, 50, 1.5], (2000, 5))[:, [0, 1, 2, 2, 4]]
    squares[0] = [100, 100, 10, 10, 0.1]
    back = box_convert(scenes.corners(squares).astype(dtype), "quadri", name)
    np.testing.assert_allclose(back, squares, rtol=0, atol=1e-3 if dtype is np.float32 else 1e-11)
    assert box_convert(np.array([0.1, 0.7, 0.4, 1.0], dtype), "xyxy", name)[4] == 0
