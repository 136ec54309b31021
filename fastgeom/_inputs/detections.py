"""What comes with a set of boxes: scores, labels and a threshold."""

import math
from typing import Any, Final

import numpy as np

from fastgeom._drivers.common.validation import first_nan
from fastgeom._inputs.arrays import FLOAT64, as_array, as_real
from fastgeom._inputs.boxes import as_boxes
from fastgeom._typing import Array, ArrayLike

_MAX_BOXES: Final = 2**31 - 1  # the index holds positions in 32 bits
_INT64: Final = np.dtype(np.int64)


def as_set(name: str, value: ArrayLike, columns: int) -> Array:
    boxes = as_boxes(name, value, columns, _MAX_BOXES)
    check_set(name, boxes.shape)
    return boxes


def check_set(name: str, shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        given = f"one box; pass [{name}]" if len(shape) == 1 else f"a batch of {shape[:-2]}; stack and label the frames"
        raise ValueError(f"{name} must have shape (n, {shape[-1]}), got {given}")


def padded_threshold(name: str, threshold: Any, most: float = 1) -> float:
    """Check a threshold and scale it by 1 + 1e-9, so that rounding cannot lift an equal IoU above it."""
    if type(threshold) is not float:
        number = as_real(name, threshold)
        if number.ndim or threshold is None:
            raise TypeError(f"{name} must be one number, got {threshold!r}")
        threshold = float(number)
    if not 0 <= threshold <= most:
        raise ValueError(f"{name} must lie in [0, {most}], got {threshold}")
    return float(threshold * (1 + 1e-9))


def check_one_per_box(name: str, shape: tuple[int, ...], count: int) -> None:
    if shape != (count,):
        raise ValueError(f"{name} must have shape ({count},), one for each box, got {shape}")


def _one_per_box(name: str, value: ArrayLike, count: int) -> Array:
    array = as_array(name, value)
    check_one_per_box(name, array.shape, count)
    return array


def as_scores(value: ArrayLike, count: int) -> Array:
    """Give contiguous floats that sort as the scores do: the scores, or their ranks if float64 could merge some."""
    given = _one_per_box("scores", value, count)
    scores = as_real("scores", given)
    if not scores.flags.carray:
        scores = np.require(scores, requirements=("C", "A"))
    if (row := first_nan(scores)) >= 0:
        raise ValueError(f"scores must not be NaN, but row {row} is")
    if given.itemsize >= 8 and given.dtype != FLOAT64:  # float64 may not tell them all apart
        return np.unique(given, return_inverse=True)[1].astype(FLOAT64)
    return scores


def as_labels(*sets: tuple[str, ArrayLike, int]) -> list[Array]:
    """Give int64 codes for each (name, labels, count), equal where the labels are equal."""
    arrays = {name: _one_per_box(name, value, count) for name, value, count in sets}
    if all(map(_fits_int64, arrays.values())):
        return [np.require(array, _INT64, ("C", "A")) for array in arrays.values()]
    codes: dict[Any, int] = {}
    results = []
    for name, array in arrays.items():
        known = len(codes)
        try:
            results.append(np.array([codes.setdefault(label, len(codes)) for label in array.tolist()], _INT64))
        except TypeError as error:
            raise TypeError(f"{name} must hold integers, whole-valued floats or strings: {error}") from None
        for label in list(codes)[known:]:
            _check_label(name, label)
    if len({isinstance(label, str) + 2 * isinstance(label, bytes) for label in codes}) > 1:
        raise TypeError(f"{' and '.join(arrays)} must be all numbers, all str or all bytes, got a mixture")
    return results


def labels_of_sets(
    labels1: ArrayLike | None, count1: int, labels2: ArrayLike | None, count2: int | None
) -> tuple[Array | None, Array | None]:
    """Give the codes of one or two sets; ``count2`` is None where there is one."""
    if labels1 is None and labels2 is None:
        return None, None
    if labels1 is not None and labels2 is None and count2 is None:
        return as_labels(("labels1", labels1, count1))[0], None
    if labels1 is None or labels2 is None or count2 is None:
        raise ValueError("labels1 and labels2 must be given for each set of boxes that is given, or for none")
    codes1, codes2 = as_labels(("labels1", labels1, count1), ("labels2", labels2, count2))
    return codes1, codes2


def _fits_int64(labels: Array) -> bool:
    kind = labels.dtype.kind
    if kind in "fu" and labels.size:
        is_whole = kind == "u" or np.array_equal(labels, np.rint(labels))
        return is_whole and float(np.abs(labels).max()) < 2**63
    return kind in "bi"


def _check_label(name: str, label: Any) -> None:
    rule = f"{name} must hold integers, whole-valued floats or strings, got {label!r}"
    if isinstance(label, float | np.floating):
        if not (math.isfinite(label) and label == int(label)):
            raise ValueError(rule)
    elif not isinstance(label, int | np.integer | str | bytes):
        raise TypeError(rule)
