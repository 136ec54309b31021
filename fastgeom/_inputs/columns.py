"""Columns that are read by name, in data frames and structured arrays."""

import functools
import re
from collections.abc import Sequence
from typing import Any, Final

import numpy as np

from fastgeom._inputs.arrays import as_array, as_real
from fastgeom._inputs.frames import columns_of, is_frame, names_of
from fastgeom._typing import Array

_ANGLE: Final = "angle theta rotation rot yaw heading"


def _centre(axis: str) -> str:
    return f"c{axis} {axis}c {axis}center center{axis} {axis}centre centre{axis} {axis}ctr t{axis}m {axis}"


#: The usual names of each field, least ambiguous first, in lower case with no spaces, hyphens or underscores.
_NAMES: Final = {
    field: names.split()
    for field, names in {
        "point x": f"x {_centre('x')} easting",
        "point y": f"y {_centre('y')} northing",
        "point z": f"z {_centre('z')} elevation altitude height",
        **{f"centre {axis}": _centre(axis) for axis in "xyz"},
        "first x": "x1 xmin minx left x0 x",
        "first y": "y1 ymin miny top y0 y",
        "last x": "x2 xmax maxx right",
        "last y": "y2 ymax maxy bottom",
        "w": "w width widthm",
        "h": "h height heightm",
        "l": "l length lengthm",
        "dx": "dx xsize sizex l length lengthm",
        "dy": "dy ysize sizey w width widthm",
        "dz": "dz zsize sizez h height heightm",
        "angle": f"{_ANGLE} radians anglerad r a",
        "degrees": f"degrees angledeg angledegrees {_ANGLE} r a",
        "yaw": f"{_ANGLE} rz",
        "ry": "ry rotationy roty",
    }.items()
}
#: In a format's own list of fields, as docs/formats.rst shows it.
_FIELDS: Final = {
    **{axis: f"centre {axis}" for axis in "xyz"},
    **{f"c{axis}": f"centre {axis}" for axis in "xy"},
    **{f"{axis}1": f"first {axis}" for axis in "xy"},
    **{f"{axis}2": f"last {axis}" for axis in "xy"},
}
#: A column with one of these names is never read by position as something else.
_KNOWN: Final = {name for names in _NAMES.values() for name in names if name not in ("r", "a")} | set(
    "unnamed:0 index id score conf confidence label class cls category intensity qw qx qy qz".split()  # noqa: SIM905
)
_SIZES: Final = ("w", "h", "l", "dx", "dy", "dz")
_BOX_PREFIX: Final = re.compile("^(bbox|box|bb)")
_CORNER: Final = re.compile(r"x(\d+)")
POINT_FIELDS: Final = ("point x", "point y", "point z")
POLYGON_FIELDS: Final = "x1, y1, ..."


def has_fields(value: object) -> bool:
    return getattr(getattr(value, "dtype", None), "names", None) is not None


def has_names(value: object) -> bool:
    return is_frame(value) or has_fields(value)


def by_name(name: str, value: Any, fields: str | tuple[str, ...]) -> Any:
    """Select columns by name from a DataFrame, records, a row, or a list of rows. Return other input unchanged."""
    if has_names(value):
        return read_columns(name, value, fields)
    if names := _names_of_row(value):
        places = places_of(name, names, fields, may_go_by_position=True)
        if places is None:
            return value
        numbers = list(value)
        return _with_rising_y(as_real(name, [numbers[k] for k in places]), [names[k] for k in places])
    if isinstance(value, list | tuple) and value and (has_names(value[0]) or _names_of_row(value[0])):
        return [by_name(name, item, fields) for item in value]
    return value


def _names_of_row(value: Any) -> tuple[str, ...]:
    """Return a row's field names, if it is a named tuple or a pandas Series."""
    index: Any = getattr(value, "_fields", value.index if hasattr(value, "iloc") else ())
    return tuple(map(str, index)) if len(index) and isinstance(index[0], str) else ()


def read_columns(name: str, value: Any, fields: str | tuple[str, ...]) -> Any:
    """Return a frame or records as rows of the fields, by name. A frame with other names is returned as it is."""
    if is_frame(value):
        places = places_of(name, names_of(value), fields, may_go_by_position=True)
        if places is None:
            return value
        columns = columns_of(value)
        rows = np.stack([as_real(name, columns[place]) for place in places], axis=-1)
        return _with_rising_y(rows, [names_of(value)[place] for place in places])
    records = as_array(name, value)
    chosen = record_fields(name, records.dtype, fields)
    if records.dtype.hasobject:  # NumPy cannot view such records
        return _with_rising_y(np.stack([records[field] for field in chosen], axis=-1), chosen)
    from numpy.lib.recfunctions import structured_to_unstructured  # slow to import

    return _with_rising_y(structured_to_unstructured(records[chosen]), chosen)


def record_fields(name: str, dtype: np.dtype[Any], fields: str | tuple[str, ...]) -> list[str]:
    names = dtype.names or ()
    chosen = [names[place] for place in places_of(name, names, fields, may_go_by_position=False) or ()]
    if chosen[:2] == ["X", "Y"] and dtype["X"].kind in "iu":
        raise ValueError(f"{name} has LAS's raw integers X, Y and Z; apply the file's scales and offsets first")
    return chosen


