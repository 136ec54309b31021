"""Labels, as int64 codes that are equal where the labels are equal."""

import math
from collections.abc import Mapping
from typing import Any, Final

import numpy as np

from fastgeom._inputs.arrays import as_exact_array, check_not_missing, length_of
from fastgeom._inputs.detections import check_one_per_box, padded_threshold
from fastgeom._typing import Array, ArrayLike

_INT64: Final = np.dtype(np.int64)


def as_labels(*sets: tuple[str, ArrayLike, int]) -> list[Array]:
    """Give the codes for each (name, labels, count). Labels with several parts are equal if every part is."""
    if all(type(value) is np.ndarray and value.dtype.kind == "i" and value.shape == (n,) for _, value, n in sets):
        return [np.require(value, _INT64, ("C", "A")) for _, value, _ in sets]  # the usual case, which must be quick
    parts = {
        name: [_as_part(name, part, count) for part in label_parts(name, value, count)] for name, value, count in sets
    }
    filled = {name: arrays for name, arrays in parts.items() if len(arrays[0])}  # `[]` suits any number of parts
    if len(set(map(len, filled.values()))) > 1:
        counts = " and ".join(str(len(arrays)) for arrays in filled.values())
        raise ValueError(f"{' and '.join(filled)} must have equally many parts, got {counts}")
    codes = [_codes(dict(zip(filled, arrays, strict=True))) for arrays in zip(*filled.values(), strict=True)]
    joint = dict(zip(filled, _combine(codes) if codes else [], strict=True))
    return [joint[name] if name in joint else np.empty(0, _INT64) for name in parts]


def label_parts(name: str, value: Any, count: int) -> list[Any]:
    """Split a tuple of K sequences, or N rows of K, into the K parts. Anything else is one part."""
    if isinstance(value, list | tuple) and value and length_of(value[0]) is not None:
        is_tuple = isinstance(value, tuple)
        if len(value) == length_of(value[0]) == count > 1 and isinstance(value[0], tuple if is_tuple else np.ndarray):
            raise ValueError(f"{name} could be {count} parts or {count} rows; pass a tuple of arrays, or one 2D array")
        if is_tuple and (length_of(value[0]) == count or len(value) != count):
            return list(value)
    table = value if hasattr(value, "chunks") else as_exact_array(name, value)  # a Dask array stays lazy
    if table.shape == (0, 0):  # a data frame with no columns
        return [table.ravel()]
    if table.ndim == 2 and table.shape[0] == count and table.shape[1]:
        if hasattr(value, "iloc"):  # a data frame's columns keep their own dtypes
            return [value.iloc[:, column] for column in range(table.shape[1])]
        return list(table.T)
    return [table]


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


def dense_codes(codes: Array) -> tuple[Array, Array]:
    """Renumber codes from 0 in rising order. Give the new codes, and for each of them a row that has it."""
    if not len(codes):
        return codes, codes
    lowest = int(codes.min())
    spread = int(codes.max()) - lowest + 1
    if spread > 4 * len(codes):
        _, rows, dense = np.unique(codes, return_index=True, return_inverse=True)
        return dense.astype(_INT64, copy=False), rows
    rows, offsets = np.full(spread, -1), codes - lowest
    rows[offsets] = np.arange(len(codes))
    return (np.cumsum(rows >= 0, dtype=_INT64) - 1)[offsets], rows[rows >= 0]


def labels_at(name: str, value: ArrayLike, count: int, rows: Array) -> list[Any]:
    """Give the labels of some rows as Python's objects. One with several parts is a tuple."""
    parts = [_as_part(name, part, count)[rows].tolist() for part in label_parts(name, value, count)]
    parts = [[label if isinstance(label, str | bytes) else int(label) for label in part] for part in parts]
    return parts[0] if len(parts) == 1 else list(zip(*parts, strict=True))


def thresholds_by_row(thresholds: Mapping[Any, Any], labels: ArrayLike | None, codes: Array | None) -> Array:
    """Give each row the padded threshold of its label."""
    if labels is None or codes is None:
        raise ValueError("iou_threshold is a mapping from label to threshold, so labels must be given")
    dense, rows = dense_codes(codes)
    values = []
    for label in labels_at("labels", labels, len(codes), rows):
        try:
            values.append(padded_threshold(f"iou_threshold[{label!r}]", thresholds[label]))
        except KeyError:
            raise ValueError(
                f"iou_threshold must have a threshold for each label, but has none for {label!r}"
            ) from None
    return np.array(values, float)[dense]


def _as_part(name: str, part: ArrayLike, count: int) -> Array:
    array = as_exact_array(name, part)
    check_one_per_box(name, array.shape, count, f"; or ({count}, k), or be a tuple of k such arrays")
    return array


def _combine(codes: list[list[Array]]) -> list[Array]:
    """Give each set's joint codes, from each part's codes of each set. The parts are the digits of one number."""
    if len(codes) == 1:
        return codes[0]
    joint, size = np.zeros(1, _INT64), 1
    for part in map(np.concatenate, codes):
        lowest, spread = int(part.min()), int(part.max()) - int(part.min()) + 1
        if size * spread >= 2**63:  # ranks are below 2**32, so two of them fit
            joint, part = (np.unique(digits, return_inverse=True)[1].astype(_INT64) for digits in (joint, part))
            size, lowest, spread = int(joint.max()) + 1, 0, int(part.max()) + 1
        joint, size = joint * spread + (part - lowest), size * spread
    return np.split(joint, np.cumsum([len(one) for one in codes[0][:-1]], dtype=int))


def _codes(arrays: Mapping[str, Array]) -> list[Array]:
    if all(map(_fits_int64, arrays.values())):
        return [np.require(array, _INT64, ("C", "A")) for array in arrays.values()]
    codes: dict[Any, int] = {}
    results = []
    for name, array in arrays.items():
        labels = array.tolist()
        try:
            new = [label for label in dict.fromkeys(labels) if label not in codes]
        except TypeError as error:
            raise TypeError(f"{name} must hold integers, whole-valued floats or strings: {error}") from None
        for label in new:
            _check_label(name, label)
            codes[label] = len(codes)
        results.append(np.fromiter(map(codes.__getitem__, labels), _INT64, len(labels)))
    if len({isinstance(label, str) + 2 * isinstance(label, bytes) for label in codes}) > 1:
        raise TypeError(f"{' and '.join(arrays)} must be all numbers, all str or all bytes, got a mixture")
    return results


def _fits_int64(labels: Array) -> bool:
    kind = labels.dtype.kind
    if kind in "fu" and labels.size:
        is_whole = kind == "u" or np.array_equal(labels, np.rint(labels))
        return is_whole and float(np.abs(labels).max()) < 2**63
    return kind in "bi"


def _check_label(name: str, label: Any) -> None:
    check_not_missing(name, label)
    rule = f"{name} must hold integers, whole-valued floats or strings, got {label!r}"
    if isinstance(label, float | np.floating):
        if not (math.isfinite(label) and label == int(label)):
            raise ValueError(rule)
    elif not isinstance(label, int | np.integer | str | bytes):
        raise TypeError(rule)
