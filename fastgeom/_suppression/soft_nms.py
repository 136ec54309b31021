"""Soft-NMS."""

import math
from typing import Final, Literal

import numpy as np

from fastgeom._drivers.common.ordering import falling_keys, sorted_rows
from fastgeom._drivers.overlap.soft_nms import decay
from fastgeom._inputs.arrays import FLOAT64, as_real
from fastgeom._inputs.detections import as_scores, padded_threshold, threshold_number
from fastgeom._inputs.kinds import spec_of
from fastgeom._inputs.labels import as_labels
from fastgeom._inputs.options import choice
from fastgeom._runtime.threads import team_for
from fastgeom._shapes.reader import read_set
from fastgeom._typing import Array, ArrayLike, Kind, ZOrigin

_SMALLEST_SPLIT: Final = 4096  # boxes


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
    clockwise: bool = True,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    threads: int | None = None,
) -> tuple[Array, Array]:
    """Run Soft-NMS (Bodla et al. 2017): keep the top box, decay the scores of the boxes that overlap it, and repeat.

    Parameters
    ----------
    boxes : array_like, N rows
    scores : array_like, shape (N,)
        Must not be negative, so apply a sigmoid to logits first.
    kind : {"rotated", "xyxy", "quadri", "polygon", "3d", "cuboid"}
        The box format; see :doc:`conventions`.
    method : {"gaussian", "linear"}
        As in mmcv, a score is multiplied by ``exp(-iou**2 / sigma)``, or by ``1 - iou`` where the IoU is above
        ``iou_threshold``.
    sigma, iou_threshold : float
        The parameters of ``"gaussian"`` and of ``"linear"``, respectively.
    min_score : float
        Drop boxes whose score is below this, before or after decay.
    labels : array_like, shape (N,) or (N, K), optional
        Only boxes with equal labels lower each other's scores.
    clockwise : bool
        Whether a positive angle rotates a ``"rotated"`` box clockwise, in an image whose y axis points down.
    z_origin : {"bottom", "center"}
        Whether the z of a ``"3d"`` box is its bottom face or its centre.
    bev : bool
        Compare ``"3d"`` boxes in bird's-eye view, ignoring z and height.
    threads : int, optional
        Number of CPU threads. Defaults to OpenMP's current maximum. The boxes of one label run on one thread.

    Returns
    -------
    kept : ndarray of int64
        Indices of the kept boxes by descending new score, with ties in index order.
    new_scores : ndarray
        One for each of ``kept``: float32 for float32 or float16 scores, and otherwise float64.

    See Also
    --------
    box_nms : Drop the boxes instead.

    Examples
    --------
    >>> fastgeom.soft_nms([[0, 0, 4, 2, 0], [1, 0, 4, 2, 0], [9, 9, 4, 2, 0]], [0.9, 0.8, 0.7], method="linear")
    (array([0, 2, 1]), array([0.9 , 0.7 , 0.32]))
    >>> fastgeom.soft_nms([], [])
    (array([], dtype=int64), array([], dtype=float64))
    """
    spec = spec_of("soft_nms", kind, clockwise, z_origin, bev)
    is_linear = choice("method", method, {"gaussian": False, "linear": True})
    found = read_set("boxes", boxes, spec, threads)
    count, given = len(found), as_real("scores", scores)
    new_scores = as_scores(given, count).astype(FLOAT64)
    check_not_negative(new_scores)
    threshold, width = padded_threshold("iou_threshold", iou_threshold), threshold_number("sigma", sigma)
    score_floor = threshold_number("min_score", min_score)
    if not (is_linear or 0 < width < math.inf):
        raise ValueError(f"sigma must be positive and finite, got {width}")
    if not score_floor >= 0:
        raise ValueError(f"min_score must be at least 0, got {score_floor}")
    if given.dtype != FLOAT64 and score_floor < 1e38:  # so that a float32 score of 0.7 reaches a min_score of 0.7
        score_floor = float(np.float32(score_floor))
    codes = None if labels is None else as_labels(("labels", labels, count))[0]
    team = team_for(threads, count >= _SMALLEST_SPLIT)
    if count:
        decay(found, new_scores, codes, is_linear, width, threshold, score_floor, team)
    kept = sorted_rows(falling_keys(new_scores), np.flatnonzero(new_scores >= 0).astype(np.int64, copy=False), team)
    return kept, new_scores[kept].astype(given.dtype, copy=False)


def check_not_negative(scores: Array) -> None:
    """Reject negative scores, which a decay would increase."""
    if scores.min(initial=0) < 0:
        row = (scores < 0).argmax()
        raise ValueError(
            f"scores must not be negative in Soft-NMS, but row {row} is {scores[row]}; pass logits through a sigmoid"
        )
