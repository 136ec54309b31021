"""Non-maximum suppression."""

from collections.abc import Iterator, Mapping
from typing import Any, Final, Literal, TypeAlias, overload

import numpy as np

from fastgeom._drivers.common.boxes import Boxes
from fastgeom._drivers.common.ordering import falling_keys
from fastgeom._drivers.common.team import ALONE, Team
from fastgeom._drivers.overlap.nms import suppress
from fastgeom._drivers.overlap.small_nms import are_few, clean_detections, suppress_few, suppress_if_few
from fastgeom._inputs.arrays import check_not_missing
from fastgeom._inputs.detections import THRESHOLD_PADDING, as_scores, padded_threshold
from fastgeom._inputs.kinds import MODES, BoxSpec, measure_of, spec_of
from fastgeom._inputs.labels import as_labels, thresholds_by_row
from fastgeom._inputs.options import integer
from fastgeom._kernels.enums import Measure
from fastgeom._runtime.threads import team_for
from fastgeom._shapes.reader import read_set
from fastgeom._suppression.crowded import is_crowded, suppress_crowded
from fastgeom._typing import Array, ArrayLike, Kind, NmsMode, ZOrigin

Threshold: TypeAlias = float | Mapping[Any, float]

NMS_MODES: Final = {mode: MODES[mode] for mode in ("iou", "ios", "giou")}
# The defaults are compared by identity, and any other object takes the fully validated path.
_PLAIN_MODE, _ROTATED, _BOTTOM = "iou", "rotated", "bottom"
_DEFAULT_SPEC: Final = spec_of("nms", "rotated")
_IOU: Final = Measure.IOU  # an enum's attributes are slow to read
_SMALLEST_SPLIT: Final = 2048  # boxes: two of the driver's regions
_GROWTH: Final = 4  # so that all failed attempts together cost at most a third of a full NMS


@overload
def box_nms(
    boxes: ArrayLike,
    scores: ArrayLike,
    iou_threshold: Threshold,
    *,
    labels: ArrayLike | None = None,
    kind: Kind = "rotated",
    mode: NmsMode = "iou",
    max_keep: int | None = None,
    return_owner: Literal[False] = False,
    clockwise: bool = True,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    threads: int | None = None,
) -> Array: ...
@overload
def box_nms(
    boxes: ArrayLike,
    scores: ArrayLike,
    iou_threshold: Threshold,
    *,
    labels: ArrayLike | None = None,
    kind: Kind = "rotated",
    mode: NmsMode = "iou",
    max_keep: int | None = None,
    return_owner: Literal[True],
    clockwise: bool = True,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    threads: int | None = None,
) -> tuple[Array, Array]: ...
@overload
def box_nms(
    boxes: ArrayLike,
    scores: ArrayLike,
    iou_threshold: Threshold,
    *,
    labels: ArrayLike | None = None,
    kind: Kind = "rotated",
    mode: NmsMode = "iou",
    max_keep: int | None = None,
    return_owner: bool,
    clockwise: bool = True,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    threads: int | None = None,
) -> Array | tuple[Array, Array]: ...
def box_nms(
    boxes: ArrayLike,
    scores: ArrayLike,
    iou_threshold: Threshold,
    *,
    labels: ArrayLike | None = None,
    kind: Kind = "rotated",
    mode: NmsMode = "iou",
    max_keep: int | None = None,
    return_owner: bool = False,
    clockwise: bool = True,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    threads: int | None = None,
) -> Array | tuple[Array, Array]:
    """Run non-maximum suppression (NMS) and return the indices of the kept boxes.

    A box is suppressed if its IoU with a kept, higher-scoring box is above the threshold.

    Parameters
    ----------
    boxes : array_like, N rows
        By default, ``cx, cy, w, h, angle``. Empty boxes overlap nothing, so they are kept.
    scores : array_like, shape (N,)
        Any real numbers but NaN, compared at their own precision.
    iou_threshold : float, or a mapping from label to float
        From 0 to 1. An overlap of exactly the threshold does not suppress. A label with several parts is a tuple.
    labels : array_like, shape (N,) or (N, K), optional
        Integers, whole-valued floats or strings. Only boxes with equal labels suppress each other. A label may have
        several parts, which must all be equal: the columns of an array, or a tuple such as ``(image, cls)``.
    kind : {"rotated", "xyxy", "quadri", "polygon", "3d", "cuboid"}
        The box format; see :doc:`conventions`.
    mode : {"iou", "ios", "giou"}
        The overlap to threshold: IoU, intersection over the smaller box, or generalised IoU.
    max_keep : int, optional
        Keep at most this many, over all labels together. NMS stops once it has found them.
    return_owner : bool
        Also return ``owner``, the index of the kept box that suppressed each box.
    clockwise : bool
        Whether a positive angle rotates a ``"rotated"`` box clockwise, in an image whose y axis points down.
    z_origin : {"bottom", "center"}
        Whether the z of a ``"3d"`` box is its bottom face or its centre.
    bev : bool
        Compare ``"3d"`` boxes in bird's-eye view, ignoring z and height.
    threads : int, optional
        Number of CPU threads. Defaults to OpenMP's current maximum.

    Returns
    -------
    kept : ndarray of int64
        Indices of the kept boxes by descending score, with ties in index order.
    owner : ndarray of int64, shape (N,)
        With ``return_owner``: the best-scoring kept box that suppressed each box, or the box itself if it is kept. It
        is -1 where that box was dropped by ``max_keep``.

    See Also
    --------
    merge_boxes : Fuse each kept box with the boxes that it suppressed.
    soft_nms : Lower the scores instead.

    Examples
    --------
    >>> boxes = [[0, 0, 4, 2, 0.1], [0, 0, 4, 2, 0.2], [9, 9, 4, 2, 0]]
    >>> fastgeom.box_nms(boxes, [0.7, 0.9, 0.8], 0.5, return_owner=True)
    (array([1, 2]), array([1, 1, 2]))
    >>> fastgeom.box_nms(boxes, [0.7, 0.9, 0.8], 0.5, labels=["car", "van", "car"])
    array([1, 2, 0])
    >>> fastgeom.box_nms([], [], 0.5)
    array([], dtype=int64)
    """
    is_default = kind is _ROTATED and clockwise is True and z_origin is _BOTTOM and bev is False
    spec = _DEFAULT_SPEC if is_default else spec_of("nms", kind, clockwise, z_origin, bev)
    if labels is None and max_keep is None and threads is None and return_owner is False and mode is _PLAIN_MODE:
        kept = suppress_if_few(boxes, spec, scores, iou_threshold, THRESHOLD_PADDING)
        if kept is not None:
            return kept
    return nms_of(boxes, spec, scores, iou_threshold, labels, mode, max_keep, return_owner, threads)


