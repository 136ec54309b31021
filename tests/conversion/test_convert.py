"""box_convert and box_corners_3d, against OpenCV, shapely, SciPy and round trips."""

import itertools
import re
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
import shapely
from scipy.spatial.transform import Rotation

from fastgeom import box_area, box_convert, box_corners_3d, box_iou_cuboid, box_iou_quadri, box_iou_rotated
from fastgeom._conversion.formats import FORMATS
from helpers import cuboid_oracles, oracles, scenes

RECTANGLES = ["rotated", "quadri", "le90", "le135", "oc", "oc_negative", "opencv", "detectron2", "torchvision_xywhr"]
BOXES_3D = ["lidar", "lidar_center", "nuscenes", "kitti_camera", "camera"]
CUBOIDS = ["cuboid", "cuboid_xyzw", "euler_zxy", "corners"]


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("opencv", [1, 2, 3, 4, 30]),
        ("detectron2", [1, 2, 3, 4, -30]),
        ("le90", [1, 2, 4, 3, -np.pi / 3]),
        ("le135", [1, 2, 4, 3, 2 * np.pi / 3]),
        ("oc", [1, 2, 3, 4, np.pi / 6]),
        ("oc_negative", [1, 2, 4, 3, -np.pi / 3]),
        ("torchvision_xywhr", [2 - 0.75 * 3**0.5, 1.25 - 3**0.5, 3, 4, -30]),
        ("camera", [-2, -3, 1, 4, 6, 5, -0.5 - np.pi / 2]),
        ("cuboid", [1, 2, 6, 4, 5, 6, np.cos(0.25), 0, 0, np.sin(0.25)]),
        ("euler_zxy", [1, 2, 6, 4, 5, 6, 0.5, 0, 0]),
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
    results = {name: box_convert(boxes, "rotated", name) for name in ("le90", "le135", "oc", "oc_negative")}
    for result in results.values():
        assert result.dtype == dtype
        np.testing.assert_allclose(box_iou_rotated(boxes, result, aligned=True), 1, atol=1e-6)
    le90, le135, oc, negative = (result.astype(float).T for result in results.values())
    assert np.all((le90[2] >= le90[3]) & (le90[4] >= -np.pi / 2) & (le90[4] < np.pi / 2))
    assert np.all((le135[2] >= le135[3]) & (le135[4] >= -np.pi / 4) & (le135[4] < 3 * np.pi / 4))
    assert np.all((oc[4] > 0) & (oc[4] <= np.pi / 2))
    assert np.all((negative[4] >= -np.pi / 2) & (negative[4] < 0))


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
        box_convert([], "rotated", "yolo")
    with pytest.raises(ValueError, match="in_fmt 'xywhr' is ambiguous"):
        box_convert([], "xywhr", "rotated")
    with pytest.raises(ValueError, match="in_fmt 'polygon' is no format; min_area_rect"):
        box_convert([], "polygon", "rotated")
    with pytest.raises(ValueError, match="a 2D format cannot be converted to 3D"):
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


def test_upright_2d_formats():
    rows = {"xyxy": [1, 2, 5, 4], "xywh": [1, 2, 4, 2], "cxcywh": [3, 3, 4, 2], "rotated": [3, 3, 4, 2, 0]}
    for (source, row), (target, expected) in itertools.product(rows.items(), repeat=2):
        assert box_convert(row, source, target).tolist() == expected
    assert box_convert([3, 3, 4, 2, np.pi / 2], "rotated", "xywh") == pytest.approx([2, 1, 2, 4])
    assert box_area(box_convert([1, 2, -4, -2], "xywh", "quadri"), kind="quadri") == 0


def test_oc_negative_is_what_opencv_gives(rng):
    boxes = scenes.rotated(rng, 50)
    theirs = [cv2.minAreaRect(quad.reshape(4, 2)) for quad in scenes.corners(boxes).astype(np.float32)]
    name = "oc_negative" if theirs[0][2] < 0 else "oc"  # OpenCV 4.5.1 to 4.12 has the other range
    np.testing.assert_allclose(box_convert(boxes, "rotated", name), box_convert(theirs, "opencv", "rotated"), atol=1e-3)


def test_cuboid_formats_agree_with_scipy(rng):
    angles = np.vstack([rng.uniform(-3, 3, (50, 3)) * [1, 0.5, 1], [[1, np.pi / 2, 0.3], [1, -np.pi / 2, 0.3]]])
    euler, turns = np.column_stack([scenes.cuboids(rng, 52)[:, :6], angles]), Rotation.from_euler("ZXY", angles)
    signs = np.array([(x, y, z) for z in (-1, 1) for x, y in [(-1, -1), (1, -1), (1, 1), (-1, 1)]])
    corners = euler[:, None, :3] + (signs * euler[:, None, 3:6] / 2) @ turns.inv().as_matrix()
    given = {
        "euler_zxy": euler,
        "cuboid_xyzw": np.column_stack([euler[:, :6], -1e-200 * turns.as_quat()]),
        "corners": corners,
    }
    for (source, rows), target in itertools.product(given.items(), CUBOIDS):
        np.testing.assert_allclose(
            box_convert(box_convert(rows, source, target), target, "corners"), corners, atol=1e-12
        )
    np.testing.assert_allclose(box_convert(corners, "corners", "euler_zxy")[:50], euler[:50], atol=1e-12)
    np.testing.assert_allclose(
        box_corners_3d(box_convert(euler, "euler_zxy", "cuboid"), kind="cuboid"), corners, atol=1e-12
    )


