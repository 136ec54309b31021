"""points_in_boxes_*, against SciPy, shapely and the data sets' own counts."""

import math

import numpy as np
import pandas as pd
import pytest
import shapely
from scipy.spatial import Delaunay

import fastgeom
from helpers import oracles, scenes
from helpers.comparing import assert_identical, peak_memory
from helpers.scenes import awkward_layouts, cloud

pytestmark = pytest.mark.usefixtures("isa")

CUBE = [0, 0, 0, 2, 2, 2, 0]


def check(points, boxes, expected, **options):
    """Check all four functions against one mask."""
    expected = np.asarray(expected, bool)
    assert_identical(fastgeom.points_in_boxes_all(points, boxes, **options), expected)
    first = np.where(expected, np.arange(expected.shape[-1]), 2**30).min(axis=-1, initial=2**30)
    first = np.where(expected.any(axis=-1), first, -1).astype(np.int32)
    assert_identical(fastgeom.points_in_boxes_part(points, boxes, **options), first)
    counts = expected.sum(axis=-2, dtype=np.int64)
    assert_identical(fastgeom.points_in_boxes_count(points, boxes, **options), counts)
    offsets, indices = fastgeom.points_in_boxes_indices(points, boxes, **options)
    assert_identical(offsets, np.r_[0, np.cumsum(counts)].astype(np.int64))
    assert_identical(indices, np.nonzero(expected.swapaxes(-1, -2))[-1].astype(np.int64))


@pytest.mark.parametrize(
    ("name", "key"), [("argoverse2_sweep.npz", "num_points_published"), ("kitti_000008.npz", "num_points_mmdet3d")]
)
def test_published_counts(shared, name, key):
    data = shared(name)
    np.testing.assert_array_equal(fastgeom.points_in_boxes_count(data["points"], data["boxes"]), data[key])
    check(
        data["points"], data["boxes"], oracles.scipy_inside(data["points"].astype(float), data["boxes"].astype(float))
    )


def test_calls_from_mmcv(shared):
    calls = [call for call in shared("mmcv_calls.json") if call["op"].startswith("points_in_boxes")]
    assert calls
    for call in calls:
        function = fastgeom.points_in_boxes_part if call["op"].endswith("part") else fastgeom.points_in_boxes_all
        arguments = {name: np.array(value, call["dtype"]) for name, value in call["args"].items()}
        np.testing.assert_array_equal(function(**arguments), call["expected"])


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize(("count", "sizes"), [(1, (30, 60)), (40, (2, 10)), (150, (5, 60))])
def test_agrees_with_scipy(rng, threads, count, sizes):
    points, boxes = cloud(rng, 12_001), scenes.boxes_3d(rng, count, sizes=sizes)
    expected = oracles.scipy_inside(points, boxes)
    assert expected.any()
    check(points, boxes, expected, threads=threads)


def test_agrees_with_delaunay_and_shapely(rng):
    points, boxes = cloud(rng, 2000), scenes.boxes_3d(rng, 10)
    mask, outlines = fastgeom.points_in_boxes_all(points, boxes), scenes.corners(scenes.footprints(boxes))
    for box, outline, polygon, column in zip(boxes, outlines, oracles.polygons(boxes), mask.T, strict=True):
        corners = [(x, y, z) for x, y in outline.reshape(4, 2) for z in (box[2], box[2] + box[5])]
        np.testing.assert_array_equal(column, Delaunay(corners).find_simplex(points) >= 0)
        is_level = (points[:, 2] >= box[2]) & (points[:, 2] <= box[2] + box[5])
        np.testing.assert_array_equal(column, shapely.contains_xy(polygon, *points[:, :2].T) & is_level)


def test_awkward_layouts(rng):
    for points, boxes in awkward_layouts(rng):
        expected = oracles.scipy_inside(points, boxes)
        assert expected.any()
        check(points, boxes, expected)


def test_stacked_boxes(rng):
    for boxes in scenes.stacked_boxes(rng, 900):
        near = boxes[rng.integers(len(boxes), size=5000)]
        points = near[:, :3] + rng.uniform([-2, -2, -1], [2, 2, 4], (5000, 3))
        check(points, boxes, oracles.scipy_inside(points, boxes))


