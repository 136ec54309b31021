"""Non-maximum suppression."""

from typing import Any, Final, Literal

import numpy as np

from fastgeom._drivers.overlap.nms import suppress
from fastgeom._inputs.detections import as_labels, as_scores, as_set, padded_threshold
from fastgeom._inputs.kinds import COLUMNS, layout_of, rotated_layout
from fastgeom._inputs.options import MODES, choice, integer
from fastgeom._kernels.enums import Layout
from fastgeom._runtime import team_size
from fastgeom._typing import Array, ArrayLike, ZOrigin

_MODES: Final = {mode: MODES[mode] for mode in ("iou", "ios")}
_SMALLEST_SPLIT: Final = 2048  # boxes: two of the driver's regions


def nms_rotated(
    boxes: ArrayLike,
    scores: ArrayLike,
    iou_threshold: float,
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
    iou_threshold : float
        From 0 to 1. An overlap of exactly the threshold does not suppress.
    labels : array_like, shape (N,), optional
        Integers, whole-valued floats or strings. Only boxes with equal labels suppress each other.
    clockwise : bool
        As in :func:`box_iou_rotated`.
    mode : {"iou", "ios"}
        Measure the overlap against the union, or against the smaller box.
    max_keep : int, optional
        Keep at most this many, over all labels together.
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
    rows = as_set("boxes", boxes, COLUMNS["rotated"])
    return _nms(rows, rotated_layout(clockwise), scores, iou_threshold, labels, mode, max_keep, return_owner, threads)


def nms_quadri(
    boxes: ArrayLike,
    scores: ArrayLike,
    iou_threshold: float,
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
    rows = as_set("boxes", boxes, COLUMNS["quadri"])
    return _nms(rows, Layout.QUADRI, scores, iou_threshold, labels, mode, max_keep, return_owner, threads)


def nms_3d(
    boxes: ArrayLike,
    scores: ArrayLike,
    iou_threshold: float,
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
    rows = as_set("boxes", boxes, COLUMNS["3d"])
    return _nms(
        rows, layout_of("3d", z_origin, bev), scores, iou_threshold, labels, mode, max_keep, return_owner, threads
    )


def _nms(
    boxes: Array,
    layout: Layout,
    scores: ArrayLike,
    iou_threshold: float,
    labels: ArrayLike | None,
    mode: str,
    max_keep: int | None,
    return_owner: bool,
    threads: int | None,
) -> Array | tuple[Array, Array]:
    count = len(boxes)
    ranking = as_scores(scores, count)
    threshold, measure = padded_threshold("iou_threshold", iou_threshold), choice("mode", mode, _MODES)
    codes = None if labels is None else as_labels(("labels", labels, count))[0]
    most = count if max_keep is None else min(integer("max_keep", max_keep, 0), count)
    threads = team_size(threads, count >= _SMALLEST_SPLIT)
    owner = np.empty(count, np.int64) if return_owner else None
    if count:
        kept = suppress(boxes, ranking, codes, layout, measure, threshold, most, owner, threads)
    else:
        kept = np.empty(0, np.int64)
    return kept if owner is None else (kept, owner)
