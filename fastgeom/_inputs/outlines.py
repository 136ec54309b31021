"""Polygon input formats: arrays, lists, COCO's segmentations, GeoJSON and shapely's geometries."""

import itertools
from collections.abc import Mapping
from typing import Any, Final, TypeAlias

import numpy as np

from fastgeom._inputs.arrays import as_array, as_real, length_of, rectangular
from fastgeom._inputs.columns import POINT_FIELDS, POLYGON_FIELDS, has_names, read_columns
from fastgeom._inputs.frames import is_column, is_frame, names_of
from fastgeom._inputs.rings import Rings, checked_rings, further_parts, offsets_of
from fastgeom._inputs.rows import NO_SHAPE, no_rows
from fastgeom._inputs.shapely_rings import from_shapely, is_shapely
from fastgeom._typing import Array

#: Each part is a list of rings, and each ring an array whose numbers are x, y, x, y...
_Parts: TypeAlias = list[list[Array]]

_TRACE_IT: Final = "trace its outline first, as cv2.findContours does"
_IF_BOXES: Final = "x1, y1, x2, y2 are the kind 'xyxy'"
_IF_COLUMNS: Final = "pass np.column_stack of a ring's xs and ys, or a list of lists for flat rings"


def read_rings(name: str, value: Any) -> Rings:
    """Read polygons in any format. The corners are copied, so they cannot change after validation."""
    value = _members(name, value)
    if isinstance(value, Mapping | str) or is_shapely(value) or length_of(value) is None:
        raise TypeError(f"{name} must be a set of polygons, got {type(value).__name__}; pass [{name}] if it is one")
    if not isinstance(value, list | tuple):
        given = as_array(name, value)
        is_one_for_each = given.dtype == object and given.ndim == 1
        if not is_one_for_each and not (is_column(value) and given.ndim > 1):
            return checked_rings(name, _from_array(name, given))
        value = given
    _check_not_one_ring(name, value)
    if any(map(is_shapely, value)) and all(item is None or is_shapely(item) for item in value):
        return checked_rings(name, from_shapely(name, value, 0))
    return checked_rings(name, _from_items(name, value))


def _as_geojson(value: Any) -> Any:
    """Convert to GeoJSON, unless there is a faster path: a GeoSeries would serialise all its shapes."""
    is_plain = isinstance(value, list | tuple | Mapping) or hasattr(value, "__array__") or is_shapely(value)
    return value if is_plain else getattr(value, "__geo_interface__", value)


def _members(name: str, value: Any) -> Any:
    """Take the polygons out of a FeatureCollection or a frame."""
    if is_frame(value) and "geometry" in names_of(value):
        return value["geometry"]
    if has_names(value):
        return read_columns(name, value, POLYGON_FIELDS)
    geojson = _as_geojson(value)
    is_collection = isinstance(geojson, Mapping) and geojson.get("type") == "FeatureCollection"
    return geojson["features"] if is_collection and "features" in geojson else value


def _check_not_one_ring(name: str, items: Any) -> None:
    def is_corner(item: Any) -> bool:
        item = item[0] if isinstance(item, list | tuple | np.ndarray) and length_of(item) == 1 else item
        return isinstance(item, list | tuple | np.ndarray) and length_of(item) == 2 and length_of(item[0]) is None

    def is_lone_contour(item: Any) -> bool:
        return getattr(item, "ndim", 0) == 3

    if len(items) and (
        isinstance(items[0], int | float | np.number)
        or all(is_corner(one) and not is_lone_contour(one) for one in items)
    ):
        raise ValueError(f"{name} must be a set of polygons, got one ring; pass [{name}]")
    if isinstance(items, tuple) and _could_be_xs_and_ys(items):
        raise ValueError(f"{name} could be two flat rings, or the xs and ys of one; {_IF_COLUMNS}")


def _could_be_xs_and_ys(item: Any) -> bool:
    lengths = {length_of(part) for part in item} if len(item) == 2 else set()
    return len(lengths) == 1 and (lengths.pop() or 0) > 2 and all(_is_flat(part) for part in item)


def _is_flat(item: Any) -> bool:
    return not isinstance(item, Mapping) and isinstance(next(iter(item)), int | float | np.number)


def _is_mask(array: Array) -> bool:
    """Whether it has many rows and columns, and holds only 0 and one other value, or runs of equal bytes."""
    if array.ndim != 2 or min(array.shape) <= 4 or array.dtype.kind not in "biuf":
        return False
    if array.itemsize == 1 and min(array.shape) > 16 and (array[:, 1:] == array[:, :-1]).mean() > 0.75:
        return bool(array.any())
    peak = array.max()
    return bool(peak > 0 and ((array == 0) | (array == peak)).all())


