"""Sets of points in the plane, as one array or as a list of contours."""

import math
from typing import Any

import numpy as np

from fastgeom._drivers.common.validation import first_invalid
from fastgeom._inputs.arrays import as_array, as_real, length_of
from fastgeom._inputs.columns import POINT_FIELDS, has_names, read_columns
from fastgeom._inputs.frames import is_column
from fastgeom._typing import Array


def as_point_sets(value: Any) -> tuple[Array, Array, tuple[int, ...]]:
    """Return all points as contiguous rows, the offset of each set, and the batch shape of the sets."""
    points, sizes, shape = _read(value)
    points, offsets = np.require(points, requirements=("C", "A")), np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    if (position := first_invalid(points)) >= 0:
        number = np.searchsorted(offsets, position // 2, "right") - 1
        point = points[position // 2].tolist()
        raise ValueError(f"points must be finite and at most 1e100 in magnitude, but set {number} holds {point}")
    return points, offsets, shape


def _by_name(value: Any) -> Any:
    return read_columns("points", value, POINT_FIELDS[:2]) if has_names(value) else value


def _read(value: Any) -> tuple[Array, Array, tuple[int, ...]]:
    value = (
        list(map(_by_name, value))
        if isinstance(value, list | tuple) and any(map(has_names, value[:1]))
        else _by_name(value)
    )
    if is_column(value) and ((column := as_array("points", value)).dtype == object or column.ndim > 1):
        value = [_unnested(row) for row in column]
        if any(row.ndim > 1 and _is_one_set(row.shape) for row in value):  # even sets of one point each
            return _from_list(value)
    return _from_list(value) if _is_list_of_sets(value) else _from_array(value)


def _unnested(row: Any) -> Array:
    """Unpack object arrays of arrays, which is how NumPy reads a column of nested lists."""
    array = as_array("points", row)
    if array.dtype == object and array.ndim == 1:
        return as_array("points", [_unnested(item) if np.ndim(item) else item for item in array])
    return array


def _is_list_of_sets(value: Any) -> bool:
    if not isinstance(value, list | tuple) or not value:
        return False
    if getattr(value[0], "ndim", 0) > 1:
        return _is_one_set(value[0].shape)
    lengths = set(map(length_of, value))
    return len(lengths) > 1 or lengths == {0}


def _is_one_set(shape: tuple[int, ...]) -> bool:
    return tuple(shape[1:]) in ((2,), (1, 2)) or shape == (0,)


def _from_list(sets: Any) -> tuple[Array, Array, tuple[int, ...]]:
    arrays = [item if type(item) is np.ndarray else as_array("points", item) for item in sets]
    shapes = [array.shape for array in arrays]
    for shape in set(shapes):
        if not _is_one_set(shape):
            raise ValueError(f"points[{shapes.index(shape)}] must have shape (k, 2) or (k, 1, 2), got {shape}")
    if len({array.dtype for array in arrays}) > 1:
        arrays = [as_real("points", array) for array in arrays if array.size] or arrays
    points = as_real("points", np.concatenate(arrays, axis=None))
    return points.reshape(-1, 2), np.array([shape[0] for shape in shapes]), (len(shapes),)


def _from_array(value: Any) -> tuple[Array, Array, tuple[int, ...]]:
    points = as_real("points", value)
    shape = (0, 0, 2) if points.shape == (0,) else points.shape
    if len(shape) > 2 and shape[-2:] == (1, 2):  # OpenCV's contours
        shape = (*shape[:-2], 2)
    if len(shape) < 2 or shape[-1] != 2:
        raise ValueError(f"points must have shape (..., k, 2), or be a list of contours, got {points.shape}")
    return points.reshape(-1, 2), np.full(math.prod(shape[:-2]), shape[-2]), shape[:-2]