def test_a_tall_column_is_not_quadratic():
    """With no z in the grid, each of these is 1e11 tests and takes minutes."""
    column = scenes.column(200_000)
    field = np.pad(np.indices((700, 700)).reshape(2, -1).T * 3.0 + 9, [(0, 0), (0, 5)]) + CUBE
    for boxes in (column, np.vstack([column, field])):
        counts = fastgeom.points_in_boxes_count(np.repeat(boxes[:, :3] + [0, 0, 1], 3, axis=0), boxes)
        assert counts.tolist() == [3] * len(boxes)


@pytest.mark.parametrize("offset", [0, 1e7, 1e13])
def test_the_grid_misses_no_point_of_a_long_turned_box(rng, offset):
    """The points lie within rounding of the faces. The answer is the documented test, with its very rounding."""
    for yaw in (np.pi / 4, -0.3, 1.5, 1e-3, np.pi / 2, rng.uniform(-3, 3, 60)):
        places = (np.arange(60) * 1j + rng.uniform(-9, 9, 60)) * np.exp(1j * yaw) + offset * (1 + 1j)
        boxes = np.column_stack([places.real, places.imag, np.tile([0, 200, 0.8, 2], (60, 1)), np.full(60, yaw)])
        box = rng.integers(60, size=30_000)
        local = rng.uniform(-100, 100, 30_000).clip(-90, 90) / 0.9 + 1j * rng.choice([-0.4, 0.4, 0.1], 30_000)
        near = places[box] + local * np.exp(1j * boxes[box, 6])
        points = np.column_stack([near.real, near.imag, np.ones(30_000)])
        cos, sin = (np.array([function(angle) for angle in boxes[:, 6]]) for function in (math.cos, math.sin))
        x, y = points[:, :1] - boxes[:, 0], points[:, 1:2] - boxes[:, 1]
        expected = (abs(x * cos + y * sin) < 100) & (abs(y * cos - x * sin) < 0.4)
        assert expected.sum() > 5000
        assert_identical(fastgeom.points_in_boxes_all(points, boxes), expected)


def test_records_and_masked_points(rng):
    points, boxes = cloud(rng, 900).astype(np.float32), scenes.boxes_3d(rng, 20)
    expected = oracles.scipy_inside(points.astype(float), boxes)
    for fields in ([("ring", "u1"), ("x", "f4"), ("y", "f4"), ("z", "f4")], [("Z", ">f8"), ("X", "f4"), ("Y", "f8")]):
        records = np.zeros(900, fields)
        for name in set(records.dtype.names) - {"ring"}:
            records[name] = points[:, "xyz".index(name.lower())]
        check(records, boxes, expected)
        check(records.reshape(1, 900), boxes[None], expected[None])
        is_masked = rng.random(900) < 0.5
        check(np.ma.masked_array(records, is_masked), boxes, expected & ~is_masked[:, None])
    mask = rng.random((900, 4)) < 0.2  # a masked intensity hides no point
    scan = np.ma.masked_array(np.pad(points, [(0, 0), (0, 1)]), mask)
    check(scan, boxes, expected & ~mask[:, :3].any(axis=1, keepdims=True))


@pytest.mark.parametrize("shape", [(4, 30_000), (3, 400), (3, 30), (18, 900), (2, 5, 100)])
def test_points_that_look_transposed_are_refused(shape):
    points, queries = np.zeros(shape), np.zeros((*shape[:-2], 1, 3))
    for call in (
        lambda: fastgeom.points_in_boxes_count(points, np.broadcast_to(CUBE, (*shape[:-2], 1, 7))),
        lambda: fastgeom.farthest_points(points, 1),
        lambda: fastgeom.nearest_points(queries, points, 1),
        lambda: fastgeom.points_in_balls(points, queries, 1),
        lambda: fastgeom.voxelize(points, 1),
    ):
        with pytest.raises(ValueError, match=r"a row for each point.* pass \w+.(T|swapaxes\(1, 2\)) if each column"):
            call()


@pytest.mark.parametrize("shape", [(3, 18), (2, 400), (8, 64), (40, 1024)])
def test_a_few_points_may_have_many_features(shape):
    assert fastgeom.points_in_boxes_count(np.zeros(shape), [CUBE]).tolist() == [shape[0]]


