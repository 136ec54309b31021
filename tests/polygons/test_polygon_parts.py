"""Where the input says which rings form a part, the parts unite."""

import pickle

import numpy as np
import pytest
import shapely

import fastgeom
from helpers import polygon_oracles

pytestmark = pytest.mark.usefixtures("isa")


def area(polygons):
    return fastgeom.box_area(polygons, kind="polygon")


def square(x, y, side):
    return [[x, y], [x + side, y], [x + side, y + side], [x, y + side]]


@pytest.mark.parametrize(
    ("second", "expected"), [((5, 0, 10), 150), ((4, 4, 2), 100), ((0, 0, 10), 100), ((10, 0, 10), 200)]
)
def test_every_form_that_names_its_parts(second, expected):
    rings = square(0, 0, 10), square(*second)
    shape = shapely.MultiPolygon([shapely.Polygon(ring) for ring in rings])
    forms = [
        [np.ravel(ring).tolist() for ring in rings],
        [np.ravel(ring) for ring in rings],
        [[ring] for ring in rings],
        list(shape.geoms),
        shape.__geo_interface__,
        shape,
        shapely.GeometryCollection(list(shape.geoms)),
    ]
    assert area(forms).tolist() == [expected] * len(forms)
    assert area([None, shapely.box(0, 0, 1, 1), shape, shape]).tolist() == [0, 1, expected, expected]
    assert (fastgeom.box_iou(forms, forms, kind="polygon") == 1).all()
    assert fastgeom.points_in_boxes_all([[5, 5], [5.5, 5]], forms, kind="polygon").all()


def test_rings_of_corners_in_one_list_follow_the_even_odd_rule():
    holed, plug = [square(0, 0, 10), square(4, 4, 4)], [square(3, 3, 3)]
    assert area([holed, [holed, plug], [*holed, *plug]]).tolist() == [84, 88, 83]


def parts_of(rng, style):
    count = rng.integers(2, 6)
    if style == "lattice":
        return [[square(*rng.integers(0, 5, 2), rng.integers(1, 5))] for _ in range(count)]
    if style == "triangles":
        return [[rng.integers(0, 6, (3, 2))] for _ in range(count)]
    blobs = polygon_oracles.blobs(rng, count, rng.integers(5, 60), span=70) / 12
    return [[blob, (blob + 3 * blob.mean(axis=0)) / 4][: rng.integers(1, 3)] for blob in blobs]


@pytest.mark.parametrize("style", ["lattice", "triangles", "blobs"])
def test_against_shapelys_union(rng, style):
    polygons = [parts_of(rng, style) for _ in range(40)]
    parts = [[shapely.make_valid(shapely.Polygon(rings[0], rings[1:])) for rings in one] for one in polygons]
    unions = np.array([shapely.union_all(one) for one in parts])
    np.testing.assert_allclose(area(polygons), shapely.area(unions), atol=1e-11)
    shared = fastgeom.box_iou(polygons, polygons, kind="polygon", mode="intersection")
    np.testing.assert_allclose(shared, shapely.area(shapely.intersection(unions[:, None], unions)), atol=1e-11)
    points = np.vstack([rng.uniform(-3, 9, (99, 2)), rng.integers(0, 16, (99, 2)) / 2])
    for found, one in zip(fastgeom.points_in_boxes_all(points, polygons[:9], kind="polygon").T, polygons, strict=False):
        edges = [polygon_oracles.edges_of(rings) for rings in one]
        assert found.tolist() == [any(polygon_oracles.holds(own, point) for own in edges) for point in points]


@pytest.mark.parametrize("slope", [0, 0.7, -40])
@pytest.mark.parametrize("style", ["lattice", "triangles", "blobs"])
def test_many_parts_above_each_other(rng, style, slope):
    """They are swept in bands. Some groups of parts are apart, and others touch or overlap."""
    heights = rng.permutation(np.cumsum(rng.choice([2, 4, 8, 16], 40)))
    stretch = np.array([[30, 30 * slope], [0, 1]])
    stack = [
        [np.add(ring, [0, height]) @ stretch for ring in part] for height in heights for part in parts_of(rng, style)
    ]
    union = shapely.union_all([shapely.make_valid(shapely.Polygon(rings[0], rings[1:])) for rings in stack])
    windows = [square(rng.uniform(-2, 5), height, 5) @ stretch for height in heights]
    np.testing.assert_allclose(area([stack]), union.area, rtol=1e-11)
    shared = fastgeom.box_iou([stack], windows, kind="polygon", mode="intersection")[0]
    np.testing.assert_allclose(shared, shapely.area(shapely.intersection(union, shapely.polygons(windows))), atol=1e-7)


def test_parts_survive_an_index_a_pickle_and_an_evaluator(rng):
    polygons = fastgeom.Polygons(
        [[square(0, 0, 9), square(1, 1, 2)], None, *(parts_of(rng, "blobs") for _ in range(5))]
    )
    expected = area(polygons)
    offsets = polygons.ring_offsets, polygons.polygon_offsets, polygons.part_offsets
    for same in (pickle.loads(pickle.dumps(polygons)), fastgeom.Polygons.from_offsets(polygons.points, *offsets)):
        assert area(same).tolist() == expected.tolist()
    assert area(polygons[[4, 0, 4, 2]]).tolist() == expected[[4, 0, 4, 2]].tolist()
    evaluator, whole = fastgeom.metrics.Evaluator(kind="polygon", thresholds=0.99), [square(0, 0, 9)]
    evaluator.update(whole, [1], whole)
    evaluator.update([[whole, [square(1, 1, 5)]]], [1], whole)
    assert evaluator.compute().mean_ap == pytest.approx(1)
