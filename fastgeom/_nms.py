"""Non-maximum suppression."""

from collections.abc import Iterator, Mapping
from typing import Any, Final, Literal

import numpy as np

from fastgeom._drivers.common.team import ALONE
from fastgeom._drivers.common.validation import are_clean_detections
from fastgeom._drivers.overlap.nms import falling_keys, suppress
from fastgeom._drivers.overlap.small_nms import MAX_BOXES, suppress_few
from fastgeom._inputs.arrays import check_not_missing
from fastgeom._inputs.detections import THRESHOLD_PADDING, as_scores, as_set, padded_threshold
from fastgeom._inputs.kinds import COLUMNS, layout_of, rotated_layout
from fastgeom._inputs.labels import as_labels, thresholds_by_row
from fastgeom._inputs.options import MODES, choice, integer
from fastgeom._kernels.enums import Layout, Measure
from fastgeom._runtime import team_for
from fastgeom._typing import Array, ArrayLike, ZOrigin

_MODES: Final = {mode: MODES[mode] for mode in ("iou", "ios")}
_SMALLEST_SPLIT: Final = 2048  # boxes: two of the driver's regions
_GROWTH: Final = 4  # so all the tries that keep too few cost at most a third of the whole


def nms_rotated(
    boxes: ArrayLike,
    scores: ArrayLike,
    iou_threshold: float | Mapping[Any, float],
    labels: ArrayLike | None = None,
    clockwise: bool = True,
    *,
    mode: Literal["iou", "ios"] = "iou",
    max_keep: int | None = None,
    return_owner: bool = False,
    threads: int | None = None,
) -> Any:
    """Keep each rotated box that no better kept box overlaps by more than the threshold.

    Parameters
    ----------
    boxes : array_like, shape (N, 5)
        Rows of ``cx, cy, w, h, angle``. Empty boxes overlap nothing, so they are kept.
    scores : array_like, shape (N,)
        Any real numbers but NaN, compared at their own precision.
    iou_threshold : float, or a mapping from each label to one
        From 0 to 1. An overlap of exactly the threshold does not suppress. A label with several parts is a tuple.
    labels : array_like, shape (N,) or (N, K), optional
        Integers, whole-valued floats or strings. Only boxes with equal labels suppress each other. A label may have
        several parts, which must all be equal: the columns of an array, or a tuple such as ``(image, cls)``.
    clockwise : bool
        As in :func:`box_iou_rotated`.
    mode : {"iou", "ios"}
        Measure the overlap against the union, or against the smaller box.
    max_keep : int, optional
        Keep at most this many, over all labels together. NMS stops once it has found them.
    return_owner : bool
        Also give each box's owner.
    threads : int, optional
        By default, OpenMP's current maximum.

    Returns
    -------
    kept : ndarray of int64
        Indices by falling score, and equal scores by rising index.
    owner : ndarray of int64, shape (N,)
        With ``return_owner``: the best-scoring kept box that suppressed each box, or the box itself if it is kept. It
        is -1 where ``max_keep`` cut the owner off.

    Examples
    --------
    >>> boxes = [[0, 0, 4, 2, 0.1], [0, 0, 4, 2, 0.2], [9, 9, 4, 2, 0]]
    >>> fastgeom.nms_rotated(boxes, [0.7, 0.9, 0.8], 0.5, return_owner=True)
    (array([1, 2]), array([1, 1, 2]))
    >>> fastgeom.nms_rotated(boxes, [0.7, 0.9, 0.8], 0.5, ["car", "van", "car"])
    array([1, 2, 0])
    >>> fastgeom.nms_rotated([], [], 0.5)
    array([], dtype=int64)
    """
    return nms_of(
        boxes,
        COLUMNS["rotated"],
        rotated_layout(clockwise),
        scores,
        iou_threshold,
        labels,
        mode,
        max_keep,
        return_owner,
        threads,
    )


def nms_quadri(
    boxes: ArrayLike,
    scores: ArrayLike,
    iou_threshold: float | Mapping[Any, float],
    labels: ArrayLike | None = None,
    *,
    mode: Literal["iou", "ios"] = "iou",
    max_keep: int | None = None,
    return_owner: bool = False,
    threads: int | None = None,
) -> Any:
    """Do as :func:`nms_rotated` does, for quadrilaterals of shape (N, 8) or (N, 4, 2).

    Examples
    --------
    >>> fastgeom.nms_quadri([[0, 0, 2, 0, 2, 2, 0, 2], [0, 0, 2, 0, 1, 2, 0, 2]], [0.5, 0.6], 0.7)
    array([1])
    """
    return nms_of(
        boxes, COLUMNS["quadri"], Layout.QUADRI, scores, iou_threshold, labels, mode, max_keep, return_owner, threads
    )


