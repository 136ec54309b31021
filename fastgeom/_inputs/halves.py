"""float16 operands."""

from collections.abc import Mapping
from typing import Any, Final

import numpy as np

from fastgeom._inputs.arrays import as_array, as_real, check_can_broadcast, check_out
from fastgeom._typing import Array, ArrayLike

FLOAT16: Final = np.dtype(np.float16)
HALF2: Final = np.dtype([("x", FLOAT16), ("y", FLOAT16)])


def as_halves(name: str, value: ArrayLike, allow_half2: bool = False) -> Array:
    """Return a native float16 array, or half2 if allowed. Only Python numbers and sequences are rounded."""
    if isinstance(value, int | float | list | tuple):
        with np.errstate(over="ignore"):
            return as_real(name, float(value) if isinstance(value, bool) else value).astype(FLOAT16)
    array = as_array(name, value)
    for dtype in (FLOAT16, HALF2) if allow_half2 else (FLOAT16,):
        if array.dtype.newbyteorder("=") == dtype:
            return array.astype(dtype, copy=False)
    if array.dtype == HALF2:
        raise TypeError(f"{name} must be float16 here, got half2; pass one lane, such as {name}['x']")
    raise TypeError(f"{name} must be float16, got {array.dtype}; convert it with {name}.astype(np.float16)")


def broadcast_shape(operands: Mapping[str, Array]) -> tuple[int, ...]:
    check_can_broadcast(operands)
    try:
        return np.broadcast(*operands.values()).shape
    except ValueError:
        shapes = ", ".join(str(array.shape) for array in operands.values())
        raise ValueError(f"{', '.join(operands)} must broadcast together, got shapes {shapes}") from None


def check_elementwise_out(
    out: Array, shape: tuple[int, ...], dtype: np.dtype[Any], operands: Mapping[str, Array]
) -> None:
    """Check ``out``, which may alias an operand exactly."""
    check_out(out, shape, (dtype,), {}, any_address=True)
    for name, array in operands.items():
        is_in_place = array.flags.c_contiguous and array.ctypes.data == out.ctypes.data
        if np.shares_memory(out, array) and not (is_in_place and (array.size, array.dtype) == (out.size, dtype)):
            raise ValueError(f"out must be {name} itself, or share no memory with it")