def _from_array(name: str, given: Array) -> Rings:
    if given.shape in NO_SHAPE:
        return Rings(no_rows(2), np.zeros(1, np.int64), np.zeros(1, np.int64))
    if given.ndim and given.shape[1:] in ((), (2,), (3,), (1, 2)) and len(given):
        raise ValueError(f"{name} must be a set of polygons, got one ring of shape {given.shape}; pass [{name}]")
    if given.ndim == 2 and (given.itemsize == 1 or given.shape[1] > 16) and _is_mask(given):  # else unit squares
        raise TypeError(f"{name} must be a set of polygons, got a mask of shape {given.shape}; {_TRACE_IT}")
    if given.ndim == 2 and given.shape[1] % 2:
        raise ValueError(
            f"polygon 0 of {name} has an odd number of coordinates, {given.shape[1]}; drop any score or class"
        )
    if given.ndim == 2 and given.shape[1] == 4:
        raise ValueError(f"{name} must have three corners or more, got shape {given.shape}; {_IF_BOXES}")
    if given.ndim == 3 and given.shape[1] > 2 and given.shape[2] == 3:
        given = given[..., :2]
    if given.ndim != 2 and given.shape[2:] not in ((2,), (1, 2)):
        raise ValueError(
            f"{name} must have shape (n, k, 2) or (n, 2 * k), got {given.shape}; polygons have no batch axes, those "
            "with several rings come as a list, and masks need cv2.findContours"
        )
    corners = given.shape[1] // 2 if given.ndim == 2 else given.shape[1]
    numbers = np.arange(len(given) + 1, dtype=np.int64)
    return Rings(np.array(as_real(name, given), order="C").reshape(-1, 2), numbers * corners, numbers)