def test_two_towns_under_many_giants():
    """With one grid for both towns, this is 2e10 tests and takes minutes."""
    centres = np.indices((300, 300)).reshape(2, -1).T * 3.0
    centres[45_000:] += 1e6
    boxes = np.pad(centres, [(0, 0), (0, 5)]) + CUBE
    giants = np.tile([0, 0, 0, 1e7, 1e7, 2, 0], (20, 1))
    counts = fastgeom.points_in_boxes_count(np.repeat(boxes[:, :3], 5, axis=0), np.vstack([boxes, giants]))
    assert counts.tolist() == [5] * 90_000 + [450_000] * 20


def test_more_than_65536_boxes(rng):
    centres = np.indices((270, 270)).reshape(2, -1).T * 3.0
    boxes = np.column_stack([centres, np.tile([0, 2, 2, 2], (len(centres), 1)), rng.uniform(-3, 3, len(centres))])
    order = rng.permutation(len(boxes))
    points = boxes[order, :3] + [0.3, 0.3, 1]
    np.testing.assert_array_equal(fastgeom.points_in_boxes_part(points, boxes), order)
    np.testing.assert_array_equal(fastgeom.points_in_boxes_indices(points, boxes)[1], np.argsort(order))
    check(points[:20], boxes, order[:20, None] == np.arange(len(boxes)))


def test_a_pile_deep_enough_to_pause_the_tasks():
    points, boxes = np.tile([0.0, 0, 1], (9000, 1)), np.tile(CUBE, (3000, 1))
    assert fastgeom.points_in_boxes_count(points, boxes).tolist() == [9000] * 3000
    assert np.all(fastgeom.points_in_boxes_indices(points, boxes)[1].reshape(3000, 9000) == np.arange(9000))


def test_side_faces_are_outside_and_top_and_bottom_inside():
    faces = np.array([[1, 0, 1], [-1, 0, 1], [0, 1, 1], [0, -1, 1], [0, 0, 0], [0, 0, 2]], float)
    check(faces, [CUBE], [[0], [0], [0], [0], [1], [1]])
    check(faces - [0, 0, 1], [CUBE], [[0], [0], [0], [0], [1], [1]], z_origin="center")
    check(np.nextafter(faces, [0, 0, 1]), [CUBE], np.ones((6, 1)))
    check([[0, 0, -1e-300], [0, 0, np.nextafter(2, 3)]], [CUBE], [[0], [0]])


@pytest.mark.parametrize("margin", [0.7, (0.01, 0.01, 0), (3, -1, 0.5)])
def test_margin(rng, margin):
    points, boxes = cloud(rng, 4000), scenes.boxes_3d(rng, 30, sizes=(1, 20))
    expected = oracles.scipy_inside(points, boxes, np.broadcast_to(margin, 3))
    check(points, boxes, expected, margin=margin)
    check(points, scenes.centred(boxes), expected, margin=margin, z_origin="center")


def test_empty_boxes_hold_nothing_but_a_flat_one_holds_its_plane():
    boxes = [[0, 0, 0, *size, 0] for size in [(0, 2, 2), (2, -2, 2), (2, 2, -0.1), (0, 0, 0), (2, 2, 0)]]
    check([[0, 0, 0], [0, 0, 0.5]], boxes, [[0, 0, 0, 0, 1], [0, 0, 0, 0, 0]])
    check([[0, 0, 0], [0, 0, 0.5]], boxes, [[0, 0, 0, 0, 1], [0, 0, 0, 0, 1]], margin=5)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_non_finite_points_are_in_no_box(dtype):
    points = np.concatenate([np.where(np.eye(3), bad, 1) for bad in (np.nan, np.inf, -np.inf)]).astype(dtype)
    check(points, [[0, 0, -1e99, 1e100, 1e100, 1e100, 0], CUBE], np.zeros((9, 2)))


@pytest.mark.parametrize(("frames", "count"), [(3, 9000), (200, 60)])
def test_padded_batches(rng, frames, count):
    points, boxes = cloud(rng, frames * count).reshape(frames, -1, 3), scenes.boxes_3d(rng, frames * 6)
    boxes = (boxes * (rng.random((len(boxes), 1)) < 0.7)).reshape(frames, 6, 7)
    points[:, -9:] = 0
    check(points, boxes, list(map(oracles.scipy_inside, points, boxes)), threads=3)