@functools.lru_cache(64)
def places_of(
    name: str, given: tuple[str, ...], fields: str | tuple[str, ...], may_go_by_position: bool
) -> tuple[int, ...] | None:
    """Return the column of each field, or None if the columns can be read by position."""
    names = _plain_names(given)
    wanted = _usual_names(fields, names)
    found = [next((one for one in usual if one in names), None) for usual in wanted]
    listed = f"the columns {', '.join(map(repr, given[:24]))}"
    expected = fields if isinstance(fields, str) else ", ".join("xyz"[: len(fields)])
    if found and None not in found:
        if isinstance(fields, str) and (kind := _larger_shape(found, names)):
            raise ValueError(f"{name} must have the columns {expected}, but {listed} describe {kind}")
        if isinstance(fields, str) and _has_two_sizes(wanted, found, names):
            raise ValueError(f"{name} has {listed}, which give its size in two ways; drop those that are not the box's")
        return tuple(_place_of(name, str(one), given, names) for one in found)
    is_misplaced = any(one in _KNOWN and one not in usual for one, usual in zip(names, wanted, strict=False))
    if is_misplaced or not may_go_by_position:
        raise ValueError(
            f"{name} must have the columns {expected}, got {listed}; rename them, pass the kind or format that they "
            "are in, or pass a plain array to have it read by position"
        )
    return None


def _plain(name: str) -> str:
    return re.sub(r"[\s_\ufeff-]", "", name).casefold()


def _plain_names(given: Sequence[str]) -> list[str]:
    """Normalise column names. Drop ``width`` if there is a ``bbox_width``, and ``r`` and ``a`` if there is a ``g``."""
    names = [_plain(one) for one in given]
    if sum(bool(_BOX_PREFIX.match(one)) for one in names) >= 4:
        bare = {_BOX_PREFIX.sub("", one) for one in names if _BOX_PREFIX.match(one)}
        names = ["" if one in bare else _BOX_PREFIX.sub("", one) for one in names]
    return ["" if one in ("r", "a") and "g" in names else one for one in names]


def _has_two_sizes(wanted: Sequence[list[str]], found: Sequence[str | None], names: Sequence[str]) -> bool:
    sizes = [usual for usual in wanted if any(usual is _NAMES[field] for field in _SIZES)]
    has_last_corner = found[0] in ("x1", "xmin", "minx", "left") and not set(_NAMES["last x"]).isdisjoint(names)
    return any(has_last_corner or len(set(usual).intersection(names)) > 1 for usual in sizes)


def _usual_names(fields: str | tuple[str, ...], names: Sequence[str]) -> list[list[str]]:
    if not isinstance(fields, str):
        return [_NAMES[field] for field in fields]
    start = 0 if "x0" in names else 1
    if fields.startswith(POLYGON_FIELDS):
        count = sum(map(bool, map(_CORNER.fullmatch, names))) if fields == POLYGON_FIELDS else 4
        unnumbered: list[list[str]] = [[] for _ in names]
        return [[f"{axis}{start + k}"] for k in range(count) for axis in "xy"] or unnumbered
    if fields == "x1, y1, x2, y2" and start == 0:
        return [["x0"], ["y0", "top"], ["x1"], ["y1", "bottom"]]
    if fields.endswith("w, h, angle") and {*_NAMES["h"], *_NAMES["centre z"]}.isdisjoint(names):  # seen from above
        fields = fields.replace("w, h, angle", "dx, dy, angle")
    return [_NAMES.get(_FIELDS.get(field, field), [field]) for field in fields.split(", ")]


def _larger_shape(found: Sequence[str | None], names: Sequence[str]) -> str:
    """Name the shape that the columns describe, if the matched columns are only a part of it."""
    corners = {one for one in names if _CORNER.fullmatch(one)}
    if corners & set(found) and corners - set(found):
        return f"shapes of {len(corners)} corners"
    has = {field: not set(_NAMES[field]).isdisjoint(names) for field in ("centre z", "dx", "angle")}
    if len(found) < 7 and has["centre z"] and has["dx"] and not set(_NAMES["w"]).isdisjoint(found):
        return "3D boxes"
    return "rotated boxes" if len(found) == 4 and has["angle"] and not set(_NAMES["w"]).isdisjoint(found) else ""


def _place_of(name: str, wanted: str, given: Sequence[str], names: Sequence[str]) -> int:
    """Find a column. An exact match wins over another letter case, such as a LAS file's scaled x over its raw X."""
    places = [k for k, one in enumerate(names) if one == wanted]
    exact = [k for k in places if given[k] == wanted] or places
    if len(exact) > 1:
        raise ValueError(f"{name} must have one column {wanted!r}, got {[given[k] for k in exact]}")
    return exact[0]


def _with_rising_y(rows: Array, names: Sequence[str]) -> Array:
    """Order top and bottom by y: the top has the lower y in an image, and the higher y on a map."""
    if len(names) != 4 or _plain_names(names)[1::2] != ["top", "bottom"]:
        return rows
    return np.where(rows[..., 1:2] > rows[..., 3:], rows[..., [0, 3, 2, 1]], rows)
