"""The overlap of polygons, against rational arithmetic and shapely."""

import json
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import pytest
import shapely

import fastgeom
from helpers import polygon_oracles as oracles

REPORTED = json.loads((Path(__file__).parent / "reported_faults.json").read_text(encoding="utf-8"))


def overlap(first, second, mode="iou"):
    return fastgeom.box_iou([first], [second], kind="polygon", mode=mode)[0, 0]


def check_pair(first, second):
    *areas, shared = oracles.areas(first, second)
    bound = 1e-15 * oracles.length(first) * oracles.length(second)
    for a, b, area in [(first, second, areas[0]), (second, first, areas[1])]:
        assert abs(Fraction(overlap(a, b, "intersection")) - shared) <= bound
        assert abs(Fraction(fastgeom.box_area([a], kind="polygon")[0]) - area) <= 1e-15 * oracles.length(a) ** 2
        assert overlap(a, a) == 1 or area < 1e-15 * oracles.length(a) ** 2
        assert all(0 <= overlap(a, b, mode) <= 1 for mode in ("iou", "iof", "ios"))
        assert shared or overlap(a, b) == 0


@pytest.mark.parametrize("name", oracles.TANGLES)
def test_tangles(isa, name):
    for seed in range(12):
        check_pair(*oracles.tangles(np.random.default_rng(seed))[name])


@pytest.mark.parametrize("case", REPORTED, ids=lambda case: case["id"])
def test_pairs_from_reports_against_other_libraries(isa, case):
    check_pair(case["a"], case["b"])
    assert overlap(case["a"], case["b"]) == pytest.approx(case["iou"], abs=1e-12)


def test_pairs_from_data_sets(shared):
    for case in shared("polygon_pairs.json"):
        assert overlap(case["a"], case["b"]) == pytest.approx(case["iou"], abs=1e-12), case["id"]


def test_the_same_region_gives_exactly_one_and_its_neighbour_exactly_zero(isa, rng):
    for corners in (5, 70, 5000):
        (ring,) = oracles.blobs(rng, 1, corners) + 1e6
        other = np.roll(ring[::-1], 3, 0)
        frame = [1e6 + 99 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]), other]
        assert (overlap([ring], [other]), overlap([ring], frame), overlap([ring], frame[:1], "iof")) == (1, 0, 1)


@pytest.mark.parametrize("corners", [3, 8, 9, 65, 600])
def test_blobs_in_every_form_of_call(isa, rng, corners):
    first, second = oracles.blobs(rng, 12, corners, 150), oracles.blobs(rng, 300, 14, 150)
    shapes = shapely.polygons(first)[:, None], shapely.polygons(second)
    shared = shapely.area(shapely.intersection(*shapes))
    matrix = fastgeom.box_iou(first, second, kind="polygon", threads=1)
    np.testing.assert_allclose(
        matrix, shared / (shapely.area(shapes[0]) + shapely.area(shapes[1]) - shared), atol=1e-13
    )
    np.testing.assert_array_equal(fastgeom.box_iou(first, second, kind="polygon", threads=3), matrix)
    np.testing.assert_array_equal(fastgeom.box_iou(first, second[:12], kind="polygon", aligned=True), matrix.diagonal())
    row, col, value = fastgeom.overlapping_pairs(first, second, kind="polygon", threads=2)
    np.testing.assert_equal((row, col, value), (*matrix.nonzero(), matrix[matrix > 0]))


def test_staircase_contours_against_their_pixels(rng):
    """They have spikes a pixel wide, and parts and holes that touch."""
    masks = cv2.blur(rng.random((120, 120, 2)), (5, 5)).transpose(2, 0, 1) > 0.5
    polygons = [cv2.findContours(np.uint8(mask), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0] for mask in masks]
    # An edge is a side or a diagonal of a unit square, so one sample in each quarter of each square tells all.
    samples = (
        np.indices((120, 120)).reshape(2, -1).T[:, None] + [[0.5, 0.2], [0.5, 0.8], [0.2, 0.5], [0.8, 0.5]]
    ).reshape(-1, 2)
    inside = np.zeros((2, len(samples)), bool)
    for row, rings in zip(inside, polygons, strict=True):
        for ring in (ring[:, 0] for ring in rings if len(ring) > 2):
            near = np.flatnonzero(((ring.min(0) < samples) & (samples < ring.max(0))).all(1))
            row[near] ^= np.array(
                [cv2.pointPolygonTest(ring, point, False) > 0 for point in samples[near].tolist()], bool
            )
    assert overlap(*polygons, "intersection") == pytest.approx(inside.all(0).sum() / 4, abs=1e-9)
    np.testing.assert_array_equal(fastgeom.points_in_boxes_all(samples, polygons, kind="polygon"), inside.T)