def test_no_points_or_no_boxes():
    check([], [CUBE], np.zeros((0, 1)))
    check([], [], np.zeros((0, 0)))
    check(np.ones((9000, 4)), [], np.zeros((9000, 0)))
    check(np.ones((2, 5, 3)), [], np.zeros((2, 5, 0)))
    check([], np.ones((2, 3, 7)), np.zeros((2, 0, 3)))
    check(np.ones((0, 5, 3)), np.ones((0, 3, 7)), np.zeros((0, 5, 3)))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_points_in_any_layout_are_read_in_place(rng, dtype):
    points, boxes = cloud(rng, 100_001).astype(dtype), scenes.boxes_3d(rng, 9)
    expected = oracles.scipy_inside(points.astype(float), boxes).sum(axis=0)
    scan = np.pad(points, [(0, 0), (0, 2)], constant_values=np.nan)
    packed = np.zeros(len(points), [("ring", "u1"), ("xyz", dtype, 3)])
    packed["xyz"] = points
    for form in (scan, scan[:, :3], points[::-1], np.asfortranarray(points), packed["xyz"]):
        np.testing.assert_array_equal(fastgeom.points_in_boxes_count(form, boxes), expected)
        assert peak_memory(fastgeom.points_in_boxes_count, form, boxes, threads=2) < points.nbytes / 10


@pytest.mark.parametrize("dtype", ["f2", ">f4", "i2", "O"])
def test_other_points_are_converted(rng, dtype):
    points, boxes = np.round(cloud(rng, 500)), scenes.boxes_3d(rng, 9)
    check(points.astype(dtype), boxes.tolist(), oracles.scipy_inside(points, boxes))


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int32, np.float32, np.int64])
def test_out_and_dtype(rng, dtype):
    points, boxes = cloud(rng, 700), scenes.boxes_3d(rng, 9)
    mask, first = np.ones((700, 9), dtype), np.full(700, 99, np.int32)
    assert fastgeom.points_in_boxes_all(points, boxes, dtype=dtype, out=mask) is mask
    np.testing.assert_array_equal(mask, oracles.scipy_inside(points, boxes))
    assert fastgeom.points_in_boxes_part(points, boxes, out=first) is first
    np.testing.assert_array_equal(first, fastgeom.points_in_boxes_part(points, boxes))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"points": np.ones((4, 2))}, ValueError, r"points must have shape \(p, 3 or more\).*got \(4, 2\)"),
        ({"points": np.ones((4, 3), complex)}, TypeError, "points must hold real numbers"),
        ({"points": np.ones((2, 4, 3))}, ValueError, r"boxes must have shape \(2, t, 7\).*got \(1, 7\)"),
        ({"points": np.zeros(4, [("X", "i4"), ("Y", "i4"), ("Z", "i4")])}, ValueError, "LAS's raw integers"),
        ({"points": np.zeros(4, "f4,f4,f4")}, ValueError, "must have the columns x, y, z, got"),
        ({"points": pd.Series([[1, 2, 3]] * 4)}, TypeError, r"pass np.stack\(points\)"),
        ({"boxes": np.ones((1, 10))}, ValueError, "a velocity and a score, but a quaternion needs the kind 'cuboid'"),
        ({"boxes": CUBE}, ValueError, r"boxes must have shape \(t, 7\)"),
        ({"boxes": np.ones((1, 9))}, ValueError, r"pass boxes\[:, :7\] if the last two columns are a velocity"),
        ({"boxes": [CUBE, [np.nan] * 7]}, ValueError, "boxes must be finite.*row 1"),
        ({"margin": (1, 2)}, ValueError, "margin must be one finite number or three"),
        ({"margin": np.nan}, ValueError, "margin must be one finite number or three"),
        ({"z_origin": "top"}, ValueError, "z_origin must be one of 'bottom', 'center', got 'top'"),
        ({"dtype": object}, TypeError, "dtype must be bool"),
        ({"out": np.zeros((4, 1), np.int32)}, TypeError, "out must have dtype bool, got int32"),
        ({"threads": -1}, ValueError, "threads must be at least 1"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        fastgeom.points_in_boxes_all(**{"points": np.ones((4, 3)), "boxes": [CUBE], **arguments})


@pytest.mark.slow
def test_a_mask_of_more_than_2_to_the_31_elements():
    boxes = np.array([CUBE] * 2200) + np.arange(2200)[:, None] * [3, 0, 0, 0, 0, 0, 0]
    mask = fastgeom.points_in_boxes_all(np.broadcast_to([3.0 * 2199, 0, 1], (1_000_000, 3)), boxes)
    assert mask[:, -1].all()
    assert np.count_nonzero(mask) == 1_000_000
