"""Points in cuboids, rotated boxes, upright ones and quadrilaterals, and float16 points."""

import itertools

import numpy as np
import pytest
import shapely
from scipy.spatial.transform import Rotation

import fastgeom
from fastgeom import box_convert, points_in_boxes_all, points_in_boxes_count
from helpers import cuboid_oracles, oracles, scenes
from helpers.comparing import assert_identical, peak_memory

pytestmark = pytest.mark.usefixtures("isa")


def expected_mask(points, boxes):
    if boxes.shape[1] == 10:
        return cuboid_oracles.inside(points, boxes)
    shapes = oracles.polygons(boxes)
    parts = [[part for part in shapely.get_parts(shape) if part.area] for shape in shapes]  # less any spike
    return shapely.contains_xy([shapely.union_all(one) for one in parts], points[:, :1], points[:, 1:2])


@pytest.mark.parametrize("kind", ["rotated", "xyxy", "quadri", "cuboid"])
@pytest.mark.parametrize("layout", ["plain", "map", "long"])
def test_every_form_agrees_with_the_oracle(rng, kind, layout):
    boxes, points = scenes.detections(rng, kind, 120, span=150), rng.uniform([0, 0, -20], [150, 150, 30], (9001, 3))
    if layout == "long":
        boxes = scenes.RANDOM["cuboid" if kind == "cuboid" else "rotated"](rng, 120)
        boxes[:, 2:4] *= [1, 5] if kind == "cuboid" else [5, 0.05]
        boxes[:, 4:6] *= 0.2 if kind == "cuboid" else 1
        boxes = {"quadri": scenes.corners, "xyxy": scenes.ends}.get(kind, np.asarray)(boxes)
    if layout == "map":
        boxes[:, : 8 if kind in ("quadri", "xyxy") else 2] += 1e7
        points[:, :2] += 1e7
    mask, options = expected_mask(points, boxes), {"kind": kind, "threads": 3}
    assert mask.any()
    points = np.vstack([points, list(itertools.product([np.nan, np.inf, -np.inf, 1e308], [70, np.inf], [0]))])
    mask = np.pad(mask, [(0, 8), (0, 0)])
    assert_identical(points_in_boxes_all(points, boxes, **options), mask)
    first = fastgeom.points_in_boxes_part(points if kind == "cuboid" else points[:, :2], boxes, **options)
    np.testing.assert_array_equal(first, np.where(mask.any(axis=1), mask.argmax(axis=1), -1))
    np.testing.assert_array_equal(points_in_boxes_count([points] * 2, [boxes] * 2, **options), [mask.sum(axis=0)] * 2)
    np.testing.assert_array_equal(fastgeom.points_in_boxes_indices(points, boxes, **options)[1], np.nonzero(mask.T)[1])


def test_outlines_are_outside(rng):
    """Corners on a small lattice repeat, line up, cross and dent in every way."""
    quads, points = rng.integers(0, 4, (1500, 8)).astype(float), np.indices((13, 13)).reshape(2, -1).T / 4
    assert_identical(points_in_boxes_all(points, quads, kind="quadri"), expected_mask(points, quads))
    assert points_in_boxes_count(points, [[1, 1, 2, 1, 0]], kind="rotated") == 7 * 3


def test_a_point_within_rounding_of_an_edge_is_decided_exactly(rng):
    quads = scenes.quadri(rng, 30)
    starts, ends = quads[:, None, :2], quads[:, None, 2:4]
    points = (starts + rng.random((30, 40, 1)) * (ends - starts)).reshape(-1, 2)
    assert_identical(points_in_boxes_all(points, quads, kind="quadri"), expected_mask(points, quads))


def test_reported_points(shared):
    for case in shared("point_sets.json")["points_in_polygons"]:
        result = points_in_boxes_all(case["points"], case["polygons"], kind="quadri")
        assert_identical(result, np.equal(case["position"], 1))


@pytest.mark.parametrize("margin", [0, (0.1, -0.1, 0.2)])
def test_a_cuboid_with_no_tilt_is_an_upright_box(rng, margin):
    boxes = np.column_stack([rng.integers(0, 9, (200, 3)) / 10, rng.integers(0, 6, (200, 3)) / 5, np.zeros(200)])
    boxes[100:, 6], boxes[100:, :2] = rng.uniform(-4, 4, 100), rng.random((100, 2))
    cuboids = np.column_stack(
        [boxes[:, :6], 3 * np.cos(boxes[:, 6] / 2), np.zeros((200, 2)), 3 * np.sin(boxes[:, 6] / 2)]
    )
    points = np.indices((12, 12, 12)).reshape(3, -1).T / 10
    expected = points_in_boxes_all(points, boxes, z_origin="center", margin=margin)
    assert_identical(points_in_boxes_all(points, cuboids, kind="cuboid", margin=margin), expected)


def test_margins_and_records(rng):
    cuboids, points = scenes.cuboids(rng, 30), rng.uniform(0, [100, 100, 20], (3000, 3))
    expected = cuboid_oracles.inside(points, cuboids, [3, -4, 1])
    assert_identical(points_in_boxes_all(points, cuboids, kind="cuboid", margin=[3, -4, 1]), expected)
    flat, records = scenes.rotated(rng, 30), np.rec.fromarrays(points.T[1::-1], names="y,x")
    expected = expected_mask(points, flat + np.array([0, 0, 6, -8, 0]))
    assert_identical(points_in_boxes_all(records, flat, kind="rotated", margin=[3, -4]), expected)
    with pytest.raises(ValueError, match="for a margin, got 'quadri'"):
        points_in_boxes_all(points, [], kind="quadri", margin=1)
    with pytest.raises(ValueError, match="for 2D points, pass kind='rotated', 'xyxy', 'quadri' or 'polygon'"):
        points_in_boxes_all(points[:, :2], [])


def test_a_rigid_motion_keeps_the_published_counts(shared):
    data, turn, shift = shared("argoverse2_sweep.npz"), Rotation.from_rotvec([0.3, -0.8, 2]), [5000, -3000, 70]
    boxes = scenes.rigidly_moved(box_convert(data["boxes"], "lidar", "cuboid"), turn, shift)
    counts = points_in_boxes_count(turn.apply(data["points"][:, :3].astype(float)) + shift, boxes, kind="cuboid")
    np.testing.assert_array_equal(counts, data["num_points_published"])


@pytest.mark.parametrize("kind", scenes.RANDOM)
def test_float16_points_in_any_layout(rng, kind):
    boxes, wide = scenes.RANDOM[kind](rng, 20), rng.uniform(0, [100, 100, 5, *[1] * 9], (1301, 12)).astype(np.float16)
    wide[5, 0], wide[6, 1] = np.nan, np.inf
    packed = np.zeros(1301, [("flag", "u1"), ("xyz", "f2", 3)])
    packed["xyz"] = wide[:, :3]
    layouts = [wide, wide[:1], wide[::-1], np.asfortranarray(wide), wide.astype(">f2"), packed["xyz"]]
    layouts += [np.broadcast_to(wide[0], (9, 12)), *(wide[:, :columns].copy() for columns in (3, 4, 8))]
    for points in layouts:
        expected = points_in_boxes_all(points.astype(np.float32), boxes, kind=kind)
        assert_identical(points_in_boxes_all(points, boxes, kind=kind), expected)
    many = np.tile(wide, (100, 1))
    assert peak_memory(points_in_boxes_count, many, boxes, kind=kind) < len(many)
