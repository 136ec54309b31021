"""Validation of scores, thresholds, indices and weights."""

from typing import Any, Final, TypeVar

import numpy as np

from fastgeom._drivers.common.validation import first_nan
from fastgeom._inputs.arrays import FLOAT64, as_array, as_exact_array, as_real
from fastgeom._typing import Array, ArrayLike

THRESHOLD_PADDING: Final = 1 + 1e-9

_Values = TypeVar("_Values", bound=Any)  # an array, a tensor or a Dask array


def threshold_number(name: str, threshold: Any) -> float:
    if type(threshold) is int and abs(threshold) < 2**53:
        return float(threshold)
    number = as_real(name, threshold)
    if number.ndim or threshold is None:
        raise TypeError(f"{name} must be one number, got {threshold!r}")
    # np.float32(0.7) stands for 0.7, so take the shortest decimal that rounds to it.
    given = as_array(name, threshold)
    is_short_float = given.dtype.kind == "f" and given.itemsize < 8
    return float(np.format_float_scientific(given.flat[0]) if is_short_float else number)


def padded_threshold(name: str, threshold: Any, maximum: float = 1) -> float:
    """Check a threshold and pad it, so that rounding cannot lift an equal IoU above it."""
    if type(threshold) is not float:
        threshold = threshold_number(name, threshold)
    if not 0 <= threshold <= maximum:
        raise ValueError(f"{name} must lie in [0, {maximum}], got {threshold}")
    return float(threshold * THRESHOLD_PADDING)


def as_indices(name: str, value: ArrayLike, minimum: int, count: int) -> Array:
    """Return a checked int64 copy of some rows of ``count`` boxes."""
    given = as_flat_column(as_array(name, value))
    if given.ndim != 1 or (given.dtype.kind not in "iu" and given.size):
        raise TypeError(f"{name} must be a list of indices, as NMS returns, got {given.dtype} of shape {given.shape}")
    given = given.copy()
    for index in (given.min(), given.max()) if given.size else ():
        if not minimum <= int(index) < count:
            raise ValueError(f"{name} must be indices into the {count:,} boxes{' or -1' * (minimum < 0)}, got {index}")
    return given.astype(np.int64, copy=False)


def as_weights(value: ArrayLike, count: int) -> Array:
    """Return float64 weights, scaled so that no sum of them overflows."""
    weights = one_per_box("weights", as_real("weights", value), count).astype(FLOAT64)
    largest = weights.max(initial=0)
    if not 0 <= weights.min(initial=0) <= largest < np.inf:
        row = np.argmin((weights >= 0) & (weights < np.inf))
        raise ValueError(f"weights must be finite and not negative, but row {row} is {weights[row]}")
    return weights if 1e-100 < largest < 1e100 else weights / (largest or 1)


def as_flat_column(values: _Values) -> _Values:
    """Flatten the shape (n, 1), as from a slice or a one-column DataFrame, to (n,)."""
    flat: _Values = values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values
    return flat


def one_per_box(name: str, values: _Values, count: int, other_forms: str = "") -> _Values:
    flat = as_flat_column(values)
    if flat.shape != (count,):
        shape = tuple(values.shape)
        raise ValueError(f"{name} must have shape ({count},), one for each box{other_forms}, got {shape}")
    return flat


def as_scores(value: ArrayLike, count: int) -> Array:
    """Return a contiguous array that sorts like the scores: the scores, or their ranks if no native dtype fits."""
    given = one_per_box("scores", as_exact_array("scores", value), count)
    if given.dtype.kind in "iu" and given.itemsize == 8:
        return np.require(given, given.dtype.newbyteorder("="), ("C", "A"))
    scores = as_real("scores", given)
    if not scores.flags.carray:
        scores = np.require(scores, requirements=("C", "A"))
    if (row := first_nan(scores)) >= 0:
        raise ValueError(f"scores must not be NaN, but row {row} is")
    if given.dtype == object:  # unlike NumPy's integers, Python's compare exactly with floats
        given = np.array([int(item) if isinstance(item, np.integer) else item for item in given], object)
    if given.itemsize >= 8 and given.dtype != FLOAT64 and not np.array_equal(scores.astype(given.dtype), given):
        return np.unique(given, return_inverse=True)[1].astype(FLOAT64)
    return scores
