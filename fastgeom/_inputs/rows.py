"""Rows of numbers, of any kind or format: their conversion, their checks, and hints for those of the wrong width."""

import functools
import sys
from typing import Any, Final

import numpy as np

from fastgeom._drivers.common.validation import first_invalid
from fastgeom._inputs.arrays import FLOAT32, FLOAT64, as_array, as_real
from fastgeom._inputs.columns import by_name
from fastgeom._inputs.kinds import EIGHT_CORNERS, KINDS, RowShape
from fastgeom._typing import Array, ArrayLike

# The shapes of `[]` and of a data frame with no columns.
NO_SHAPE: Final = ((0,), (0, 0))


@functools.cache
def no_rows(columns: int) -> Array:
    """Return the empty array that ``[]`` becomes. ``result_dtype`` recognises it, and ignores it."""
    return np.empty((0, columns), FLOAT32)


def as_valid_rows(name: str, value: ArrayLike, row: RowShape, max_rows: int = sys.maxsize) -> Array:
    """Return checked float32 or float64 rows, C-contiguous and aligned, with any leading axes or none."""
    rows = as_rows(name, value, row, max_rows)
    if (position := first_invalid(rows)) >= 0:
        number = position // row.columns
        place, values = row_name(number, rows.shape[:-1]), rows.reshape(-1, row.columns)[number]
        raise ValueError(f"{name} must be finite and at most 1e100 in magnitude, but {place} is {values.tolist()}")
    return rows


def invalid_rows(boxes: Array) -> Array | None:
    """Return the mask of the rows that ``as_valid_rows`` would refuse, or None if there is none."""
    if first_invalid(boxes) < 0:
        return None
    return np.asarray(~(np.abs(boxes) <= min(1e100, float(np.finfo(boxes.dtype).max))).all(axis=-1))


def as_rows(name: str, value: ArrayLike, row: RowShape, max_rows: int = sys.maxsize) -> Array:
    """Convert like ``as_valid_rows``, without validating the values."""
    given = as_array(name, in_order(name, value, row))
    if given.size > max_rows:  # refused before anything is copied or scanned
        check_row_count(name, rows_shape(name, given.shape, row), max_rows)
    rows = as_real(name, given)
    if rows.shape in NO_SHAPE:
        return no_rows(row.columns)
    shape = rows_shape(name, rows.shape, row)
    if is_closed_ring(rows.shape, row):
        rows = _open_rings(name, rows.reshape(*shape[:-1], 5, 2))
    rows = rows.reshape(shape)
    return rows if rows.flags.carray else np.require(rows, requirements=("C", "A"))


def in_order(name: str, value: Any, row: RowShape) -> Any:
    """Pick the columns of a frame or of records by their names. Leave anything else as it is."""
    return (
        by_name(name, value, row.fields)
        if row.fields and (type(value) is not np.ndarray or value.dtype.names)
        else value
    )


def is_closed_ring(shape: tuple[int, ...], row: RowShape) -> bool:
    """Whether each row comes with a fifth corner, which repeats its first."""
    return any(corners[0] == 5 and shape[-len(corners) :] == corners for corners in row.as_corners)


def check_row_count(name: str, shape: tuple[int, ...], max_rows: int) -> None:
    if len(shape) > 1 and shape[-2] > max_rows:
        scope = " in a frame" if len(shape) > 2 else ""
        raise ValueError(f"{name} may have at most {max_rows:,} rows{scope}, got {shape[-2]:,}")


def rows_shape(name: str, shape: tuple[int, ...], row: RowShape) -> tuple[int, ...]:
    """Check the shape of some boxes, and return it with each box flattened to one row."""
    if shape[-1:] == (row.columns,):
        return shape
    for corners in row.as_corners:
        if shape[-len(corners) :] == corners:
            return (*shape[: -len(corners)], row.columns)
    forms = [(row.columns,), *row.as_corners[:1]][row is EIGHT_CORNERS :]
    expected = " or ".join(f"(n, {', '.join(map(str, form))})" for form in forms)
    raise ValueError(f"{name} must have shape {expected}, got {shape}{_hint(name, shape, row.columns)}")


def _hint(name: str, shape: tuple[int, ...], columns: int) -> str:
    """Return a hint on how to fix rows of this width."""
    given, rows = shape[-1] if shape else 0, f"{name}[{':' if len(shape) == 2 else '...'}, "
    trimmed = f"pass {rows}:{columns}] if"
    match columns, given:
        case 8, 9:
            return f"; pass {rows}1:] if the first column is a class (YOLO), or {rows}:8] if the last is a score"
        case 8, 10:
            return f"; pass {name}.reshape(-1, 5, 2) if they are closed rings, or else the kind 'cuboid'"
        case _ if columns == EIGHT_CORNERS.columns:
            return f"; pass {name}.swapaxes(-1, -2) if each corner is a column" if shape[-2:] == (3, 8) else ""
        case 7, 8:
            return f"; {trimmed} the last column is a score, but four corners need the kind 'quadri'"
        case 7, 9:
            return f"; {trimmed} the last two columns are a velocity"
        case 7, 10:
            return f"; {trimmed} the last three are a velocity and a score, but a quaternion needs the kind 'cuboid'"
        case 10, 3 | 7 | 9:
            source = {3: "corners", 7: "lidar", 9: "euler_zxy"}[given]
            return f"; box_convert makes cuboids from other formats, such as {source!r}"
        case 5 | 8, 4:
            target = "rotated" if columns == 5 else "quadri"
            return f"; axis-aligned boxes are the kind 'xyxy', or convert with box_convert({name}, 'xyxy', {target!r})"
        case 4, 5:
            return f"; {trimmed} the last column is a score, but an angle needs the kind 'rotated'"
    if len(shape) == 2 and shape[0] == columns and given > 10:
        return f"; pass {name}.T if each column is a box"
    if given == columns + 1:
        return f"; {trimmed} the last column is a score"
    return next(
        (f", which matches the kind {kind!r}" for kind in KINDS if given > 0 and KINDS[kind].row.columns == given), ""
    )


def _open_rings(name: str, rings: Array) -> Array:
    """Drop the fifth corner of closed rings, as shapely and GeoJSON give them."""
    first, last = rings[..., 0, :], rings[..., 4, :]
    is_open = ((first != last) & ~np.isnan(first)).any(axis=-1)  # NaN gets its own message later
    if is_open.any():
        row = row_name(int(is_open.argmax()), is_open.shape)
        raise ValueError(f"{name} has five corners, so the last must repeat the first, but {row} is not closed")
    return rings[..., :4, :]


def row_name(position: int, shape: tuple[int, ...]) -> str:
    index: tuple[int, ...] = ()
    for length in reversed(shape):
        position, index = position // length, (position % length, *index)
    return f"row {index[0] if len(index) == 1 else index}" if index else "it"


def result_dtype(first: Array, second: Array) -> np.dtype[Any]:
    """Return float32 if both are float32, and otherwise float64. ``[]`` does not count."""
    if first.itemsize == 8 or second.itemsize == 8:
        return FLOAT64
    return FLOAT64 if first is second and first is no_rows(first.shape[-1]) else FLOAT32
