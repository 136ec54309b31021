"""What comes with detections and the truth: each side's images and classes, the ignored rows, and the thresholds."""

import warnings
from typing import Any

import numpy as np

from fastgeom._inputs.arrays import as_array, as_real
from fastgeom._inputs.detections import check_one_per_box, threshold_number
from fastgeom._inputs.labels import as_labels, dense_codes, labels_at
from fastgeom._typing import Array, ArrayLike

# A name, what was given under it, and the number of boxes on its side.
Side = tuple[str, Any, int]


def _joint_codes(found: Side, true: Side) -> tuple[Array, Array]:
    """Give `dense_codes` of both sides, the detections first. A side with no boxes may leave its labels out."""
    if found[1] is None and true[1] is None:
        return dense_codes(np.zeros(found[2] + true[2], np.int64))
    for (name, value, count), (other, _, _) in [(found, true), (true, found)]:
        if value is None and count:
            raise ValueError(f"{other} is given, so {name} must be too")
    sides = [(name, () if value is None else value, count) for name, value, count in (found, true)]
    return dense_codes(np.concatenate(as_labels(*sides)))


def as_images(images: ArrayLike | None, count: int, truth_images: ArrayLike | None, truth_count: int) -> Array:
    """Number the images of both sides from 0."""
    codes, rows = _joint_codes(("images", images, count), ("truth_images", truth_images, truth_count))
    has_detections = np.zeros(len(rows), bool)
    has_detections[codes[:count]] = True
    if count and truth_count and not has_detections[codes[count:]].any():
        warnings.warn("images and truth_images have no image in common, so nothing can match", stacklevel=3)
    return codes


def as_classes(
    labels: ArrayLike | None, count: int, truth_labels: ArrayLike | None, truth_count: int
) -> tuple[Array, Array]:
    """Give the sorted classes, and the place among them of each box of both sides. With no labels, the class is 0."""
    codes, rows = _joint_codes(("labels", labels, count), ("truth_labels", truth_labels, truth_count))
    if labels is None and truth_labels is None:
        return np.zeros(1, np.int64), codes
    names = np.empty(len(rows), object)
    for name, value, size, start in [("labels", labels, count, 0), ("truth_labels", truth_labels, truth_count, count)]:
        here = np.flatnonzero((rows >= start) & (rows < start + size))
        if len(here) and value is not None:
            found = labels_at(name, value, size, rows[here] - start)
            if isinstance(found[0], tuple):
                raise ValueError(f"{name} must have one class for each box, got {len(found[0])} parts")
            names[here] = found
    order = np.argsort(names, kind="stable")
    is_huge = any(isinstance(name, int) and abs(name) >= 2**63 for name in names)
    classes = names[order] if is_huge else np.array(names[order].tolist(), None if len(names) else np.int64)
    return classes, np.argsort(order).astype(np.int64)[codes]


def as_ignored(ignore: ArrayLike | None, count: int) -> Array:
    if ignore is None:
        return np.zeros(count, bool)
    given = as_array("ignore", ignore)
    check_one_per_box("ignore", given.shape, count, " of truth, as a mask")
    marks = given if given.dtype == bool else as_real("ignore", given)
    if np.isnan(marks).any():
        raise ValueError(f"ignore must not be NaN, but row {np.isnan(marks).argmax()} is")
    return np.not_equal(marks, 0)


def as_thresholds(value: Any, may_be_zero: bool) -> Array:
    given = as_array("thresholds", value)
    if given.ndim > 1 or not given.size:
        raise ValueError(f"thresholds must be one number or a list of them, got shape {given.shape}")
    thresholds = np.array([threshold_number("thresholds", one) for one in given.reshape(-1)])
    if not np.all((thresholds >= 0 if may_be_zero else thresholds > 0) & (thresholds <= 1)):
        raise ValueError(f"thresholds must lie in {'[' if may_be_zero else '('}0, 1], got {thresholds.tolist()}")
    return thresholds