def test_a_car_is_the_same_in_every_order_of_its_corners():
    car = np.array([3, -2, 0.5, 4, 2, 1.5, 0.7])
    signs = np.array([(x, y, z) for z in (-1, 1) for x, y in [(-1, -1), (1, -1), (1, 1), (-1, 1)]])

    def from_order(order):
        corners = Rotation.from_euler("z", car[6]).apply(order * car[3:6] / 2) + car[:3] + [0, 0, 0.75]
        return box_convert(corners, "corners", "3d"), box_convert(corners, "corners", "rotated")

    for axes, flips in itertools.product(itertools.permutations(range(3)), itertools.product([-1, 1], repeat=3)):
        box, footprint = from_order(signs[:, axes] * flips)
        np.testing.assert_allclose([box[5], oracles.shapely_overlap(box[None], car[None]).item()], [1.5, 1])
        np.testing.assert_allclose(footprint, box[[0, 1, 3, 4, 6]])
    nuscenes = np.transpose([[1, 1, 1, 1, -1, -1, -1, -1], [1, -1, -1, 1] * 2, [1, 1, -1, -1] * 2])
    mmdet3d = np.transpose([[-1] * 4 + [1] * 4, [-1, -1, 1, 1] * 2, [-1, 1, 1, -1] * 2])
    for order in (nuscenes, mmdet3d):
        np.testing.assert_allclose(from_order(order)[0], car)


def test_a_cuboid_becomes_the_box_round_its_shadow(rng):
    assert box_convert([0, 0, 0, 4, 1, 3, 1, 1, 0, 0], "cuboid", "xyxy") == pytest.approx([-2, -1.5, 2, 1.5])
    assert box_convert([0, 0, 0, 4, 1, 3, 1, 1, 0, 0], "cuboid", "3d") == pytest.approx([0, 0, -0.5, 4, 3, 1, 0])
    turns, centres, sizes = Rotation.from_quat(rng.normal(size=(40, 4))), *rng.uniform(1, 4, (2, 40, 3))
    steps = itertools.product([-0.5, 0.5], repeat=3)
    shadow = np.array([turns.apply(sizes * step)[:, :2] for step in steps])
    cuboids = np.column_stack([centres, sizes, turns.as_quat()])
    np.testing.assert_allclose(box_convert(cuboids, "cuboid_xyzw", "cxcywh")[:, 2:], np.ptp(shadow, axis=0))
    rotated = box_convert(cuboids, "cuboid_xyzw", "rotated")
    local = (shadow @ [1, 1j]) * np.exp(-1j * rotated[:, 4])
    np.testing.assert_allclose(
        rotated[:, :4], np.c_[centres[:, :2], np.ptp(local.real, axis=0), np.ptp(local.imag, axis=0)]
    )


def test_a_cuboid_loses_its_tilt_and_a_box_its_height(rng):
    upright = scenes.boxes_3d(rng, 50) * [1, 1, 1, 1, 1, 1, 0.4]
    tilts = Rotation.from_euler("ZYX", np.column_stack([upright[:, 6], rng.uniform(-0.6, 0.6, (50, 2))]))
    tilted = np.column_stack([scenes.centred(upright)[:, :6], tilts.as_quat()])
    np.testing.assert_allclose(box_convert(tilted, "cuboid_xyzw", "lidar"), upright, atol=1e-12)
    for name in BOXES_3D + CUBOIDS:
        rows = box_convert(upright, "lidar", name)
        np.testing.assert_allclose(box_convert(rows, name, "lidar"), upright, atol=1e-12)
        np.testing.assert_allclose(
            box_convert(rows, name, "quadri"), scenes.corners(scenes.footprints(upright)), atol=1e-12
        )
        assert box_convert([], name, "corners").shape == (0, 8, 3)
        assert box_area(box_convert(box_convert([1] * 6 + [0] * 4, "cuboid", name), name, "cuboid"), kind="cuboid") == 0