def test_too_many_crossings_are_refused(rng):
    assert 0.2 < fastgeom.box_area(rng.random((1, 2000, 2)), kind="polygon")[0] < 0.6
    scattered = rng.random((100_000, 2))
    along_axes = np.column_stack([scattered[:, 0].repeat(2), np.roll(scattered[:, 1].repeat(2), 1)])
    for tangle in (scattered, along_axes):
        with pytest.raises(ValueError, match="polygon 1 of boxes crosses itself over 1,000,000 times"):
            fastgeom.box_area([[0, 0, 1, 0, 0, 1], tangle], kind="polygon")


@pytest.mark.parametrize("name", ["lattice", "turned lattice", "holes that touch", "map coordinates", "almost in line"])
def test_points_on_and_beside_outlines(isa, name):
    for seed in range(4):
        polygons = oracles.tangles(np.random.default_rng(seed))[name]
        corners = np.vstack(polygons[0])
        points = np.vstack([corners, (corners + np.roll(corners, 1, 0)) / 2, (corners + np.roll(corners, 3, 0)) / 2])
        points = np.vstack([points, np.nextafter(points, [np.inf, 0]), np.nextafter(points, [0, np.inf])])
        points[np.abs(points) < 1e-300] = 0
        expected = np.transpose(
            [[oracles.holds(edges, one) for one in points] for edges in map(oracles.edges_of, polygons)]
        )
        np.testing.assert_array_equal(fastgeom.points_in_boxes_all(points, polygons, kind="polygon"), expected)


def polygons_of(data, prefix):
    return fastgeom.Polygons.from_offsets(
        *(data[prefix + key] for key in ("points", "ring_offsets", "polygon_offsets"))
    )


def test_ctw1500s_published_result(shared):
    data = shared("ctw1500.npz")
    found, truth = polygons_of(data, "det_"), polygons_of(data, "gt_")
    images = {"images": data["det_image"], "truth_images": data["gt_image"], "ignore": data["gt_ignore"]}
    assert round(fastgeom.metrics.hmean(found, truth, kind="polygon", **images).hmean, 4) == 0.7815
    rectangles = map(fastgeom.min_area_rect, (found, truth))
    assert round(fastgeom.metrics.hmean(*rectangles, kind="rotated", **images).hmean, 4) == 0.7615


def test_spacenets_published_result(shared):
    data = shared("spacenet.npz")
    found, truth = polygons_of(data, "det_"), polygons_of(data, "gt_")
    score = fastgeom.metrics.hmean(
        found, truth, kind="polygon", images=data["det_image"], truth_images=data["gt_image"]
    )
    assert score.precision * len(found) == pytest.approx(87)


def test_lvis_agrees_with_shapely(shared):
    polygons = polygons_of(shared("lvis.npz"), "")
    shapes = np.array([shapely.MultiPolygon([shapely.Polygon(ring) for ring in rings]) for rings in polygons])
    is_valid = shapely.is_valid(shapes)
    assert is_valid.sum() > 900
    polygons, shapes = polygons[is_valid], shapes[is_valid]
    np.testing.assert_allclose(fastgeom.box_area(polygons, kind="polygon"), shapely.area(shapes), rtol=1e-7)
    matrix = fastgeom.box_iou(shapes[::25], shapes, kind="polygon", mode="intersection")
    some = shapes[::25, None].copy()  # with NumPy 1.23, shapely fails on a view beside its base
    np.testing.assert_allclose(matrix, shapely.area(shapely.intersection(some, shapes)), atol=1e-8)
