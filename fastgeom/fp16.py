"""Element-wise float16 math, with the results of CANN's CPU intrinsics.

Each function computes in float32 and then rounds to half, with IEEE infinities, NaN, signed zeros and subnormals, and
without warnings. An operand is a float16 array of any layout, or Python numbers, which are rounded to half first.
``out`` is a C-contiguous array to fill, which may be an operand itself. ``threads`` defaults to OpenMP's maximum.
"""

import functools
from typing import Final

import numpy as np

from fastgeom._drivers.arrays.half import map_halves
from fastgeom._inputs.arrays import allocate
from fastgeom._inputs.halves import FLOAT16, HALF2, as_halves, broadcast_shape, check_elementwise_out
from fastgeom._kernels.enums import HalfFunction
from fastgeom._runtime.threads import team_for
from fastgeom._typing import Array, ArrayLike

__all__ = ["ceil", "exp", "floor", "fma", "half2", "isinf", "isnan", "log", "rint", "sqrt"]

#: A structured dtype of two float16 lanes, ``x`` and ``y``. :func:`exp`, :func:`log` and :func:`sqrt` take it.
half2: Final = HALF2

_SMALLEST_SPLIT: Final = 2**18  # elements: two of the driver's tasks


def isnan(x: ArrayLike, *, out: Array | None = None, threads: int | None = None) -> Array:
    """Return a boolean mask of the values of ``x`` that are NaN.

    >>> fastgeom.fp16.isnan([1, np.nan, np.inf])
    array([False,  True, False])
    """
    return _map(HalfFunction.IS_NAN, {"x": as_halves("x", x)}, out, threads)


def isinf(x: ArrayLike, *, out: Array | None = None, threads: int | None = None) -> Array:
    """Return a boolean mask of the values of ``x`` that are infinite in float16.

    >>> fastgeom.fp16.isinf([65504, 1e5, -np.inf])
    array([False,  True,  True])
    """
    return _map(HalfFunction.IS_INF, {"x": as_halves("x", x)}, out, threads)


def exp(x: ArrayLike, *, out: Array | None = None, threads: int | None = None) -> Array:
    """Compute ``exp(x)`` element-wise: the float64 result, rounded to float32 and then to float16.

    >>> fastgeom.fp16.exp([0, 1, 12])
    array([1.   , 2.719,   inf], dtype=float16)
    >>> fastgeom.fp16.exp([])
    array([], dtype=float16)
    """
    return _map(HalfFunction.EXP, {"x": as_halves("x", x, allow_half2=True)}, out, threads, _table(np.exp))


def log(x: ArrayLike, *, out: Array | None = None, threads: int | None = None) -> Array:
    """Compute the natural logarithm element-wise: the float64 result, rounded to float32 and then to float16.

    >>> fastgeom.fp16.log([1, 0, -1])
    array([  0., -inf,  nan], dtype=float16)
    """
    return _map(HalfFunction.LOOK_UP, {"x": as_halves("x", x, allow_half2=True)}, out, threads, _table(np.log))


def sqrt(x: ArrayLike, *, out: Array | None = None, threads: int | None = None) -> Array:
    """Compute the square root of each element, as float16.

    >>> fastgeom.fp16.sqrt(np.array([(4, 9)], fastgeom.fp16.half2)).tolist()
    [(2.0, 3.0)]
    """
    return _map(HalfFunction.SQRT, {"x": as_halves("x", x, allow_half2=True)}, out, threads)


def floor(x: ArrayLike, *, out: Array | None = None, threads: int | None = None) -> Array:
    """Round each element down to an integer, as float16.

    >>> fastgeom.fp16.floor([-0.5, 2.5])
    array([-1.,  2.], dtype=float16)
    """
    return _map(HalfFunction.FLOOR, {"x": as_halves("x", x)}, out, threads)


def rint(x: ArrayLike, *, out: Array | None = None, threads: int | None = None) -> Array:
    """Round each element to the nearest integer, with ties to even, as float16.

    >>> fastgeom.fp16.rint([-0.5, 1.5, 2.5])
    array([-0.,  2.,  2.], dtype=float16)
    """
    return _map(HalfFunction.RINT, {"x": as_halves("x", x)}, out, threads)


def ceil(x: ArrayLike, *, out: Array | None = None, threads: int | None = None) -> Array:
    """Round each element up to an integer, as float16.

    >>> fastgeom.fp16.ceil([-0.5, 2.5])
    array([-0.,  3.], dtype=float16)
    """
    return _map(HalfFunction.CEIL, {"x": as_halves("x", x)}, out, threads)


def fma(
    x: ArrayLike,
    y: ArrayLike,
    z: ArrayLike,
    *,
    exact: bool = False,
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Compute ``x * y + z`` element-wise as float16, with broadcasting.

    By default the result is rounded twice, to float32 and then to float16. With ``exact=True`` the result is correctly
    rounded, as by a hardware FMA.

    >>> float(fastgeom.fp16.fma(3, 683, 2**-24)), float(fastgeom.fp16.fma(3, 683, 2**-24, exact=True))
    (2048.0, 2050.0)
    """
    operands = {"x": as_halves("x", x), "y": as_halves("y", y), "z": as_halves("z", z)}
    return _map(HalfFunction.EXACT_FMA if exact else HalfFunction.FMA, operands, out, threads)


@functools.cache
def _table(function: np.ufunc) -> Array:
    """Tabulate a function for all 65,536 float16 values. Computing in float64 hides differences between libms."""
    with np.errstate(all="ignore"):
        exact: Array = function(np.arange(2**16, dtype=np.uint16).view(FLOAT16).astype(np.float64))
        return exact.astype(np.float32).astype(FLOAT16)


def _map(
    function: HalfFunction,
    operands: dict[str, Array],
    out: Array | None,
    threads: int | None,
    table: Array | None = None,
) -> Array:
    shape = broadcast_shape(operands)
    dtype = np.dtype(bool) if function in (HalfFunction.IS_NAN, HalfFunction.IS_INF) else operands["x"].dtype
    if out is None:
        result = allocate(shape, dtype, "check how the operands broadcast")
    else:
        check_elementwise_out(out, shape, dtype, operands)
        result = out
    arrays = [result, *(x if x.shape == shape else np.broadcast_to(x, shape) for x in operands.values())]
    if dtype == HALF2:
        arrays = [array[..., np.newaxis].view(FLOAT16) for array in arrays]
    map_halves(function, arrays[1:], table, arrays[0], team_for(threads, arrays[0].size >= _SMALLEST_SPLIT))
    return result if shape or out is not None else result[()]
