"""What comes with detections and the truth: each side's images and classes, the ignored rows, and the thresholds."""

from typing import Any, NamedTuple

import numpy as np

from fastgeom._drivers.common.boxes import Boxes
from fastgeom._inputs.arrays import as_array, as_real
from fastgeom._inputs.detections import one_per_box, threshold_number
from fastgeom._inputs.labels import as_labels, dense_codes, labels_at
from fastgeom._inputs.warning import warn
from fastgeom._typing import Array, ArrayLike


class Side(NamedTuple):
    """The detections or the truth, less the rows of zeros that pad them."""

    boxes: Boxes
    #: The given rows that are left; None for all.
    rows: Array | None
    given_count: int

    def select(self, values: Array) -> Array:
        return values if self.rows is None else values[self.rows]

    def given_rows(self, places: Array) -> Array:
        return places if self.rows is None else self.rows[places]


def without_padding(boxes: Boxes) -> Side:
    is_padding = boxes.rows[:, 2] == 0  # one column rules out nearly every row, and far more quickly
    is_padding[is_padding] = ~boxes.rows[is_padding].any(axis=1)
    if not is_padding.any():
        return Side(boxes, None, len(boxes))
    rows = np.flatnonzero(~is_padding)
    return Side(boxes[rows], rows, len(boxes))


def _joint_codes(name: str, item: str, found: Side, value: Any, true: Side, truth_value: Any) -> tuple[Array, Array]:
    """Give `dense_codes` of both sides, the detections first. A side with no boxes may leave its labels out."""
    count, truth_count, truth_name = len(found.boxes), len(true.boxes), f"truth_{name}"
    if value is None and truth_value is None:
        return dense_codes(np.zeros(count + truth_count, np.int64))
    if value is None and count:
        raise ValueError(f"{truth_name} is given, so {name} must be too")
    if truth_value is None and truth_count:
        raise ValueError(f"{name} is given, so {truth_name} must be too")
    given = [one for one in [(name, value, found), (truth_name, truth_value, true)] if one[1] is not None]
    coded = as_labels(*((side_name, labels, side.given_count) for side_name, labels, side in given))
    codes, rows = dense_codes(np.concatenate([side.select(one) for one, (*_, side) in zip(coded, given, strict=True)]))
    has_detections = np.zeros(len(rows), bool)
    has_detections[codes[:count]] = True
    if count and truth_count and not has_detections[codes[count:]].any():
        warn(f"{name} and {truth_name} have no {item} in common, so nothing can match")
    return codes, rows


def as_images(found: Side, images: ArrayLike | None, true: Side, truth_images: ArrayLike | None) -> Array:
    """Number the images of both sides from 0."""
    return _joint_codes("images", "image", found, images, true, truth_images)[0]


def as_classes(
    found: Side, labels: ArrayLike | None, true: Side, truth_labels: ArrayLike | None
) -> tuple[Array, Array]:
    """Give the sorted classes, and the place among them of each box of both sides. With no labels, the class is 0."""
    codes, rows = _joint_codes("labels", "class", found, labels, true, truth_labels)
    if labels is None and truth_labels is None:
        return np.zeros(1, np.int64), codes
    names = np.empty(len(rows), object)
    for name, value, side, start in [
        ("labels", labels, found, 0),
        ("truth_labels", truth_labels, true, len(found.boxes)),
    ]:
        here = np.flatnonzero((rows >= start) & (rows < start + len(side.boxes)))
        if len(here) and value is not None:
            seen = labels_at(name, value, side.given_count, side.given_rows(rows[here] - start))
            if isinstance(seen[0], tuple):
                raise ValueError(f"{name} must have one class for each box, got {len(seen[0])} parts")
            names[here] = seen
    order = np.argsort(names, kind="stable")
    is_huge = any(isinstance(name, int) and abs(name) >= 2**63 for name in names)
    classes = names[order] if is_huge else np.array(names[order].tolist(), None if len(names) else np.int64)
    return classes, np.argsort(order).astype(np.int64)[codes]


def as_ignored(ignore: ArrayLike | None, true: Side) -> Array:
    if ignore is None:
        return np.zeros(len(true.boxes), bool)
    given = one_per_box("ignore", as_array("ignore", ignore), true.given_count, " of truth, as a mask")
    marks = given if given.dtype == bool else as_real("ignore", given)
    if np.isnan(marks).any():
        raise ValueError(f"ignore must not be NaN, but row {np.isnan(marks).argmax()} is")
    return true.select(np.not_equal(marks, 0))


def as_thresholds(value: Any, may_be_zero: bool) -> Array:
    given = as_array("thresholds", value)
    if given.ndim > 1 or not given.size:
        raise ValueError(f"thresholds must be one number or a list of them, got shape {given.shape}")
    thresholds = np.array([threshold_number("thresholds", one) for one in given.reshape(-1)])
    if not np.all((thresholds >= 0 if may_be_zero else thresholds > 0) & (thresholds <= 1)):
        raise ValueError(f"thresholds must lie in {'[' if may_be_zero else '('}0, 1], got {thresholds.tolist()}")
    return thresholds