def test_the_nearest_cuboid(rng):
    boxes = scenes.cuboids(rng, 200)
    boxes[:, 3:6] *= rng.choice([1, 1e-4, 0], (200, 3), p=[0.6, 0.3, 0.1])
    corners, has_volume = box_convert(boxes, "cuboid", "corners"), cuboid_oracles.volumes(boxes) > 0
    for order in ([0, 1, 2, 3, 4, 5, 6, 7], [3, 2, 1, 0, 7, 6, 5, 4], [1, 5, 6, 2, 0, 4, 7, 3]):
        fitted = box_convert(corners[:, order], "corners", "cuboid")
        np.testing.assert_allclose(np.sort(fitted[:, 3:6]), np.sort(boxes[:, 3:6]), atol=1e-12)
        np.testing.assert_allclose(box_iou_cuboid(fitted, boxes, aligned=True), has_volume, atol=1e-9)

    noisy = box_convert(scenes.cuboids(rng, 50, sizes=(30, 60)), "cuboid", "corners") + rng.uniform(
        -0.2, 0.2, (50, 8, 3)
    )
    fitted = box_convert(noisy, "corners", "cuboid")
    others = fitted + rng.normal(0, 1e-5, (99, 50, 10))
    squares = np.square(box_convert(np.vstack([fitted[None], others]), "cuboid", "corners") - noisy).sum(axis=(2, 3))
    assert not squares.argmin(axis=0).any()
    noisy[7, 3] += 2
    with pytest.raises(ValueError, match=r"in the same order, but row 7 is off by over 1% of its diagonal"):
        box_convert(noisy, "corners", "lidar")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("sizes", [(0.9, 0.02, 2), (0.04, 0.04, 5), (30, 20, 0.01)])
def test_a_thin_box_takes_only_the_orders_that_are_its_symmetries(rng, sizes, dtype):
    corners = box_corners_3d([20, -9, 1, *sizes, *rng.normal(size=4)], kind="cuboid").astype(dtype)
    bits = np.array([0, 1, 3, 2, 4, 5, 7, 6])  # the corners of an edge differ in one
    edges = {pair for pair in itertools.permutations(range(8), 2) if bits[pair[0]] ^ bits[pair[1]] in (1, 2, 4)}
    refused = 0
    for order in [(0, *rest) for rest in itertools.permutations(range(1, 8))][::7]:
        if all((order[i], order[j]) in edges for i, j in edges):
            assert np.allclose(
                np.sort(box_convert(corners[list(order)], "corners", "cuboid")[3:6]), sorted(sizes), 1e-3
            )
        else:
            with pytest.raises(ValueError, match="in the same order, but"):
                box_convert(corners[list(order)], "corners", "cuboid")
            refused += 1
    assert refused > 700


def test_noise_on_a_flat_box_is_not_another_order(rng):
    flat = scenes.cuboids(rng, 20_000) * (np.arange(10) != 5)
    flat[::2, 5] = 10 ** rng.uniform(-7, -2, 10_000)
    corners = box_corners_3d(flat, kind="cuboid")
    for noisy in (corners, corners.astype(np.float32), corners + rng.normal(0, 1e-3, corners.shape)):
        np.testing.assert_allclose(box_convert(noisy, "corners", "cuboid")[:, 3:6], flat[:, 3:6], atol=0.01)


def test_sizes_pass_unrounded_between_the_formats_that_hold_them():
    assert box_convert([1e7, 1e7, 1e-3, 30.3], "cxcywh", "xywh").tolist() == [1e7 - 5e-4, 1e7 - 15.15, 1e-3, 30.3]
    assert box_convert([10.1, 20.2, 30.3, 40.4], "xywh", "xywh").tolist() == [10.1, 20.2, 30.3, 40.4]
    inside_out = box_convert([4, 4, -2, 2], "cxcywh", "xywh")
    assert inside_out.tolist() == box_convert(box_convert([4, 4, -2, 2], "cxcywh", "xyxy"), "xyxy", "xywh").tolist()


def test_open3d_corners(rng):
    boxes = scenes.cuboids(rng, 20)
    signs = np.array(
        [[-1, -1, -1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1], [1, 1, 1], [-1, 1, 1], [1, -1, 1], [1, 1, -1]]
    )
    turns = Rotation.from_quat(boxes[:, [7, 8, 9, 6]]).inv().as_matrix()
    corners = boxes[:, None, :3] + (signs * boxes[:, None, 3:6] / 2) @ turns
    np.testing.assert_allclose(box_convert(boxes, "cuboid", "open3d_corners"), corners, atol=1e-12)
    ours = box_convert(corners, "open3d_corners", "corners")
    np.testing.assert_allclose(ours, corners[:, [0, 1, 7, 2, 3, 6, 4, 5]], atol=1e-12)
    for rows, given, right in [(corners, "corners", "open3d_corners"), (ours, "open3d_corners", "corners")]:
        with pytest.raises(ValueError, match=f"row 0 .*; it matches the format '{right}'"):
            box_convert(rows, given, "cuboid")


def test_the_manual_lists_every_format():
    page = Path(__file__).parents[2] / "docs/formats.rst"
    if not page.exists():
        pytest.skip("the manual is only in a checkout")
    listed = re.findall(r"\* - ``(\w+)``\n +- `*([^`\n]+)", page.read_text(encoding="utf-8"))
    assert listed == [(name, one.fields) for name, one in FORMATS.items()]
