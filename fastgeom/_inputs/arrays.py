"""Generic array helpers: converting inputs, and allocating or validating outputs."""

import math
import sys
from collections.abc import Collection, Mapping, Sized
from typing import Any, Final

import numpy as np

from fastgeom._typing import Array, ArrayLike

FLOAT32: Final = np.dtype(np.float32)
FLOAT64: Final = np.dtype(np.float64)
_MAX_BROADCAST_AXES: Final = 32
_ALLOWS_RAGGED: Final = np.__version__.startswith("1.23.")  # it only warns


def is_masked(value: object) -> bool:
    """Whether it is a masked array with something masked. Only a subclass can be, so numpy.ma is rarely imported."""
    if type(value) is np.ndarray or not isinstance(value, np.ndarray) or not np.ma.isMaskedArray(value):
        return False
    return bool(np.ascontiguousarray(np.ma.getmask(value)).view(bool).any())  # a record's mask has fields too


def length_of(value: Any) -> float | None:
    """Return the length, or None for a scalar or a string. A Dask array's length may be NaN."""
    if hasattr(value, "shape"):
        return value.shape[0] if value.shape else None
    return len(value) if isinstance(value, Sized) and not isinstance(value, str | bytes) else None


def rectangular(value: Any) -> Array:
    """``np.asarray``, with a ValueError for ragged lists in every NumPy."""
    if _ALLOWS_RAGGED and not hasattr(value, "__array__"):
        try:
            np.asarray(value, bool)  # a dtype turns the warning into the error; a warning filter is not thread-safe
        except (TypeError, ValueError) as error:
            if "inhomogeneous" in str(error):
                raise
    return np.asarray(value)


def as_array(name: str, value: ArrayLike) -> Array:
    if type(value) is np.ndarray:
        return value
    if is_masked(value) or (isinstance(value, list | tuple) and any(map(is_masked, value))):
        raise ValueError(f"{name} has masked values, and its mask would be ignored; drop or fill them first")
    _check_not_traced(name, value)
    try:
        return rectangular(value)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array{_ragged_hint(value)}: {error}") from error
    except (TypeError, RuntimeError) as error:  # a tensor on a GPU, or one that requires grad
        raise TypeError(f"{name} must be convertible by np.asarray: {error}") from error


def _check_not_traced(name: str, value: Any) -> None:
    """Reject traced tensors. A trace cannot see NumPy operations, and would store their result as a constant."""
    torch: Any = sys.modules.get("torch")
    if not hasattr(torch, "jit") or torch.jit.is_tracing() is not True:
        return
    while isinstance(value, list | tuple) and value:
        value = value[0]
    if isinstance(value, torch.Tensor):
        raise TypeError(
            f"{name} is being traced by torch.jit.trace, and a NumPy function would leave its result "
            "in the model as a constant; use fastgeom.torch or fastgeom.compat.mmcv, or call this outside the model"
        )


def _ragged_hint(value: Any) -> str:
    items = value if isinstance(value, list | tuple) else []
    if any(isinstance(one, list | tuple) and list(map(length_of, one)) == [2, 2, None] for one in (value, *items[:1])):
        return " (box_convert takes OpenCV's rectangles, as the format 'opencv')"
    if all(getattr(item, "ndim", 0) == 2 for item in items) and len(set(map(len, items))) > 1:
        return " (concatenate sets of different lengths and label their rows, or pad them with zeros)"
    return ""


def as_exact_array(name: str, value: ArrayLike) -> Array:
    """Keep a list's items as objects where NumPy's common dtype would merge some: 1 with "1", or large integers."""
    array = as_array(name, value)
    if isinstance(value, list | tuple) and (
        array.dtype.kind in "US" or (array.dtype == FLOAT64 and np.any(np.abs(array) >= 2**53))
    ):
        return np.array(value, object)
    return array


def as_real(name: str, value: ArrayLike) -> Array:
    """Return native float32 for float32 and float16, and float64 for other numbers. Copy only to convert."""
    array = as_array(name, value)
    dtype = array.dtype
    if dtype is FLOAT32 or dtype is FLOAT64:
        return array
    if dtype.kind == "f" and dtype.itemsize <= 4:
        return array.astype(FLOAT32, copy=False)
    if dtype.kind == "O":  # what a data frame with mixed columns gives
        for item in array.ravel():
            if type(item) not in (float, int):
                _check_real(name, item, array)
    elif dtype.kind == "b" or not np.can_cast(dtype, FLOAT64, "same_kind"):
        raise TypeError(f"{name} must hold real numbers, got dtype {dtype}")
    try:
        with np.errstate(over="ignore"):
            return array.astype(FLOAT64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(f"{name} must hold real numbers that fit in float64: {error}") from error


def check_not_missing(name: str, item: object) -> None:
    if type(item).__name__ in ("NAType", "NaTType"):  # avoids importing pandas
        raise ValueError(f"{name} must have no missing values, got pandas' {item}; drop or fill them first")


def _check_real(name: str, item: object, array: Array) -> None:
    check_not_missing(name, item)
    if isinstance(item, str | bytes | complex | np.complexfloating | Mapping):
        raise TypeError(f"{name} must hold real numbers, got {item!r}")
    if isinstance(item, list | tuple) or np.ndim(item):  # type: ignore[arg-type]
        hint = _ragged_hint(array.tolist()) or f"; pass np.stack({name})"
        raise TypeError(f"{name} must hold numbers, but each of its items is a whole row{hint}")


def check_can_broadcast(arrays: Mapping[str, Array], other_axes: int = 0) -> None:
    for name, array in arrays.items():
        if array.ndim - other_axes > _MAX_BROADCAST_AXES:
            raise ValueError(f"{name} has {array.ndim} axes, but NumPy broadcasts at most {_MAX_BROADCAST_AXES}")


def check_out(
    out: Array,
    shape: tuple[int, ...],
    dtypes: Collection[np.dtype[Any]],
    inputs: Mapping[str, ArrayLike],
    any_address: bool = False,
) -> None:
    """Refuse an ``out`` that a kernel cannot fill, or whose filling would change one of the inputs."""
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, got {type(out).__name__}")
    if out.dtype not in dtypes:
        raise TypeError(f"out must have dtype {' or '.join(map(str, dtypes))}, got {out.dtype}")
    if out.shape != shape:
        raise ValueError(f"out must have shape {shape}, got {out.shape}")
    flags = out.flags
    if not flags.writeable:
        raise ValueError("out must be writeable, got a read-only array")
    if not flags.c_contiguous:
        raise ValueError(f"out must be C-contiguous, got strides {out.strides}")
    if not (any_address or flags.aligned):
        raise ValueError(f"out must be aligned for {out.dtype}, got an array at an odd offset in its buffer")
    for name, value in inputs.items():
        is_copied = isinstance(value, list | tuple) or hasattr(value, "ring_offsets")  # and it may be ragged
        if not is_copied and np.shares_memory(out, value):
            raise ValueError(f"out must not share memory with {name}")


def allocate(shape: tuple[int, ...], dtype: np.dtype[Any], advice: str, zeroed: bool = False) -> Array:
    try:
        return np.zeros(shape, dtype) if zeroed else np.empty(shape, dtype)
    except (MemoryError, ValueError):  # ValueError: the size does not fit in 63 bits
        gibibytes = math.prod(shape) * dtype.itemsize / 2**30
        raise MemoryError(
            f"a {dtype} result of shape {shape} needs {gibibytes:,.1f} GiB, which cannot be allocated; {advice}"
        ) from None
