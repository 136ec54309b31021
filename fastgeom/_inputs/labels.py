"""Labels, as int64 codes that are equal where the labels are equal, and sort as they do."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Final

import numpy as np

from fastgeom._inputs.arrays import as_exact_array, length_of
from fastgeom._inputs.detections import one_per_box, padded_threshold
from fastgeom._inputs.frames import columns_of, is_frame
from fastgeom._inputs.label_values import RULE, check_spelled_alike, checked_value, plain_value, times_as_text
from fastgeom._typing import Array, ArrayLike

_INT64: Final = np.dtype(np.int64)
_BLOCK: Final = 2**14  # rows; a short temporary array needs no new pages


def are_plain_integers(sets: Iterable[tuple[str, Any, int]]) -> bool:
    return all(type(value) is np.ndarray and value.dtype.kind == "i" and value.shape == (n,) for _, value, n in sets)


def as_labels(*sets: tuple[str, ArrayLike, int]) -> list[Array]:
    """Return the codes for each (name, labels, count). Multi-part labels are equal if all their parts are."""
    if are_plain_integers(sets):
        return [np.require(value, _INT64, ("C", "A")) for _, value, _ in sets]  # the usual case, which must be quick
    parts = {
        name: [_as_part(name, part, count) for part in label_parts(name, value, count)] for name, value, count in sets
    }
    filled = {name: arrays for name, arrays in parts.items() if len(arrays[0])}  # `[]` matches any number of parts
    if len(set(map(len, filled.values()))) > 1:
        counts = " and ".join(str(len(arrays)) for arrays in filled.values())
        raise ValueError(f"{' and '.join(filled)} must have the same number of parts, got {counts}")
    codes = [_codes(dict(zip(filled, arrays, strict=True))) for arrays in zip(*filled.values(), strict=True)]
    joint = dict(zip(filled, _combine(codes) if codes else [], strict=True))
    return [joint[name] if name in joint else np.empty(0, _INT64) for name in parts]


def label_parts(name: str, value: Any, count: int, read: Callable[[str, Any], Any] = as_exact_array) -> list[Any]:
    """Split a tuple of K sequences, or N rows of K, into the K parts. Anything else is one part."""
    if is_frame(value):
        return columns_of(value) or [()]
    if isinstance(value, list | tuple) and value and length_of(value[0]) is not None:
        is_tuple = isinstance(value, tuple)
        is_square = len(value) == count and length_of(value[0]) == count
        if is_square and count > 1 and isinstance(value[0], tuple if is_tuple else np.ndarray):
            raise ValueError(f"{name} could be {count} parts or {count} rows; pass a tuple of arrays, or one 2D array")
        if is_tuple and (length_of(value[0]) == count or len(value) != count):
            return list(value)
    table = read(name, value)
    if table.shape == (0, 0):
        return [table.ravel()]
    if table.ndim == 2 and table.shape[0] == count and table.shape[1]:
        return list(table.T)
    return [table]


def labels_of_sets(
    labels1: ArrayLike | None, count1: int, labels2: ArrayLike | None, count2: int | None
) -> tuple[Array | None, Array | None]:
    """Return the codes of one or two sets; ``count2`` is None where there is one."""
    if labels1 is None and labels2 is None:
        return None, None
    if labels1 is not None and labels2 is None and count2 is None:
        return as_labels(("labels1", labels1, count1))[0], None
    if labels1 is None or labels2 is None or count2 is None:
        raise ValueError("labels1 and labels2 must be given for each set of boxes that is given, or for none")
    codes1, codes2 = as_labels(("labels1", labels1, count1), ("labels2", labels2, count2))
    return codes1, codes2


def dense_codes(codes: Array) -> tuple[Array, Array]:
    """Renumber codes from 0, keeping their order. Return the new codes (maybe the same array) and a row for each."""
    if not len(codes):
        return codes, codes
    lowest = int(codes.min())
    spread = int(codes.max()) - lowest + 1
    if spread > 4 * len(codes):
        _, rows, dense = np.unique(codes, return_index=True, return_inverse=True)
        return dense.astype(_INT64, copy=False), rows
    rows, offsets = np.full(spread, -1), codes - lowest if lowest else codes
    for start in range(0, len(codes), _BLOCK):
        rows[offsets[start : start + _BLOCK]] = np.arange(start, min(start + _BLOCK, len(codes)))
    is_seen = rows >= 0
    return offsets if is_seen.all() else (np.cumsum(is_seen, dtype=_INT64) - 1).take(offsets), rows[is_seen]


def small_codes(codes: Array, limit: int) -> Array:
    """Renumber codes only if some are negative, or not below the limit."""
    return codes if 0 <= codes.min(initial=0) <= codes.max(initial=0) < limit else dense_codes(codes)[0]


def labels_at(name: str, value: ArrayLike, count: int, rows: Array) -> list[Any]:
    """Return the labels of some rows as plain values. One with several parts is a tuple."""
    parts = [_as_part(name, part, count)[rows].tolist() for part in label_parts(name, value, count)]
    parts = [[checked_value(name, label) for label in part] for part in parts]
    return parts[0] if len(parts) == 1 else list(zip(*parts, strict=True))


def thresholds_by_row(thresholds: Mapping[Any, Any], labels: ArrayLike | None, codes: Array | None) -> Array:
    """Return the padded threshold of each row's label."""
    if labels is None or codes is None:
        raise ValueError("iou_threshold is a mapping from label to threshold, so labels must be given")
    dense, rows = dense_codes(codes)
    given = thresholds_of_labels("iou_threshold", thresholds, labels_at("labels", labels, len(codes), rows))
    return np.array([padded_threshold(name, value) for name, value in given], float)[dense]


