"""Boxes and quadrilaterals."""

import sys
from typing import Any, Final

import numpy as np

from fastgeom._drivers.common.validation import first_invalid, is_clean
from fastgeom._inputs.arrays import FLOAT32, FLOAT64, as_array, as_real, check_can_broadcast, is_masked, length_of
from fastgeom._inputs.kinds import COLUMNS
from fastgeom._typing import Array, ArrayLike

# The shapes of `[]` and of a data frame with no columns.
NO_SHAPE: Final = ((0,), (0, 0))
CORNERS_3D: Final = 24  # the columns of a cuboid's corners, as one row
# By columns. A quadrilateral may be plain corners, OpenCV's contour, or either of those as a closed ring.
_CORNER_SHAPES: Final = {8: ((4, 2), (4, 1, 2), (5, 2), (5, 1, 2)), CORNERS_3D: ((8, 3),)}
PAIR_NAMES: Final = "boxes1", "boxes2"
# What `[]` becomes. `result_dtype` recognises these arrays, and ignores them.
_NO_ROWS: Final = {columns: np.empty((0, columns), FLOAT32) for columns in range(CORNERS_3D + 1)}


def as_boxes(name: str, value: ArrayLike, columns: int, max_rows: int = sys.maxsize) -> Array:
    """Give checked float32 or float64 rows, C-contiguous and aligned, with any leading axes or none."""
    if is_clean(value, columns, max_rows):
        return value
    boxes = as_rows(name, value, columns, max_rows)
    position = first_invalid(boxes)
    if position >= 0:
        row, values = row_name(position // columns, boxes.shape[:-1]), boxes.reshape(-1, columns)[position // columns]
        raise ValueError(f"{name} must be finite and at most 1e100 in magnitude, but {row} is {values.tolist()}")
    return boxes


def invalid_rows(boxes: Array) -> Array | None:
    """Give the mask of the rows that ``as_boxes`` would refuse, or None if there is none."""
    if first_invalid(boxes) < 0:
        return None
    return np.asarray(~(np.abs(boxes) <= min(1e100, float(np.finfo(boxes.dtype).max))).all(axis=-1))


def as_rows(name: str, value: ArrayLike, columns: int, max_rows: int = sys.maxsize) -> Array:
    """Do as ``as_boxes`` does, but let any number through."""
    given = as_array(name, value)
    if given.size > max_rows:  # refused before anything is copied or scanned
        check_row_count(name, rows_shape(name, given.shape, columns), max_rows)
    boxes = as_real(name, given)
    if boxes.shape in NO_SHAPE:
        return _NO_ROWS[columns]
    shape = rows_shape(name, boxes.shape, columns)
    if boxes.shape[len(shape) - 1] == 5 and columns == 8:
        boxes = _open_rings(name, boxes.reshape(*shape[:-1], 5, 2))
    boxes = boxes.reshape(shape)
    return boxes if boxes.flags.carray else np.require(boxes, requirements=("C", "A"))


def flatten_rotated_rects(value: Any) -> Any:
    """Turn each of OpenCV's ``((cx, cy), (w, h), degrees)`` into a flat row, and leave anything else as it is."""
    if type(value).__name__ == "RotatedRect":  # OpenCV is no dependency
        return [*value.center, *value.size, value.angle]
    if hasattr(value, "__array__") and not is_masked(value) and (array := as_array("boxes", value)).dtype == object:
        value = array.tolist()  # such as a Series of them
    if not isinstance(value, list | tuple) or (value and type(value[0]) in (float, int)):  # a flat row
        return value
    if len(value) == 3 and list(map(length_of, value)) == [2, 2, None]:
        return [*value[0], *value[1], value[2]]
    return [flatten_rotated_rects(item) for item in value]


def check_row_count(name: str, shape: tuple[int, ...], max_rows: int) -> None:
    if len(shape) > 1 and shape[-2] > max_rows:
        scope = " in a frame" if len(shape) > 2 else ""
        raise ValueError(f"{name} may have at most {max_rows:,} rows{scope}, got {shape[-2]:,}")


def rows_shape(name: str, shape: tuple[int, ...], columns: int) -> tuple[int, ...]:
    """Check the shape of some boxes, and give it with each box as one row."""
    if shape[-1:] == (columns,):
        return shape
    for corners in _CORNER_SHAPES.get(columns, ()):
        if shape[-len(corners) :] == corners:
            return (*shape[: -len(corners)], columns)
    expected = {8: "(n, 8) or (n, 4, 2)", CORNERS_3D: "(n, 8, 3)"}.get(columns, f"(n, {columns})")
    raise ValueError(f"{name} must have shape {expected}, got {shape}{_hint(name, shape, columns)}")


def _hint(name: str, shape: tuple[int, ...], columns: int) -> str:
    """Say how rows of this width are usually mended."""
    given, rows = shape[-1] if shape else 0, f"{name}[{':' if len(shape) == 2 else '...'}, "
    trimmed = f"pass {rows}:{columns}] if"
    match columns, given:
        case 8, 9:
            return f"; pass {rows}1:] if the first column is a class (YOLO), or {rows}:8] if the last is a score"
        case 8, 10:
            return f"; pass {name}.reshape(-1, 5, 2) if they are closed rings, or else the kind 'cuboid'"
        case _ if columns == CORNERS_3D:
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
            return f"; convert upright boxes with box_convert({name}, 'xyxy', {target!r})"
    if given == columns + 1:
        return f"; {trimmed} the last column is a score"
    return next((f", which suits the kind {kind!r}" for kind, width in COLUMNS.items() if width == given), "")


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
    """Give float32 if both are float32, and otherwise float64. ``[]`` does not count."""
    if first.itemsize == 8 or second.itemsize == 8:
        return FLOAT64
    return FLOAT64 if first is second is _NO_ROWS[first.shape[-1]] else FLOAT32


def paired_axes(
    axes1: tuple[int, ...], axes2: tuple[int, ...], aligned: bool, names: tuple[str, str] = PAIR_NAMES
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """From two sets' axes before the columns, give the result's batch axes and the rest, as ``np.matmul`` does."""
    rows1, rows2 = axes1[-1:], axes2[-1:]  # () for a single row
    if aligned and rows1 and rows2 and rows1 != rows2:
        # Within a batch one row broadcasts, as in `a[:, None]`. A plain set of one box is more often a mistake.
        rows1, rows2 = (() if len(axes) > 1 and axes[-1] == 1 else axes[-1:] for axes in (axes1, axes2))
    if aligned and rows1 and rows2 and rows1 != rows2:
        raise ValueError(
            f"aligned pairs need as many {names[0]} as {names[1]}, got {rows1[0]} and {rows2[0]}; "
            "to compare one box with many, pass it as a single row such as boxes[0]"
        )
    batch1, batch2 = axes1[:-1], axes2[:-1]
    try:
        batch = batch1 if batch1 == batch2 else np.broadcast_shapes(batch1, batch2)
    except ValueError:
        raise ValueError(f"the batch axes of {' and '.join(names)} must broadcast, got {batch1} and {batch2}") from None
    return batch, (rows1 or rows2) if aligned else rows1 + rows2


def pair_up(first: Array, second: Array, aligned: bool, names: tuple[str, str]) -> tuple[Array, Array, tuple[int, ...]]:
    """Give views with equal batch axes, and the shape of the result."""
    if first.ndim == second.ndim == 2 and not aligned:
        return first, second, (len(first), len(second))
    if first.shape[:-2] != second.shape[:-2]:
        check_can_broadcast({names[0]: first, names[1]: second}, other_axes=2)
    batch, tail = paired_axes(first.shape[:-1], second.shape[:-1], aligned, names)
    rows1, rows2 = (tail, tail) if aligned else (first.shape[-2:-1], second.shape[-2:-1])
    first, second = _stretch(first, batch + (rows1 or (1,))), _stretch(second, batch + (rows2 or (1,)))
    if aligned and first.flags.c_contiguous and second.flags.c_contiguous:  # short frames would waste lanes
        first, second = first.reshape(-1, first.shape[-1]), second.reshape(-1, first.shape[-1])
    return first, second, batch + tail


def _stretch(boxes: Array, leading: tuple[int, ...]) -> Array:
    if boxes.shape[:-1] == leading:
        return boxes
    if boxes.ndim == 1 and leading == (1,):  # common, and np.broadcast_to takes longer than a small call
        return boxes[np.newaxis]
    return np.broadcast_to(boxes, leading + boxes.shape[-1:])
