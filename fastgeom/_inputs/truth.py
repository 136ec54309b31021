"""Validation of evaluation inputs: image ids, classes, and the ground truth's flags and areas."""

from typing import Any, NamedTuple

import numpy as np

from fastgeom._drivers.common.boxes import Boxes
from fastgeom._inputs.arrays import as_array, as_real
from fastgeom._inputs.detections import one_per_box
from fastgeom._inputs.kinds import XYXY
from fastgeom._inputs.labels import are_plain_integers, as_labels, dense_codes, labels_at, small_codes
from fastgeom._kernels.enums import Layout
from fastgeom._typing import Array, ArrayLike


class Side(NamedTuple):
    """The detections or the ground truth, without their all-zero padding rows."""

    boxes: Boxes
    #: The given rows that are left; None for all.
    rows: Array | None
    given_count: int

    def select(self, values: Array) -> Array:
        return values if self.rows is None else values[self.rows]

    def given_rows(self, places: Array) -> Array:
        return places if self.rows is None else self.rows[places]


def without_padding(boxes: Boxes, scores: ArrayLike | None = None) -> Side:
    """Drop all-zero rows, except those with a score above 0. The scores must already be validated."""
    is_padding = boxes.rows[:, 2] == 0  # one column rules out nearly every row, and far more quickly
    if is_padding.any():
        is_padding[is_padding] = ~boxes.rows[is_padding].any(axis=1)
        if scores is not None:
            is_padding &= as_real("scores", scores).reshape(-1) <= 0
    if not is_padding.any():
        return Side(boxes, None, len(boxes))
    rows = np.flatnonzero(~is_padding)
    return Side(boxes[rows], rows, len(boxes))


def check_true_sizes(truth: Boxes) -> None:
    kind, rows = truth.spec.kind, truth.rows
    columns = kind.sizes[:2] if truth.spec.layout == Layout.FOOTPRINT else kind.sizes
    sizes = (
        np.subtract(rows[:, 2:], rows[:, :2], dtype=float) if kind is XYXY else rows[:, columns.start : columns.stop]
    )
    if sizes.min(initial=0) < 0:
        row, advice = (sizes < 0).any(axis=1).argmax(), "drop such rows, or make them zeros if they are padding"
        if kind is XYXY:
            advice = "if the rows are COCO's, use box_convert(truth, 'xywh', 'xyxy')"
        raise ValueError(f"truth must have no negative size, but row {row} is {rows[row].tolist()}; {advice}")


def check_some_in_common(name: str, codes: Array, found: Side, value: Any, true: Side, truth_value: Any) -> None:
    """Raise if detections and ground truth share no value. The codes list the detections first."""
    count = len(found.boxes)
    if 0 < count < len(codes) and codes[0] not in codes[count:] and not np.isin(codes[:count], codes[count:]).any():
        examples = [
            repr(labels_at(name, labels, side.given_count, side.given_rows(np.zeros(1, np.int64)))[0])
            for labels, side in [(value, found), (truth_value, true)]
        ]
        raise ValueError(
            f"{name} and truth_{name} have no value in common, so nothing can match; use one format for both, "
            f"as they start with {examples[0]} and {examples[1]}"
        )


def _joint_codes(name: str, found: Side, value: Any, true: Side, truth_value: Any) -> Array:
    """Return new codes for the detections and then the ground truth. A side with no boxes may omit its labels."""
    count, truth_count, truth_name = len(found.boxes), len(true.boxes), f"truth_{name}"
    if value is None and truth_value is None:
        return np.zeros(count + truth_count, np.int64)
    if value is None and count:
        raise ValueError(f"{truth_name} is given, so {name} must be too")
    if truth_value is None and truth_count:
        raise ValueError(f"{name} is given, so {truth_name} must be too")
    given = [one for one in [(name, value, found), (truth_name, truth_value, true)] if one[1] is not None]
    sets = [(side_name, labels, side.given_count) for side_name, labels, side in given]
    coded = [labels for _, labels, _ in sets] if are_plain_integers(sets) else as_labels(*sets)
    return np.concatenate([side.select(one) for one, (*_, side) in zip(coded, given, strict=True)], dtype=np.int64)


def as_images(found: Side, images: ArrayLike | None, true: Side, truth_images: ArrayLike | None) -> Array:
    """Return the images of both sides as new numbers from 0 to below 2**31, which sort as the images do."""
    return small_codes(_joint_codes("images", found, images, true, truth_images), 2**31)


def as_classes(
    found: Side, labels: ArrayLike | None, true: Side, truth_labels: ArrayLike | None
) -> tuple[Array, Array]:
    """Return the sorted classes, and the class index of each box of both sides. With no labels, the class is 0."""
    codes, rows = dense_codes(_joint_codes("labels", found, labels, true, truth_labels))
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
    if len(names) and not isinstance(names[0], int):  # numbers cannot be misspelled
        check_some_in_common("labels", codes, found, labels, true, truth_labels)
    is_huge = any(isinstance(name, int) and abs(name) >= 2**63 for name in names)
    return names if is_huge else np.array(names.tolist(), None if len(names) else np.int64), codes


def as_marks(name: str, value: ArrayLike | None, true: Side) -> Array:
    if value is None:
        return np.zeros(len(true.boxes), bool)
    return true.select(marks_of(name, value, true.given_count))


def marks_of(name: str, value: ArrayLike, count: int) -> Array:
    """Return per-box flags as a new boolean mask."""
    given = one_per_box(name, as_array(name, value), count, " of truth, as a mask")
    if given.dtype.kind not in "biu" and np.isnan(given := as_real(name, given)).any():
        raise ValueError(f"{name} must not be NaN, but row {np.isnan(given).argmax()} is")
    return np.asarray(given != 0)


def stated_areas(value: ArrayLike, true: Side) -> Array:
    """Return a float64 copy of ``truth_areas``, including padding rows, whose values are not validated."""
    areas = one_per_box("truth_areas", as_real("truth_areas", value), true.given_count, " of truth").astype(float)
    if len(wrong := true.given_rows(np.flatnonzero(~(true.select(areas) >= 0)))):
        raise ValueError(f"truth_areas must not be negative or NaN, but row {wrong[0]} is {areas[wrong[0]]}")
    return areas
