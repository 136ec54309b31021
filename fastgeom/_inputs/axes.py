"""Shapes and permutations."""

import math
import operator
from collections.abc import Iterable
from typing import Any, Final

from fastgeom._inputs.arrays import as_array
from fastgeom._typing import Array, ArrayLike

MAX_RANK: Final = 64  # NumPy's


def as_movable(x: ArrayLike) -> Array:
    array = as_array("x", x)
    if array.dtype.hasobject:
        raise TypeError(f"x must have a dtype without Python objects, got {array.dtype}; use np.transpose for it")
    return array


def _integers(name: str, values: Any) -> tuple[int, ...]:
    try:
        return tuple(map(operator.index, values if isinstance(values, Iterable) else (values,)))
    except TypeError:
        raise TypeError(f"{name} must be a sequence of integers, got {values!r}") from None


def as_permutation(name: str, axes: Iterable[int] | None, rank: int) -> tuple[int, ...]:
    if axes is None:
        return tuple(reversed(range(rank)))
    given = _integers(name, axes)
    permutation = tuple(axis + rank if axis < 0 else axis for axis in given)
    if sorted(permutation) != list(range(rank)):
        raise ValueError(f"{name} must be a permutation of the {rank} axes, got {given}")
    return permutation


def permuted(name: str, x: Array, axes: Any) -> Array:
    """Return the transposed view. If NumPy rejects the axes, retry: they may be a generator, or need our message."""
    try:
        return x.transpose(axes)
    except (TypeError, ValueError, OverflowError):
        return x.transpose(as_permutation(name, axes, x.ndim))


def as_shape(shape: Iterable[int], size: int | None = None) -> tuple[int, ...]:
    """Check a shape. If it must hold ``size`` elements, one -1 in it is inferred."""
    given = lengths = _integers("shape", shape)
    if size is not None and given.count(-1) == 1 and (known := -math.prod(given)) > 0:
        lengths = tuple(size // known if length == -1 else length for length in given)
    if min(lengths, default=0) < 0 or len(lengths) > MAX_RANK:
        rule = "" if size is None else ", but for one -1 that can be inferred"
        raise ValueError(f"shape must have at most {MAX_RANK} lengths, none negative{rule}, got {given}")
    if size is not None and math.prod(lengths) != size:
        raise ValueError(f"shape must hold the {size} elements of x, got {given}")
    return lengths