def thresholds_of_labels(name: str, thresholds: Mapping[Any, Any], labels: list[Any]) -> Iterator[tuple[str, Any]]:
    """Return each label's entry: its name for an error, and its value."""
    keys = {plain_value(key): key for key in thresholds}
    for label in labels:
        try:
            yield f"{name}[{label!r}]", thresholds[keys.get(label, label)]
        except KeyError:
            raise ValueError(f"{name} must have a threshold for each label, but has none for {label!r}") from None


def _as_part(name: str, part: ArrayLike, count: int) -> Array:
    array = one_per_box(name, as_exact_array(name, part), count, f"; or ({count}, k), or be a tuple of k such arrays")
    if array.dtype.kind != "M":
        return array
    times, places = np.unique(array, return_inverse=True)
    if np.isnat(times).any():
        raise ValueError(f"{name} must have no missing values, got NaT; drop or fill them first")
    return times_as_text(times).astype(object)[places]


def _combine(codes: list[list[Array]]) -> list[Array]:
    """Combine the codes of a label's parts into one code per row, treating the parts as digits of a number."""
    if len(codes) == 1:
        return codes[0]
    joint, *others = (sets[0] if len(sets) == 1 else np.concatenate(sets) for sets in codes)
    joint = joint - joint.min() if int(joint.max()) - int(joint.min()) < 2**63 else dense_codes(joint)[0]
    size = int(joint.max()) + 1
    for part in others:
        lowest, spread = int(part.min()), int(part.max()) - int(part.min()) + 1
        if size * spread >= 2**63:  # ranks are below 2**32, so two of them fit
            joint, part = (np.unique(digits, return_inverse=True)[1].astype(_INT64) for digits in (joint, part))
            size, lowest, spread = int(joint.max()) + 1, 0, int(part.max()) + 1
        joint *= spread
        joint += part - lowest if lowest else part
        size *= spread
    return np.split(joint, np.cumsum([len(one) for one in codes[0][:-1]], dtype=int))


def _codes(arrays: Mapping[str, Array]) -> list[Array]:
    if all(map(_fits_int64, arrays.values())):
        return [np.require(array, _INT64, ("C", "A")) for array in arrays.values()]
    codes: dict[int | str | bytes, int] = {}
    results, values_by_set = [], {}
    for name, array in arrays.items():
        labels = array.tolist()
        try:
            distinct = dict.fromkeys(labels)
        except TypeError as error:
            raise TypeError(f"{name} {RULE}: {error}") from None
        values = values_by_set[name] = [checked_value(name, label) for label in distinct]
        code_of = {label: codes.setdefault(value, len(codes)) for label, value in zip(distinct, values, strict=True)}
        results.append(np.fromiter(map(code_of.__getitem__, labels), _INT64, len(labels)))
    if len({isinstance(label, str) + 2 * isinstance(label, bytes) for label in codes}) > 1:
        raise TypeError(f"{' and '.join(arrays)} must be all numbers, all str or all bytes, got a mixture")
    if len(values_by_set) == 2:
        check_spelled_alike(values_by_set)
    ranks = np.empty(len(codes), _INT64)  # so that the codes sort as the labels do
    ranks[[codes[value] for value in sorted(codes)]] = np.arange(len(codes))
    return [ranks.take(result) for result in results]


def _fits_int64(labels: Array) -> bool:
    kind = labels.dtype.kind
    if kind in "fu" and labels.size:
        is_whole = kind == "u" or np.array_equal(labels, np.rint(labels))
        return is_whole and float(np.abs(labels).max()) < 2**63
    return kind in "bi"
