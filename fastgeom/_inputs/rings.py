"""Polygons as users hold them, read into corners and two arrays of offsets."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, Final, NamedTuple

import numpy as np

from fastgeom._drivers.common.validation import first_invalid
from fastgeom._drivers.polygons.preparing import most_corners
from fastgeom._inputs.arrays import as_array, as_real, length_of, rectangular
from fastgeom._inputs.frames import is_column
from fastgeom._inputs.rows import NO_SHAPE, no_rows
from fastgeom._typing import Array

_SHAPELY_POLYGON: Final = 3
_SHAPELY_MULTIPOLYGON: Final = 6


class Rings(NamedTuple):
    """Contiguous float32 or float64 corners, where each ring's start, and where each polygon's rings start."""

    points: Array
    ring_offsets: Array
    polygon_offsets: Array


def offsets_of(counts: Any) -> Array:
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def read_rings(name: str, value: Any) -> Rings:
    """The corners are a copy, so that nothing can change them after they are checked."""
    if isinstance(value, Mapping | str) or _is_shapely(value) or length_of(value) is None:
        raise TypeError(f"{name} must be a set of polygons, got {type(value).__name__}; pass [{name}] if it is one")
    if not isinstance(value, list | tuple):
        given = as_array(name, value)
        is_one_for_each = given.dtype == object and given.ndim == 1
        if not is_one_for_each and not (is_column(value) and given.ndim > 1):
            return _checked(name, _from_array(name, given))
        value = given
    _check_not_one_ring(name, value)
    if any(map(_is_shapely, value)) and all(item is None or _is_shapely(item) for item in value):
        return _checked(name, _from_shapely(name, value, 0))
    return _checked(name, _from_items(name, value))


def rings_from_offsets(points: Any, ring_offsets: Any, polygon_offsets: Any) -> Rings:
    corners = as_real("points", points)
    corners = no_rows(2) if corners.shape in NO_SHAPE else np.array(corners, order="C")
    if corners.ndim != 2 or corners.shape[1] != 2:
        raise ValueError(f"points must have shape (p, 2), got {corners.shape}")
    rings = _as_offsets(
        "ring_offsets", ring_offsets, len(corners), "points", "ring" if polygon_offsets is not None else "polygon"
    )
    if polygon_offsets is None:
        return _checked("points", Rings(corners, rings, np.arange(len(rings), dtype=np.int64)))
    polygons = _as_offsets("polygon_offsets", polygon_offsets, len(rings) - 1, "rings", "polygon")
    return _checked("points", Rings(corners, rings, polygons))


def _as_offsets(name: str, value: Any, total: int, items: str, owner: str) -> Array:
    given = as_array(name, value)
    if given.ndim != 1 or not given.size or given.dtype.kind not in "iu":
        raise TypeError(
            f"{name} must be a list of integers that starts with 0, got {given.dtype} of shape {given.shape}"
        )
    offsets = given.astype(np.int64)
    if (falls := offsets[1:] < offsets[:-1]).any():
        place = falls.argmax()
        raise ValueError(f"{name} must not fall, but {owner} {place} runs from {given[place]} to {given[place + 1]}")
    if offsets[0] != 0 or offsets[-1] != total:
        raise ValueError(f"{name} must run from 0 to the number of {items}, {total}, got {given[0]} to {given[-1]}")
    return offsets


def _checked(name: str, rings: Rings) -> Rings:
    starts = rings.ring_offsets[rings.polygon_offsets]
    if len(rings.points) > most_corners and (counts := np.diff(starts)).max() > most_corners:
        raise ValueError(f"polygon {counts.argmax()} of {name} must have at most {most_corners:,} corners")
    if (position := first_invalid(rings.points)) >= 0:
        number, corner = np.searchsorted(starts, position // 2, "right") - 1, rings.points[position // 2].tolist()
        raise ValueError(f"{name} must be finite and at most 1e100 in magnitude, but polygon {number} has {corner}")
    return rings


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


def _from_array(name: str, given: Array) -> Rings:
    if given.shape in NO_SHAPE:
        return Rings(no_rows(2), np.zeros(1, np.int64), np.zeros(1, np.int64))
    if given.ndim and given.shape[1:] in ((), (2,), (1, 2)) and len(given):
        raise ValueError(f"{name} must be a set of polygons, got one ring of shape {given.shape}; pass [{name}]")
    if given.ndim == 2 and given.shape[1] % 2:
        raise ValueError(f"polygon 0 of {name} has an odd count of numbers, {given.shape[1]}; drop any score or class")
    if given.ndim != 2 and given.shape[2:] not in ((2,), (1, 2)):
        raise ValueError(
            f"{name} must have shape (n, k, 2) or (n, 2 * k), got {given.shape}; polygons have no batch axes, and "
            "those with several rings come as a list"
        )
    corners = given.shape[1] // 2 if given.ndim == 2 else given.shape[1]
    numbers = np.arange(len(given) + 1, dtype=np.int64)
    return Rings(np.array(as_real(name, given), order="C").reshape(-1, 2), numbers * corners, numbers)


def _from_items(name: str, items: Any) -> Rings:
    shapes = {item.shape[1:] if type(item) is np.ndarray and item.dtype != object else None for item in items}
    if shapes <= {(2,), (1, 2)}:  # contours, which must be quick
        rings, counts = list(items), np.ones(len(items), np.int64)
    else:
        by_polygon = [list(_rings_of(name, number, item)) for number, item in enumerate(items)]
        rings, counts = list(itertools.chain.from_iterable(by_polygon)), np.array(list(map(len, by_polygon)), np.int64)
    filled = [ring for ring in rings if ring.size]
    if len({ring.dtype for ring in filled}) > 1:
        filled = [as_real(name, ring) for ring in filled]
    points = as_real(name, np.concatenate(filled, axis=None)).reshape(-1, 2) if filled else no_rows(2)
    return Rings(points, offsets_of([ring.size // 2 for ring in rings]), offsets_of(counts))


def _rings_of(name: str, number: int, item: Any, is_geojson: bool = False) -> Iterator[Array]:
    """Give arrays whose numbers are x, y, x, y..."""
    where = f"polygon {number} of {name}"
    if item is None:
        return
    if _is_shapely(item):
        points, offsets, _ = _from_shapely(name, [item], number)
        yield from np.split(points, offsets[1:-1])
    elif isinstance(item, Mapping):
        if "counts" in item:
            raise TypeError(f"{where} is a run-length mask; trace its outline first, as cv2.findContours does")
        if item.get("type") not in ("Polygon", "MultiPolygon"):
            raise TypeError(f"{where} must be a ring or a list of rings, got a mapping of type {item.get('type')!r}")
        yield from _rings_of(name, number, item["coordinates"], is_geojson=True)
    elif length_of(item) is None:
        raise TypeError(f"{where} must be a ring or a list of rings, got {item!r}")
    elif (array := _regular_array(where, item)) is not None:
        has_altitudes = is_geojson and array.ndim > 1 and array.shape[-1] in (3, 4)
        yield from _split(where, array[..., :2] if has_altitudes else array)
    else:
        lengths = {length_of(part) for part in item}
        if None in lengths or (2 in lengths and max(one or 0 for one in lengths) < 6 and length_of(item[0][0]) is None):
            raise ValueError(f"{where} must have two numbers for each corner")
        for part in item:
            yield from _rings_of(name, number, part, is_geojson)


def _regular_array(where: str, item: Any) -> Array | None:
    """Give None for rings of different lengths."""
    if isinstance(item, np.ndarray) and item.dtype == object:  # a column of nested lists comes as arrays of arrays
        item = item.tolist()
    if not isinstance(item, list | tuple):
        return as_real(where, item)
    if len({length_of(part) for part in item[:2]}) > 1 or any(map(_is_shapely, item[:1])):
        return None
    try:
        array = rectangular(item)
    except ValueError:
        return None
    return None if array.dtype == object and np.ndim(array.flat[0]) else as_real(where, array)


def _split(where: str, array: Array) -> Iterator[Array]:
    if array.ndim == 1 and array.size % 2:
        raise ValueError(f"{where} has an odd count of numbers, {array.size}")
    if array.ndim == 1 or array.shape[1:] in ((2,), (1, 2)) or not array.size:
        yield array
    elif array.ndim == 2 and len(array) > 2 and array.shape[1] in (1, 3, 4):
        raise ValueError(f"{where} must have two numbers for each corner, got shape {array.shape}")
    else:
        for part in array:
            yield from _split(where, part)


def _is_shapely(value: Any) -> bool:
    return hasattr(value, "geom_type") and hasattr(value, "wkb") and not hasattr(value, "shape")


def _from_shapely(name: str, items: Any, first_number: int) -> Rings:
    import shapely

    shapes = np.fromiter(items, object, len(items))
    types = shapely.get_type_id(shapes)
    is_wrong = (types >= 0) & (types != _SHAPELY_POLYGON) & (types != _SHAPELY_MULTIPOLYGON) & ~shapely.is_empty(shapes)
    if is_wrong.any():
        number = is_wrong.argmax()
        raise TypeError(
            f"polygon {first_number + number} of {name} must be a Polygon or a MultiPolygon, got a "
            f"{shapes[number].geom_type}"
        )
    # Taking rings out makes new objects, which is slow, so that is only for the few shapes that have several.
    is_plain = (types == _SHAPELY_POLYGON) & (shapely.get_num_interior_rings(shapes) == 0)
    others = np.flatnonzero(~is_plain)
    parts, shape_of_part = shapely.get_parts(shapes[others], return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    counts = is_plain + np.bincount(others[shape_of_part[part_of_ring]], minlength=len(shapes))
    sizes, has_one = np.empty(counts.sum(), np.int64), np.repeat(is_plain, counts)
    sizes[has_one], sizes[~has_one] = shapely.get_num_coordinates(shapes[is_plain]), shapely.get_num_coordinates(rings)
    return Rings(np.ascontiguousarray(shapely.get_coordinates(shapes)), offsets_of(sizes), offsets_of(counts))


def has_form_of_polygons(value: Any) -> bool:
    """Whether the items are flat rings, lists of rings or shapely's, which no set of points is."""
    if not length_of(value) or isinstance(value, Mapping):
        return _is_shapely(value)
    items = value if isinstance(value, list | tuple) else as_array("points", value)
    return any(map(_is_no_point_set, items))


def _is_no_point_set(item: Any) -> bool:
    if item is None or _is_shapely(item) or isinstance(item, Mapping):
        return True
    if not length_of(item):
        return False
    inner = length_of(item[0])
    return len(item) >= 6 if inner is None else inner > 2 and (inner >= 6 or length_of(item[0][0]) is not None)


def looks_like_polygons(value: Any) -> bool:
    """Whether something that is no set of boxes has the form of outlines."""
    if hasattr(value, "ring_offsets"):
        return True
    if getattr(value, "ndim", 0) > 1:  # its rows are all alike, and may be too many to copy
        value = value[:1]
    try:
        rings = read_rings("", value)
    except (TypeError, ValueError):
        return False
    sizes = np.diff(rings.ring_offsets)
    return bool(sizes.size) and (sizes.max() > 5 or sizes.min() != sizes.max() or any(map(_is_shapely, value)))
