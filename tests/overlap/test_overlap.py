"""The values of box_iou_*, against the oracles and real data."""

import numpy as np
import pytest

import fastgeom
from helpers import oracles, scenes
from helpers.hard_pairs import FAULTS
from helpers.kinds import IOU

pytestmark = pytest.mark.usefixtures("isa")

MODES = ["iou", "iof", "ios", "intersection"]


def check_case(case):
    kind, rows = case["kind"], np.array([case["a"], case["b"]], float)
    _, k = oracles.exact_overlap(*(scenes.footprints(rows) if kind == "3d" else rows))
    options = {"z_origin": "center"} if kind == "3d" else {}
    for a, b in (rows, rows[::-1]):
        result = IOU[kind](a, b, **options)
        assert abs(result - case["iou"]) <= 1e-14 * k, case
        assert result == case["iou"] or not (case["iou"] == 0 or np.array_equal(a, b)), case


@pytest.mark.parametrize("case", FAULTS, ids=lambda case: case["fault"])
def test_faults_reported_against_other_libraries(case):
    check_case(case)


def test_pairs_from_other_test_suites(shared):
    cases = shared("peer_pairs.json")
    assert cases
    for case in cases:
        check_case(case)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kind", IOU)
def test_agrees_with_shapely(rng, kind, mode):
    first, second = scenes.RANDOM[kind](rng, 41), scenes.RANDOM[kind](rng, 53)
    expected = oracles.shapely_overlap(first, second, mode)
    assert 0.03 < np.mean(expected > 0) < 0.9
    np.testing.assert_allclose(IOU[kind](first, second, mode), expected, rtol=0, atol=1e-10)


def test_agrees_with_scipy(rng):
    first, second = scenes.rotated(rng, 40, span=50), scenes.rotated(rng, 40, span=50)
    outlines = [scenes.corners(boxes).reshape(-1, 4, 2) for boxes in (first, second)]
    expected = list(map(oracles.scipy_intersection, *outlines))
    np.testing.assert_allclose(fastgeom.box_iou_rotated(first, second, "intersection", True), expected, atol=1e-8)
    sheared = [points @ [[1, 0.7], [0.1, 1]] for points in outlines]
    expected = list(map(oracles.scipy_intersection, *sheared))
    np.testing.assert_allclose(fastgeom.box_iou_quadri(*sheared, "intersection", True), expected, atol=1e-8)


@pytest.mark.parametrize("name", ["dota", "icdar2015"])
def test_real_labels_against_detections(shared, name):
    labels, detections = shared(f"{name}_gt.npz"), shared(f"{name}_det.npz")
    overlapping = 0
    for image, image_name in enumerate(detections["image_names"]):
        truth = labels["quads"][labels["image_names"][labels["image"]] == image_name].astype(float)
        found = detections["quads"][detections["image"] == image].astype(float)
        expected = oracles.shapely_overlap(truth, found)
        np.testing.assert_allclose(fastgeom.box_iou_quadri(truth, found), expected, rtol=0, atol=1e-11)
        overlapping += np.count_nonzero(expected)
    assert overlapping > 500


def test_anticlockwise_negates_the_angle(rng):
    first, second, flip = scenes.rotated(rng, 20), scenes.rotated(rng, 20), [1, 1, 1, 1, -1]
    expected = fastgeom.box_iou_rotated(first * flip, second * flip)
    np.testing.assert_array_equal(fastgeom.box_iou_rotated(first, second, clockwise=False), expected)


def test_width_runs_along_cosine_and_sine():
    needle = [0, 0, 20, 1, np.pi / 4]
    probes = [[5, 5, 0.1, 0.1, 0], [5, -5, 0.1, 0.1, 0]]
    assert fastgeom.box_iou_rotated(needle, probes, "ios").tolist() == [1, 0]


def test_quadrilaterals_are_not_forced_into_rectangles():
    assert fastgeom.box_iou_quadri([0, 0, 4, 0, 8, 4, 4, 4], [0.5, 2.5, 1.5, 2.5, 1.5, 3.5, 0.5, 3.5]) == 0
    dart = [0, 0, 4, 0, 1, 1, 0, 4]
    assert fastgeom.box_iou_quadri(dart, dart, "intersection") == 4


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("kind", "empty"),
    [
        ("rotated", [0, 0, 0, 0, 0]),
        ("rotated", [5, 5, 0, 9, 1]),
        ("rotated", [5, 5, 9, -9, 1]),
        ("rotated", [5, 5, -9, -9, 1]),
        ("3d", [5, 5, 0, 9, 9, 0, 1]),
        ("3d", [5, 5, 0, 9, 9, -2, 1]),
        ("3d", [5, 5, 0, -9, 9, -2, 1]),
        ("quadri", [0] * 8),
        ("quadri", [1, 1, 5, 5, 2, 2, 9, 9]),
        ("quadri", [1, 1, 5, 2, 3, 9, 5, 2]),
        ("quadri", [2.0**-60, 3 * 2.0**-60, 7, 21, 0.25, 0.75, 3, 9]),
    ],
)
def test_empty_shapes_overlap_nothing(rng, kind, empty, mode):
    others = np.vstack([empty, scenes.RANDOM[kind](rng, 8, span=10)])
    for aligned in (False, True):
        for result in (IOU[kind](empty, others, mode, aligned), IOU[kind](others, empty, mode, aligned)):
            assert result.tobytes() == bytes(result.nbytes)  # not even a negative zero
