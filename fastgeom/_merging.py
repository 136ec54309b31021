"""Alternatives to dropping the boxes that NMS would suppress: merging them, or lowering their scores."""

import math
from typing import Final, Literal

import numpy as np

from fastgeom._drivers.common.ordering import sorted_rows
from fastgeom._drivers.fitting.merge import merge
from fastgeom._drivers.overlap.nms import falling_keys
from fastgeom._drivers.overlap.soft_nms import decay
from fastgeom._inputs.arrays import FLOAT64, as_real
from fastgeom._inputs.boxes import result_dtype
from fastgeom._inputs.detections import (
    as_indices,
    as_scores,
    as_set,
    as_weights,
    one_per_box,
    padded_threshold,
    threshold_number,
)
from fastgeom._inputs.kinds import COLUMNS, layout_of, refuse_cuboids
from fastgeom._inputs.labels import as_labels
from fastgeom._inputs.options import choice
from fastgeom._runtime import team_for
from fastgeom._typing import Array, ArrayLike, Kind, ZOrigin

_SMALLEST_SPLIT: Final = 4096  # boxes


def merge_boxes(
    boxes: ArrayLike,
    kept: ArrayLike,
    owner: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    kind: Kind = "rotated",
    method: Literal["mean", "enclose"] = "mean",
    z_origin: ZOrigin = "bottom",
    threads: int | None = None,
) -> Array:
    """Merge each box that NMS kept with those that it suppressed.

    Parameters
    ----------
    boxes : array_like, N rows
    kept, owner : array_like of int
        As ``nms_*`` gives them with ``return_owner=True``. A box whose owner is not in ``kept`` is left out. Every
        other box counts, even one with no area.
    weights : array_like, shape (N,), optional
        For ``"mean"``, such as the scores; equal by default. A group with no weight at all keeps its winner.
    kind : {"rotated", "quadri", "3d"}
    method : {"mean", "enclose"}
        ``"mean"`` is weighted box fusion. Each member is first rewritten so that its corners are nearest its
        winner's: by quarter turns with swapped sides, or by their order. ``"enclose"`` is the least rectangle round all
        members, with their joint height in 3D, and suits the parts of an object that tiles have cut.
    z_origin : {"bottom", "center"}
    threads : int, optional
        By default, OpenMP's current maximum.

    Returns
    -------
    ndarray, with a row of the same kind for each of ``kept``
        float32 for float32 or float16 boxes, and otherwise float64. Its angle is within 90 degrees of the winner's.

    Examples
    --------
    >>> boxes = [[0, 0, 4, 2, 0], [1, 0, 2, 4, np.pi / 2], [9, 9, 1, 1, 0]]
    >>> kept, owner = fastgeom.nms_rotated(boxes, [0.9, 0.8, 0.7], 0.5, return_owner=True)
    >>> fastgeom.merge_boxes(boxes, kept, owner)
    array([[0.5, 0. , 4. , 2. , 0. ],
           [9. , 9. , 1. , 1. , 0. ]])
    >>> fastgeom.merge_boxes([], [], []).shape
    (0, 5)
    """
    layout, encloses = layout_of(kind, z_origin), choice("method", method, {"mean": False, "enclose": True})
    refuse_cuboids(kind, "merging")
    rows = as_set("boxes", boxes, COLUMNS[kind])
    count = len(rows)
    winners, owners = as_indices("kept", kept, 0, count), as_indices("owner", owner, -1, count)
    one_per_box("owner", owners, count)
    if len(strays := winners[owners[winners] != winners]):
        raise ValueError(f"each box in kept must be its own owner, but owner[{strays[0]}] is {owners[strays[0]]}")
    shares, team = None if weights is None else as_weights(weights, count), team_for(threads, count >= _SMALLEST_SPLIT)
    return merge(rows.astype(result_dtype(rows, rows), copy=False), layout, winners, owners, shares, encloses, team)


def soft_nms(
    boxes: ArrayLike,
    scores: ArrayLike,
    *,
    kind: Kind = "rotated",
    method: Literal["gaussian", "linear"] = "gaussian",
    sigma: float = 0.5,
    iou_threshold: float = 0.3,
    min_score: float = 1e-3,
    labels: ArrayLike | None = None,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    threads: int | None = None,
) -> tuple[Array, Array]:
    """Keep the best box, lower the scores of the boxes that it overlaps, and repeat (Bodla et al. 2017).

    Parameters
    ----------
    boxes : array_like, N rows
    scores : array_like, shape (N,)
    kind : {"rotated", "quadri", "3d", "cuboid"}
    method : {"gaussian", "linear"}
        As in mmcv, a score is multiplied by ``exp(-iou**2 / sigma)``, or by ``1 - iou`` where the IoU passes
        ``iou_threshold``.
    sigma, iou_threshold : float
    min_score : float
        A box whose score is below it, from the start or later, is dropped. It is at least 0, so logits do not suit.
    labels, z_origin, bev
        As in :func:`nms_3d`.
    threads : int, optional
        By default, OpenMP's current maximum. The boxes of one label run on one thread.

    Returns
    -------
    kept : ndarray of int64
        Indices by falling new score, and equal scores by rising index.
    new_scores : ndarray
        One for each of ``kept``: float32 for float32 or float16 scores, and otherwise float64.

    Examples
    --------
    >>> fastgeom.soft_nms([[0, 0, 4, 2, 0], [1, 0, 4, 2, 0], [9, 9, 4, 2, 0]], [0.9, 0.8, 0.7], method="linear")
    (array([0, 2, 1]), array([0.9 , 0.7 , 0.32]))
    >>> fastgeom.soft_nms([], [])
    (array([], dtype=int64), array([], dtype=float64))
    """
    layout, is_linear = layout_of(kind, z_origin, bev), choice("method", method, {"gaussian": False, "linear": True})
    rows = as_set("boxes", boxes, COLUMNS[kind])
    count, given = len(rows), as_real("scores", scores)
    new_scores = as_scores(given, count).astype(FLOAT64)
    threshold, width = padded_threshold("iou_threshold", iou_threshold), threshold_number("sigma", sigma)
    least = threshold_number("min_score", min_score)
    if not (is_linear or 0 < width < math.inf):
        raise ValueError(f"sigma must be positive and finite, got {width}")
    if not least >= 0:
        raise ValueError(f"min_score must be at least 0, got {least}")
    if given.dtype != FLOAT64 and least < 1e38:  # so that a float32 score of 0.7 reaches a min_score of 0.7
        least = float(np.float32(least))
    codes = None if labels is None else as_labels(("labels", labels, count))[0]
    team = team_for(threads, count >= _SMALLEST_SPLIT)
    if count:
        decay(rows, new_scores, codes, layout, 0 if is_linear else width, threshold if is_linear else 0, least, team)
    kept = sorted_rows(falling_keys(new_scores), np.flatnonzero(new_scores >= 0).astype(np.int64, copy=False))
    return kept, new_scores[kept].astype(given.dtype, copy=False)
