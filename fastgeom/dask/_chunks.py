"""Arguments as Dask arrays."""

import math
from functools import partial
from typing import Any, Final

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed

from fastgeom._inputs.arrays import as_array, as_exact_array
from fastgeom._inputs.columns import POINT_FIELDS, has_fields, record_fields
from fastgeom._inputs.detections import one_per_box
from fastgeom._inputs.kinds import RowShape
from fastgeom._inputs.labels import label_parts
from fastgeom._inputs.points import as_cloud, check_not_transposed
from fastgeom._inputs.rows import NO_SHAPE, as_valid_rows, in_order, rows_shape
from fastgeom._typing import Array, ArrayLike

# Rows to a chunk of an input that is not a Dask array yet.
ROWS: Final = 2**20


def _row_chunks(shape: tuple[int, ...], rows: int) -> tuple[int, ...]:
    """Return chunks of about that many whole rows."""
    lengths = [-1]
    for length in shape[-2::-1]:
        lengths.insert(0, max(min(length, rows), 1))
        rows //= lengths[0]
    return tuple(lengths)


def chunked(array: Array | da.Array, rows: int) -> da.Array:
    """Return a Dask array whose last axis is one chunk. A NumPy array is cut into about that many rows."""
    is_lazy = isinstance(array, da.Array)
    cut: da.Array = (
        da.rechunk(array, {array.ndim - 1: -1}) if is_lazy else da.from_array(array, _row_chunks(array.shape, rows))
    )
    return cut


class _Stored:
    """An array on disk, with nothing but slicing: given the array itself, Dask would copy it whole."""

    def __init__(self, array: Any) -> None:
        self.array, self.shape, self.dtype, self.ndim = array, array.shape, array.dtype, len(array.shape)

    def __getitem__(self, key: Any) -> Array:
        return np.asarray(self.array[key])


def _is_stored(value: object) -> bool:
    """Whether it is a memory map, or sliced like an array but with no memory of its own, as in h5py and Zarr."""
    if isinstance(value, np.ndarray | da.Array) or hasattr(value, "iloc"):
        return isinstance(value, np.memmap) and value.ndim > 0
    has_numpy_dtype = isinstance(getattr(value, "dtype", None), np.dtype)
    return has_numpy_dtype and hasattr(value, "__getitem__") and len(getattr(value, "shape", ())) > 0


def lazy_if_stored(value: Any, row_axes: int, rows: int) -> Any:
    """Wrap an on-disk array as a Dask array with about that many rows per chunk. Return others unchanged."""
    if not _is_stored(value):
        return value
    leading = value.shape[: len(value.shape) - row_axes]
    chunks = _row_chunks((*leading, 1), rows)[:-1] + (-1,) * row_axes
    return da.from_array(_Stored(value), chunks, name=False, meta=np.empty((0,) * len(chunks), value.dtype))


def _check_not_other_collection(name: str, value: Any) -> None:
    """Reject other Dask collections, which NumPy would compute eagerly and hold in memory."""
    if isinstance(value, list | tuple) and any(map(dask.is_dask_collection, value[:1])):
        raise TypeError(f"{name} must be one Dask array, got a list of lazy pieces; join them with da.concatenate")
    if dask.is_dask_collection(value) and not isinstance(value, da.Array):
        if isinstance(value, Delayed):
            advice = f"da.from_delayed({name}, shape, dtype)"
        elif hasattr(value, "to_dask_array"):
            advice = f"{name}.to_dask_array(lengths=True), with the columns in their order"
        else:
            advice = "the Dask array that it holds"
        raise TypeError(f"{name} must be a Dask array, got a {type(value).__name__}; pass {advice}")


def _lazy_or_array(name: str, value: Any, needs_sizes: bool = True) -> Array | da.Array:
    if not isinstance(value, da.Array):
        return as_array(name, value)
    if math.isnan(value.size):
        if needs_sizes:
            raise ValueError(f"{name} must have known chunk sizes; pass {name}.compute_chunk_sizes()")
        return value
    if value.size == 0:  # Dask does not rechunk these
        return np.empty(value.shape, value.dtype)
    # A filter leaves empty chunks, and Dask would broadcast an axis of length 1 over them.
    filled: da.Array = value.rechunk(tuple(tuple(filter(None, sizes)) for sizes in value.chunks))
    return filled