def _from_items(name: str, items: Any) -> Rings:
    shapes = {item.shape[1:] if type(item) is np.ndarray and item.dtype != object else None for item in items}
    if shapes <= {(2,), (1, 2)}:  # contours, which must be quick
        rings, polygon_offsets, starts_part = list(items), np.arange(len(items) + 1, dtype=np.int64), None
    else:
        polygons = [_parts_of_polygon(name, number, item) for number, item in enumerate(items)]
        parts = list(itertools.chain.from_iterable(polygons))
        rings, part_offsets = list(itertools.chain.from_iterable(parts)), offsets_of(list(map(len, parts)))
        polygon_offsets = part_offsets[offsets_of(list(map(len, polygons)))]
        starts_part = further_parts(part_offsets, polygon_offsets)
    filled = [ring for ring in rings if ring.size]
    if len({ring.dtype for ring in filled}) > 1:
        filled = [as_real(name, ring) for ring in filled]
    points = as_real(name, np.concatenate(filled, axis=None)).reshape(-1, 2) if filled else no_rows(2)
    return Rings(points, offsets_of([ring.size // 2 for ring in rings]), polygon_offsets, starts_part)


def _parts_of_polygon(name: str, number: int, item: Any) -> _Parts:
    parts = _united([_read_item(name, number, item, False)])
    if len(parts) == 1 and parts[0][0].shape == (4,) and length_of(item) == 4:
        raise ValueError(f"polygon {number} of {name} must have three corners or more, got four numbers; {_IF_BOXES}")
    return parts


def _united(members: list[Array | _Parts]) -> _Parts:
    """Collect a polygon's parts. The corner rings in one list form one part; other members add their own."""
    rings = [member for member in members if isinstance(member, np.ndarray)]
    return [rings] * bool(rings) + [part for member in members if isinstance(member, list) for part in member]


def _read_item(name: str, number: int, item: Any, is_geojson: bool) -> Array | _Parts:
    """Return a ring of corners as it is. A flat ring is a whole part, as in COCO."""
    where, item = f"polygon {number} of {name}", _as_geojson(item)
    if item is None:
        return []
    if is_shapely(item):
        points, offsets, _, starts_part = from_shapely(name, [item], number)
        rings = np.split(points, offsets[1:-1])
        ends: list[int] = [] if starts_part is None else np.flatnonzero(starts_part).tolist()
        return [rings[start:stop] for start, stop in itertools.pairwise([0, *ends, len(rings)])]
    if isinstance(item, Mapping):
        return _united([_united([_read_item(name, number, one, True)]) for one in _geojson_polygons(where, item, True)])
    if length_of(item) is None:
        raise TypeError(f"{where} must be a ring or a list of rings, got {item!r}")
    if has_names(item):
        item = read_columns(where, item, POINT_FIELDS[:2])
    if (array := _regular_array(where, item)) is not None:
        if array.ndim == 2 and array.shape[1] > 2 and not is_geojson:
            _check_flat_rings(where, item, array)
        return _split(where, array[..., :2] if is_geojson and array.ndim > 1 and array.shape[-1] == 4 else array)
    lengths = {length_of(part) for part in item}
    is_corners = bool(lengths & {2, 3}) and max(one or 0 for one in lengths) < 6 and _holds_numbers(item)
    if is_corners and lengths <= {2, 3}:  # only some have an altitude
        return as_real(where, [corner[:2] for corner in item])
    if is_corners or any(length_of(part) is None and not _is_geometry(part) for part in item):
        raise ValueError(f"{where} must have two numbers for each corner")
    return _united([_read_item(name, number, part, is_geojson) for part in item])


def _holds_numbers(item: Any) -> bool:
    return any(length_of(part) and _is_flat(part) for part in item[:1])


def _is_geometry(item: Any) -> bool:
    return is_shapely(item) or isinstance(_as_geojson(item), Mapping)


def _geojson_polygons(where: str, item: Mapping[str, Any], needs_area: bool) -> list[Any]:
    """Return the coordinates of each Polygon in it. The lines and points of a collection have no area."""
    if "counts" in item:
        raise TypeError(f"{where} is a run-length mask; {_TRACE_IT}")
    match item.get("type"):
        case "Feature":
            return _geojson_polygons(where, _as_geojson(item["geometry"]), True) if item.get("geometry") else []
        case "GeometryCollection" if "geometries" in item:
            return [one for member in item["geometries"] for one in _geojson_polygons(where, member, False)]
        case "MultiPolygon" if "coordinates" in item:
            return list(item["coordinates"])
        case "Polygon" if "coordinates" in item:
            return [item["coordinates"]]
        case "Point" | "MultiPoint" | "LineString" | "MultiLineString" | "LinearRing" if not needs_area:
            return []
    raise TypeError(f"{where} must be a ring or a list of rings, got a mapping of type {item.get('type')!r}")


def _regular_array(where: str, item: Any) -> Array | None:
    """Return None for rings of different lengths."""
    if isinstance(item, np.ndarray) and item.dtype == object:  # a column of nested lists comes as arrays of arrays
        item = item.tolist()
    if not isinstance(item, list | tuple):
        array = as_array(where, item)
    elif len({length_of(part) for part in item[:2]}) > 1 or any(map(_is_geometry, item[:1])):
        return None
    else:
        try:
            array = rectangular(item)
        except ValueError:
            return None
        if array.dtype == object and np.ndim(array.flat[0]):
            return None
    if _is_mask(array):
        raise TypeError(f"{where} is a mask of shape {array.shape}; {_TRACE_IT}")
    return as_real(where, array)


def _check_flat_rings(where: str, item: Any, array: Array) -> None:
    """Reject ambiguous flat rings. COCO's are a list, but a 2-tuple may be shapely's ``xy``, and an array a mask."""
    is_listed = isinstance(item, list) or getattr(item, "dtype", None) == np.dtype(object)
    is_closed = bool(np.isclose(array[:, 0], array[:, -1]).all() and np.ptp(array[0]))  # if they are xs and ys
    if len(array) == 2 and (not is_listed or is_closed or array.shape[1] < 6 or hasattr(item[0], "typecode")):
        raise ValueError(f"{where} could be two flat rings, or the xs and ys of one; {_IF_COLUMNS}")
    if len(array) > 2 and array.shape[1] > 4 and not (is_listed or isinstance(item, tuple)):
        raise ValueError(
            f"{where} must have shape (k, 2), got {array.shape}; pass flat rings as a list, and for a mask {_TRACE_IT}"
        )


def _split(where: str, array: Array) -> Array | _Parts:
    if array.ndim == 1 and array.size % 2:
        raise ValueError(f"{where} has an odd number of coordinates, {array.size}")
    if array.shape[1:] in ((2,), (1, 2)) or not array.size:
        return array
    if array.ndim == 1:
        return [[array]]
    if array.shape[1:] == (3,):
        return array[:, :2]
    if array.ndim == 2 and len(array) > 2 and array.shape[1] in (1, 4):
        raise ValueError(f"{where} must have two numbers for each corner, or three with z, got shape {array.shape}")
    if array.ndim == 3 and array.shape[1] == 2 and array.shape[2] > 2:
        raise ValueError(f"{where} must have a row for each corner, got shape {array.shape}; {_IF_COLUMNS}")
    return _united([_split(where, part) for part in array])


def has_form_of_polygons(value: Any) -> bool:
    """Whether the items are flat rings, lists of rings or shapely's, and so cannot be point sets."""
    if _is_geometry(value) or (is_frame(value) and "geometry" in names_of(value)):
        return True
    if not length_of(value) or isinstance(value, Mapping):
        return False
    items = value if isinstance(value, list | tuple) else as_array("points", value)
    return any(map(_is_no_point_set, items))


def _is_no_point_set(item: Any) -> bool:
    if item is None or _is_geometry(item):
        return True
    if not length_of(item):
        return False
    inner = length_of(item[0])
    return len(item) >= 6 if inner is None else inner > 2 and (inner != 4 or length_of(item[0][0]) is not None)


def looks_like_polygons(value: Any) -> bool:
    """Whether input that is not a set of boxes looks like polygons."""
    if hasattr(value, "ring_offsets"):
        return True
    if getattr(value, "ndim", 0) > 1 and not is_frame(value):  # its rows are all alike, and may be too many to copy
        value = value[:1]
    try:
        rings = read_rings("", value)
    except (TypeError, ValueError):
        return False
    if _is_geometry(value):
        return True
    sizes = np.diff(rings.ring_offsets)
    return bool(sizes.size) and (sizes.max() > 5 or sizes.min() != sizes.max() or any(map(_is_geometry, value)))