def nms_of(
    value: ArrayLike,
    spec: BoxSpec,
    scores: Any,
    iou_threshold: Any,
    labels: ArrayLike | None,
    mode: str,
    max_keep: int | None,
    return_owner: bool,
    threads: int | None,
) -> Array | tuple[Array, Array]:
    # Fast path for tiny calls, such as a tracker's: validating them in Python would take longer than the NMS.
    boxes = clean_detections(value, spec, scores, iou_threshold)
    if boxes is not None:
        threshold = iou_threshold * THRESHOLD_PADDING
    else:
        boxes = read_set("boxes", value, spec, threads)
        scores = as_scores(scores, len(boxes))
        threshold = None if isinstance(iou_threshold, Mapping) else padded_threshold("iou_threshold", iou_threshold)
    count, measure = len(scores), _IOU if type(mode) is str and mode == "iou" else measure_of(spec, mode, NMS_MODES)
    codes = None if labels is None else as_labels(("labels", labels, count))[0]
    if threshold is None:
        threshold = thresholds_by_row(iou_threshold, labels, codes)
    max_count = count if max_keep is None else min(integer("max_keep", max_keep, 0), count)
    if return_owner is not False:
        check_not_missing("return_owner", return_owner)
    owner = np.empty(count, np.int64) if return_owner else None
    kept = checked_nms(boxes, scores, codes, measure, threshold, max_count, owner, threads)
    return kept if owner is None else (kept, owner)


def checked_nms(
    boxes: Boxes,
    scores: Array,
    codes: Array | None,
    measure: Measure,
    threshold: float | Array,
    max_keep: int,
    owner: Array | None,
    threads: int | None,
) -> Array:
    count = len(scores)
    if count == 0 or (boxes.source is None and are_few(count, boxes.pair_cost)):  # polygons have no greedy kernel
        if threads is not None:
            team_for(threads, False)  # only checks it
        return suppress_few(boxes, scores, codes, measure, threshold, max_keep, owner)
    team = team_for(threads, count >= _SMALLEST_SPLIT)
    return _suppress_many(boxes, scores, codes, measure, threshold, max_keep, owner, team)


def _suppress_many(
    boxes: Boxes,
    scores: Array,
    codes: Array | None,
    measure: Measure,
    threshold: float | Array,
    max_keep: int,
    owner: Array | None,
    team: Team,
) -> Array:
    """Run NMS on the top-scoring boxes first, in case ``max_keep`` is reached among them."""
    for rows in _best_rows(scores, max_keep):
        some_codes, some_team = None if codes is None else codes[rows], team if len(rows) >= _SMALLEST_SPLIT else ALONE
        limit = threshold if isinstance(threshold, float) else threshold[rows]
        kept: Array = rows[suppress(boxes[rows], scores[rows], some_codes, measure, limit, max_keep, None, some_team)]
        if len(kept) == max_keep:
            if owner is not None:
                owner.fill(-1)
                owner[kept] = kept
                suppress(boxes, scores, codes, measure, threshold, max_keep, owner, team, kept_are_known=True)
            return kept
    if codes is None and owner is None and isinstance(threshold, float) and threshold < 1 and is_crowded(boxes):
        return suppress_crowded(boxes, scores, measure, threshold, max_keep, team)
    return suppress(boxes, scores, codes, measure, threshold, max_keep, owner, team)


def _best_rows(scores: Array, max_keep: int) -> Iterator[Array]:
    """Yield growing sets of top-scoring rows, each in index order, while they are much smaller than the input.

    No box depends on a lower-scoring one, so NMS can stop at the first such set in which it keeps ``max_keep``.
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