def first_set(boxes1: ArrayLike, boxes2: ArrayLike | None, columns: int) -> ArrayLike:
    """Return ``boxes1``, or an empty float64 set if no input has a dtype. ``[]`` has none, but a chunk needs one."""
    is_untyped = _has_no_shape(boxes1) and (boxes2 is None or _has_no_shape(boxes2))
    return np.empty((0, columns)) if is_untyped else boxes1


def _has_no_shape(value: Any) -> bool:
    if dask.is_dask_collection(value) and not isinstance(value, da.Array):  # it is refused later
        return False
    return value.shape in NO_SHAPE if hasattr(value, "shape") else isinstance(value, list | tuple) and not value


def lazy_boxes(name: str, value: Any, row: RowShape, rows: int) -> da.Array:
    _check_not_other_collection(name, value)
    if not has_fields(value):
        value = in_order(name, value, row)
    elif isinstance(value := lazy_if_stored(value, 0, rows), da.Array):
        meta = as_valid_rows(name, np.empty(0, value.dtype), row)
        chunks = *value.chunks, row.columns
        value = value.map_blocks(
            partial(as_valid_rows, name, row=row), new_axis=value.ndim, chunks=chunks, dtype=meta.dtype
        )
    if _is_stored(value) and value.shape not in NO_SHAPE:
        value = lazy_if_stored(value, len(value.shape) - len(rows_shape(name, value.shape, row)) + 1, rows)
    boxes = _lazy_or_array(name, value)
    if not isinstance(boxes, da.Array):
        return chunked(as_valid_rows(name, boxes, row), rows)
    leading = len(rows_shape(name, boxes.shape, row)) - 1
    whole: da.Array = boxes.rechunk(dict.fromkeys(range(leading, boxes.ndim), -1))
    if boxes.ndim == leading + 1:
        return whole
    meta = as_valid_rows(name, np.empty((0, row.columns), boxes.dtype), row)
    as_rows: da.Array = whole.map_blocks(  # from corners
        partial(as_valid_rows, name, row=row),
        drop_axis=range(leading + 1, boxes.ndim),
        chunks=(*boxes.chunks[:leading], row.columns),
        meta=meta,
    )
    return as_rows


def lazy_points(value: Any, axes: int) -> Array | da.Array:
    """Return the points as rows. Their number may be unknown, as after a filter."""
    _check_not_other_collection("points", value)
    is_structured = has_fields(value)
    value = lazy_if_stored(value, 0 if is_structured else 1, ROWS)
    if not isinstance(value, da.Array):
        return as_cloud(value, axes)
    if is_structured:
        fields = record_fields("points", value.dtype, POINT_FIELDS[:axes])
        value = da.stack([value[field] for field in fields], -1, allow_unknown_chunksizes=True)
    check_not_transposed("points", value.shape, axes)
    only_the_count_is_unknown = value.ndim > 1 and not math.isnan(math.prod((*value.shape[:-2], value.shape[-1])))
    return _lazy_or_array("points", value, needs_sizes=not only_the_count_is_unknown)


def _lazy_or_exact(name: str, value: Any) -> Array | da.Array:
    value = lazy_if_stored(value, 0, ROWS)
    return _lazy_or_array(name, value) if isinstance(value, da.Array) else as_exact_array(name, value)


def lazy_labels(name: str, labels: Any, boxes: da.Array) -> list[tuple[Delayed, ...]]:
    """Return the parts of the labels for each chunk of the boxes."""
    for part in labels if isinstance(labels, tuple) else [labels]:
        _check_not_other_collection(name, part)
    count, chunks = len(boxes), boxes.chunks[:1]
    parts = [
        one_per_box(name, _lazy_or_exact(name, one), count) for one in label_parts(name, labels, count, _lazy_or_exact)
    ]
    return list(zip(*(da.asarray(part, chunks=chunks).rechunk(chunks).to_delayed() for part in parts), strict=True))