def nms_3d(
    boxes: ArrayLike,
    scores: ArrayLike,
    iou_threshold: float | Mapping[Any, float],
    labels: ArrayLike | None = None,
    *,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    mode: Literal["iou", "ios"] = "iou",
    max_keep: int | None = None,
    return_owner: bool = False,
    threads: int | None = None,
) -> Any:
    """Do as :func:`nms_rotated` does, for 3D boxes of shape (N, 7). ``z_origin`` and ``bev`` are :func:`box_iou_3d`'s.

    Examples
    --------
    >>> stacked = [[0, 0, 0, 4, 2, 1, 0], [0, 0, 1, 4, 2, 1, 0]]
    >>> fastgeom.nms_3d(stacked, [0.9, 0.8], 0.5), fastgeom.nms_3d(stacked, [0.9, 0.8], 0.5, bev=True)
    (array([0, 1]), array([0]))
    """
    return nms_of(
        boxes,
        COLUMNS["3d"],
        layout_of("3d", z_origin, bev),
        scores,
        iou_threshold,
        labels,
        mode,
        max_keep,
        return_owner,
        threads,
    )


def nms_cuboid(
    boxes: ArrayLike,
    scores: ArrayLike,
    iou_threshold: float | Mapping[Any, float],
    labels: ArrayLike | None = None,
    *,
    mode: Literal["iou", "ios"] = "iou",
    max_keep: int | None = None,
    return_owner: bool = False,
    threads: int | None = None,
) -> Any:
    """Do as :func:`nms_rotated` does, for the (N, 10) cuboids of :func:`box_iou_cuboid`.

    Examples
    --------
    >>> fastgeom.nms_cuboid([[0, 0, 0, 4, 2, 2, 1, 0, 0, 0], [0, 0, 0, 4, 2, 2, 1, 0.1, 0, 0]], [0.5, 0.6], 0.7)
    array([1])
    """
    columns, layout = COLUMNS["cuboid"], Layout.ROTATED_3D
    return nms_of(boxes, columns, layout, scores, iou_threshold, labels, mode, max_keep, return_owner, threads)


def nms_of(
    boxes: Any,
    columns: int,
    layout: Layout,
    scores: Any,
    iou_threshold: float | Mapping[Any, float],
    labels: ArrayLike | None,
    mode: str,
    max_keep: int | None,
    return_owner: bool,
    threads: int | None,
) -> Array | tuple[Array, Array]:
    # A tracker makes tiny calls all day, and checking those in Python would take longer than the NMS.
    threshold: Any
    if are_clean_detections(boxes, columns, MAX_BOXES, scores, iou_threshold):
        threshold = iou_threshold * THRESHOLD_PADDING  # type: ignore[operator]
    else:
        boxes = as_set("boxes", boxes, columns)
        scores = as_scores(scores, len(boxes))
        threshold = None if isinstance(iou_threshold, Mapping) else padded_threshold("iou_threshold", iou_threshold)
    count, measure = len(boxes), choice("mode", mode, _MODES)
    codes = None if labels is None else as_labels(("labels", labels, count))[0]
    if threshold is None:
        threshold = thresholds_by_row(iou_threshold, labels, codes)  # type: ignore[arg-type]
    most = count if max_keep is None else min(integer("max_keep", max_keep, 0), count)
    if return_owner is not False:
        check_not_missing("return_owner", return_owner)
    owner = np.empty(count, np.int64) if return_owner else None
    if count <= MAX_BOXES:
        if threads is not None:
            team_for(threads, False)  # only checks it
        kept = suppress_few(boxes, scores, codes, layout, measure, threshold, most, owner)
        return kept if owner is None else (kept, owner)

    kept = _suppress_many(boxes, scores, codes, (layout, measure, threshold, most), owner, threads)
    return kept if owner is None else (kept, owner)


def _suppress_many(
    boxes: Array,
    scores: Array,
    codes: Array | None,
    rule: tuple[Layout, Measure, float | Array, int],
    owner: Array | None,
    threads: int | None,
) -> Array:
    """Try the best boxes alone first, where ``max_keep`` may be reached among them."""
    team, (layout, measure, threshold, max_keep) = team_for(threads, len(boxes) >= _SMALLEST_SPLIT), rule
    for rows in _best_rows(scores, max_keep):
        some_codes, some_team = None if codes is None else codes[rows], team if len(rows) >= _SMALLEST_SPLIT else ALONE
        some_rule = layout, measure, threshold if isinstance(threshold, float) else threshold[rows], max_keep
        kept: Array = rows[suppress(boxes[rows], scores[rows], some_codes, *some_rule, None, some_team)]
        if len(kept) == max_keep:
            if owner is not None:
                owner.fill(-1)
                owner[kept] = kept
                suppress(boxes, scores, codes, *rule, owner, team, kept_are_known=True)
            return kept
    return suppress(boxes, scores, codes, *rule, owner, team)


def _best_rows(scores: Array, max_keep: int) -> Iterator[Array]:
    """Give ever larger sets of the best rows, each in rising order, while they are much smaller than the whole.

    No box depends on a worse one, so NMS can stop at the first such set in which it keeps ``max_keep``.
    """
    size = 2 * max_keep + 16
    if _GROWTH * size > len(scores):
        return
    keys = falling_keys(scores)
    while _GROWTH * size <= len(scores):
        cutoff = np.partition(keys, size - 1)[size - 1]
        is_taken = keys < cutoff
        is_taken[np.flatnonzero(keys == cutoff)[: size - np.count_nonzero(is_taken)]] = True  # ties go by row
        yield np.flatnonzero(is_taken)
        size *= _GROWTH
