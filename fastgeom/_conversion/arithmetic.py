"""Wrappers for operations that differ between NumPy and PyTorch, so that each conversion is written once for both.

On tensors, none of them synchronises with the device or copies constants to it.
"""

import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from fastgeom._typing import Array

#: An array or a tensor of float64, with one field to a row, so that ``x, y, ... = fields`` unpacks it.
Fields: TypeAlias = Any


def library_of(values: Fields) -> Any:
    return np if isinstance(values, np.ndarray) else sys.modules["torch"]


def stack(fields: Fields | Sequence[Fields]) -> Fields:
    if not isinstance(fields, list):
        return fields
    return np.array(fields) if isinstance(fields[0], np.ndarray) else library_of(fields[0]).stack(fields)


def reordered(fields: Fields, order: Sequence[int]) -> Fields:
    return stack([fields[k] for k in order])


def at_least_zero(values: Fields) -> Fields:
    return np.maximum(values, 0) if isinstance(values, np.ndarray) else values.clamp(min=0)


def clipped(values: Fields, low: float, high: float) -> Fields:
    return np.minimum(np.maximum(values, low), high) if isinstance(values, np.ndarray) else values.clamp(low, high)


def greater(first: Fields, second: Fields) -> Fields:
    """Return the element-wise maximum. At a tie, the gradient goes to the second argument."""
    return np.maximum(first, second) if isinstance(first, np.ndarray) else first.where(second < first, second)


def min_along(values: Fields) -> Fields:
    return np.minimum.reduce(values) if isinstance(values, np.ndarray) else values.amin(0)


def max_along(values: Fields, axis: int | tuple[int, ...] = 0) -> Fields:
    return np.maximum.reduce(values, axis) if isinstance(values, np.ndarray) else values.amax(axis)


def as_numbers(mask: Fields) -> Fields:
    """Convert a mask to numbers explicitly: a tensor of bools times a number would be float32."""
    return mask.astype(np.float64) if isinstance(mask, np.ndarray) else mask.double()


def rounded_to_float32(values: Fields) -> Fields:
    return values.astype(np.float32) if isinstance(values, np.ndarray) else values.float()


def constant(values: Fields) -> Fields:
    return values if isinstance(values, np.ndarray) else values.detach()


def nudged(values: Fields, wanted: Fields) -> Fields:
    """Return ``wanted``, which differs only by rounding, with the gradient of ``values``."""
    return wanted if isinstance(values, np.ndarray) else wanted.detach() + (values - values.detach())


def take_along(values: Fields, indices: Fields) -> Fields:
    if isinstance(values, np.ndarray):
        return np.take_along_axis(values, indices, 0)
    return values.take_along_dim(indices, 0)


def rising_order(values: Fields) -> Fields:
    if isinstance(values, np.ndarray):
        return values.argsort(axis=0, kind="stable")
    return values.argsort(dim=0, stable=True)


def weighted_sums(table: Array, values: Fields) -> Fields:
    """Multiply a small matrix by ``values``, along their first axis."""
    if isinstance(values, np.ndarray):
        return np.tensordot(table, values, 1)
    return stack([sum(weight * one for weight, one in zip(row, values, strict=True)) for row in table.tolist()])


def dot_products(first: Fields, second: Fields) -> Fields:
    """Return the pairwise dot products of two lists of vectors. PyTorch's einsum would call cuBLAS."""
    if isinstance(first, np.ndarray):
        return np.einsum("skn,akn->san", first, second)
    return (first[:, None] * second).sum(2)
