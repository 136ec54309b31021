"""Every way to hold polygons gives the same result, or an error that names the polygon."""

import gc
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import shapely

import fastgeom

RINGS = [[[0, 0], [4, 0], [4, 4], [2, 1], [0, 4]], [[1, 1], [5, 1], [1, 5]], [[3, 0], [6, 0], [6, 2], [3, 2]]]
AREAS = [10, 8, 6]
PADDED = np.array([ring + ring[-1:] * (6 - len(ring)) for ring in RINGS], float)
FLAT = [np.ravel(ring).tolist() for ring in RINGS]
SHAPES = [shapely.Polygon(ring) for ring in RINGS]
FRAME = [[[0, 0], [4, 0], [4, 4], [0, 4]], [[1, 1], [3, 1], [1, 3]]]
FEATURES = [{"type": "Feature", "properties": {}, "geometry": one.__geo_interface__} for one in SHAPES]
MASK = np.pad(np.ones((4, 4), np.uint8), 2)


class Mapped:
    def __init__(self, mapping):
        self.__geo_interface__ = mapping


FORMS = {
    "features": FEATURES,
    "feature collection": {"type": "FeatureCollection", "features": FEATURES},
    "geo interfaces": [Mapped(one) for one in FEATURES],
    "one geo interface": Mapped({"type": "FeatureCollection", "features": FEATURES}),
    "geometry column": pd.DataFrame({"name": list("abc"), "geometry": SHAPES}),
    "collections": [shapely.GeometryCollection([one.exterior, one, one]) for one in SHAPES],
    "altitudes": [[[*corner, 7] for corner in ring] for ring in RINGS],
    "some altitudes": [[[[*ring[0], 7], *ring[1:]]] for ring in RINGS],
    "padded with altitudes": np.pad(PADDED, [(0, 0), (0, 0), (0, 1)]),
    "named corners": pd.DataFrame({f"{'XY'[axis]}{k}": PADDED[:, k, axis] for axis in (1, 0) for k in range(6)}),
    "a frame for each": [pd.DataFrame(ring, columns=["x", "y"])[["y", "x"]] for ring in RINGS],
    "rings": RINGS,
    "tuples": tuple(tuple(map(tuple, ring)) for ring in RINGS),
    "closed": [ring + ring[:1] for ring in RINGS],
    "flat": FLAT,
    "contours": [np.int32(ring)[:, None] for ring in RINGS],
    "contours as lists": [np.array(ring)[:, None].tolist() for ring in RINGS],
    "mixed": [np.float32(RINGS[0]), FLAT[1], SHAPES[2]],
    "coco": [[ring] for ring in FLAT],
    "geojson": [[ring + ring[:1]] for ring in RINGS],
    "mappings": [shapely.geometry.mapping(one) for one in SHAPES],
    "mappings with z": [shapely.geometry.mapping(shapely.force_3d(one, 5)) for one in SHAPES],
    "padded": PADDED,
    "padded lists": PADDED.tolist(),
    "padded rows": np.asfortranarray(PADDED.reshape(3, 12)).astype(">i2"),
    "padded contours": PADDED[:, :, None],
    "padded frame": pd.DataFrame(PADDED.reshape(3, 12)),
    "pandas": pd.Series(RINGS, index=[7, 8, 9]),
    "polars": pl.Series(RINGS),
    "polars flat": pl.Series(FLAT),
    "arrow": pa.table({"rings": [[ring] for ring in RINGS]})["rings"],
    "shapely": SHAPES,
    "shapely with z": shapely.force_3d(np.array(SHAPES), 5),
    "multipolygons": pd.Series([shapely.MultiPolygon([one]) for one in SHAPES]),
    "Polygons": fastgeom.Polygons(fastgeom.Polygons(RINGS)),
    "offsets": fastgeom.Polygons.from_offsets(np.vstack(RINGS), np.uint8([0, 5, 8, 12])),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms(form):
    polygons = FORMS[form]
    assert fastgeom.box_area(polygons, kind="polygon").tolist() == AREAS
    out = fastgeom.box_iou(polygons, RINGS, kind="polygon", out=np.empty((3, 3)))
    np.testing.assert_array_equal(out, fastgeom.box_iou(RINGS, RINGS, kind="polygon"))
    assert fastgeom.points_in_boxes_count([[1, 0.5], [3.5, 1.2]], polygons, kind="polygon").tolist() == [2, 1, 1]
    np.testing.assert_allclose(fastgeom.box_area(fastgeom.min_area_rect(polygons)), [16, 16, 6])


def test_rings_of_equal_length_never_get_a_rectangle_each():
    holed = [[[[0, 0], [4, 0], [4, 4], [0, 4]], [[1, 1], [3, 1], [3, 3], [1, 3]]]]
    for polygons in (
        fastgeom.Polygons(holed),
        pd.Series(holed),
        pl.Series(holed),
        [np.reshape(holed, (2, 8)).tolist()],
    ):
        assert fastgeom.box_area(fastgeom.min_area_rect(polygons)).tolist() == [16]
    assert fastgeom.box_area(fastgeom.min_area_rect(np.array(holed))).tolist() == [[16, 4]]
    with pytest.raises(ValueError, match=r"pass Polygons\(points\) for one rectangle per polygon"):
        fastgeom.min_area_rect(holed)


def test_an_index_may_be_one_of_the_tensors():
    torch, polygons = pytest.importorskip("torch"), fastgeom.Polygons(RINGS)
    for key in (torch.tensor([1]), torch.tensor([False, True, False])):
        assert fastgeom.box_area(polygons[key], kind="polygon").tolist() == [8]
    assert polygons[torch.tensor(1)][0].tolist() == RINGS[1]


def test_a_repaired_outline_has_its_area():
    repaired = shapely.make_valid(shapely.Polygon([(0, 0), (2, 2), (2, 0), (0, 2), (0, 0), (-3, 0)]))
    assert repaired.geom_type == "GeometryCollection"
    for one in (repaired, repaired.__geo_interface__, Mapped(repaired.__geo_interface__)):
        assert fastgeom.box_area([one, SHAPES[0]], kind="polygon").tolist() == [2, 10]


def test_holes_parts_and_empty_polygons():
    holed, far = shapely.Polygon(FRAME[0], FRAME[1:]), shapely.box(9, 9, 10, 10)
    shapes = [None, holed, shapely.Polygon(), far, shapely.MultiPolygon([holed, far]), shapely.GeometryCollection()]
    lists = [None, FRAME, [], [9, 9, 10, 9, 10, 10, 9, 10], [*FRAME, [9, 9, 10, 9, 10, 10, 9, 10]], [[0, 0], [1, 1]]]
    with_z = [shapely.geometry.mapping(shapely.force_3d(one, 5)) if one else None for one in shapes]
    for polygons in (shapes, with_z, lists, pd.Series(lists), [*shapes[:3], *lists[3:]]):
        assert fastgeom.box_area(polygons, kind="polygon").tolist() == [0, 14, 0, 1, 15, 0]
        assert fastgeom.box_iou(polygons, polygons, kind="polygon").diagonal().tolist() == [0, 1, 0, 1, 1, 0]
        assert fastgeom.box_nms(polygons, range(6), 0.5, kind="polygon").tolist() == [5, 4, 3, 2, 0]
        assert fastgeom.points_in_boxes_part([[0, 0], [0.5, 1], [1.5, 1.5]], polygons, kind="polygon").tolist() == [
            -1,
            1,
            -1,
        ]


def test_empty_sets_and_dtypes():
    narrow = PADDED.astype(np.float16)
    for first, second, dtype in [(narrow, narrow, "f4"), (narrow, [], "f4"), (narrow, RINGS, "f8"), ([], [], "f8")]:
        result = fastgeom.box_iou(first, second, kind="polygon")
        assert (result.shape, result.dtype) == ((len(first), len(second)), dtype)
    assert fastgeom.box_nms([], [], 0.5, kind="polygon").size == 0
    assert fastgeom.points_in_boxes_part([[1, 1]], np.empty((0, 9, 2)), kind="polygon").tolist() == [-1]
    assert fastgeom.box_iou_grad(PADDED[:0], PADDED[:0, :4], kind="polygon").grad2.shape == (0, 4, 2)


def test_zeros_are_padding_in_scoring_but_an_empty_polygon_counts():
    assert fastgeom.metrics.hmean([*RINGS, np.zeros((4, 2))], RINGS, kind="polygon").precision == 1
    assert fastgeom.metrics.hmean([*RINGS, None], RINGS, kind="polygon").precision == 0.75


def test_polygons_is_a_sequence_that_owns_its_corners():
    given = PADDED.copy()
    polygons = fastgeom.Polygons(given)
    given[:] = 0
    assert fastgeom.box_area(polygons, kind="polygon").tolist() == AREAS
    polygons = fastgeom.Polygons([FRAME, None, *RINGS])
    assert [ring.tolist() for ring in polygons[0]] == FRAME
    assert [len(rings) for rings in polygons] == [2, 0, 1, 1, 1]
    areas = np.array([14, 0, *AREAS])
    for key in (slice(None, None, -2), [4, 0, 0, 1], areas > 7, []):
        assert fastgeom.box_area(polygons[key], kind="polygon").tolist() == areas[key].tolist()
    with pytest.raises(ValueError, match="WRITEABLE"):
        polygons.ring_offsets.flags.writeable = True
    stored = pickle.dumps(polygons)
    del polygons
    gc.collect()
    assert b"_shapes" not in stored
    assert fastgeom.box_area(pickle.loads(stored), kind="polygon").tolist() == areas.tolist()


@pytest.mark.parametrize(
    ("polygons", "error", "words"),
    [
        ([RINGS[0], [[0, 0], [1, np.nan], [2, 2]]], ValueError, r"polygon 1 has \[1.0, nan\]"),
        ([FLAT[0], FLAT[1][:-1]], ValueError, "polygon 1 of boxes has an odd number of coordinates"),
        (np.ones((2, 9)), ValueError, "polygon 0 of boxes has an odd number of coordinates"),
        ([[FLAT[0]], {"counts": "b", "size": [9, 9]}], TypeError, "polygon 1 of boxes is a run-length mask"),
        ([SHAPES[0], SHAPES[1].exterior], TypeError, "polygon 1 of boxes must be a Polygon .* LinearRing"),
        ([RINGS[0], shapely.LineString(RINGS[1])], TypeError, "polygon 1 of boxes must be a Polygon .* LineString"),
        ([RINGS[0], np.ones((4, 4))], ValueError, "polygon 1 of boxes must have two numbers for each corner"),
        *(([one.exterior.xy], ValueError, "the xs and ys of one") for one in SHAPES),
        *(([list(one.exterior.xy)], ValueError, "the xs and ys of one") for one in SHAPES),
        *(([np.transpose(ring)], ValueError, "the xs and ys of one") for ring in (*RINGS, PADDED[0])),
        (SHAPES[0].exterior.xy, ValueError, "the xs and ys of one"),
        (PADDED.swapaxes(1, 2), ValueError, r"must have shape \(n, k, 2\)"),
        *((masks, TypeError, "findContours") for masks in (MASK, 255 * MASK, [MASK], [MASK > 0], [MASK.tolist()])),
        (MASK[None], ValueError, "findContours"),
        ([MASK * np.arange(8)], ValueError, "findContours"),
        *((boxes, ValueError, "the kind 'xyxy'") for boxes in (np.ones((3, 4)), [[0, 0, 4, 2]], [np.ones(4)])),
        (
            pd.DataFrame(np.ones((2, 6)), columns=["xmin", "ymin", "xmax", "ymax", "score", "class"]),
            ValueError,
            "columns",
        ),
        ([RINGS[0], [[0, 0], [1], [2, 2]]], ValueError, "polygon 1 of boxes must have two numbers for each corner"),
        ([RINGS[0], "POLYGON"], TypeError, "polygon 1 of boxes must be a ring"),
        (RINGS[0], ValueError, "one ring"),
        (FLAT[0], ValueError, "one ring"),
        (PADDED[0], ValueError, "one ring"),
        (PADDED[0, :, None], ValueError, "one ring"),
        (SHAPES[0], TypeError, r"pass \[boxes\]"),
        (PADDED[None], ValueError, "no batch axes"),
    ],
)
def test_errors(polygons, error, words):
    with pytest.raises(error, match=words):
        fastgeom.box_area(polygons, kind="polygon")


@pytest.mark.parametrize(
    ("offsets", "words"),
    [
        (([0, 8, 5, 12],), "polygon 1 runs from 8 to 5"),
        (([0, 5, 8],), "from 0 to the number of points, 12"),
        (([0, 5, 8, 12], [0, 2, 1, 3]), "polygon 1 runs from 2 to 1"),
        (([0, 5, 8, 12], [0, 4]), "number of rings, 3"),
        (([0, 5, 8, 12], [0, 1, 3], [0, 2, 3]), "part_offsets lacks ring 1"),
    ],
)
def test_wrong_offsets(offsets, words):
    with pytest.raises(ValueError, match=words):
        fastgeom.Polygons.from_offsets(np.vstack(RINGS), *offsets)


@pytest.mark.parametrize("form", ["rings", "flat", "contours", "padded", "shapely", "Polygons", "pandas"])
@pytest.mark.parametrize("kind", ["rotated", "quadri"])
def test_another_kind_points_to_this_one(form, kind):
    with pytest.raises((TypeError, ValueError), match="the kind 'polygon'"):
        fastgeom.box_area(FORMS[form], kind=kind)


def test_what_polygons_lack():
    with pytest.raises(ValueError, match=r"as many boxes1 as boxes2, got 3 and 1$"):
        fastgeom.box_iou(RINGS, RINGS[:1], kind="polygon", aligned=True)
    with pytest.raises(ValueError, match="no batch axis"):
        fastgeom.points_in_boxes_part(np.ones((3, 4, 2)), RINGS, kind="polygon")
    with pytest.raises(ValueError, match="polygon 1 is not one ring of 5 corners"):
        fastgeom.box_iou_grad(RINGS, RINGS, kind="polygon")


def test_a_closed_ring_as_a_list_of_xs_and_ys_is_an_error():
    turn = np.linspace(0, 2 * np.pi, 100)
    with pytest.raises(ValueError, match="the xs and ys of one"):
        fastgeom.box_area([[np.cos(turn), np.sin(turn)]], kind="polygon")


def test_a_mask_of_several_labels_is_an_error():
    mask = np.zeros((20, 20), np.uint8)
    mask[2:8, 2:8], mask[10:15, 10:18] = 1, 2
    with pytest.raises(TypeError, match="mask"):
        fastgeom.box_area(mask, kind="polygon")


@pytest.mark.parametrize("shapes", [[{"type": "Polygon"}], {"type": "FeatureCollection"}])
def test_geojson_without_its_content_is_an_error(shapes):
    with pytest.raises(TypeError, match="must be a"):
        fastgeom.box_area(shapes, kind="polygon")
