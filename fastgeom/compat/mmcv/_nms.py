"""NMS and Soft-NMS."""

import functools
from typing import Any, Final, cast

import numpy as np
import torch
from torch import Tensor

from fastgeom._inputs.options import choice, integer
from fastgeom.compat.mmcv._arguments import Function, with_new_names
from fastgeom.torch._detections import kept_by_nms, nms_of_shapes, nms_of_top_k, nms_of_xyxy
from fastgeom.torch._lenient import FOOTPRINT, QUADRI, rotated_spec
from fastgeom.torch._nms import box_nms
from fastgeom.torch._ops.soft_nms_xyxy import SOFT_NMS_XYXY
from fastgeom.torch._ops.without_gradient import without_gradient
from fastgeom.torch._tensors import Labels, as_float, check_tensor, exact_rows, from_array, label_parts

_METHODS: Final = dict.fromkeys(["naive", "linear", "gaussian"])


def nms_rotated(
    dets: Tensor, scores: Tensor, iou_threshold: float, labels: Labels = None, clockwise: bool = True
) -> tuple[Tensor, Tensor]:
    """Run NMS on rotated boxes.

    Parameters
    ----------
    dets : Tensor, shape (N, 5)
        Rows of ``cx, cy, w, h, angle``, with the angle in radians. Rows of eight numbers, as mmrotate's Gliding Vertex
        passes, are read as in :func:`nms_quadri`.
    scores : Tensor, shape (N,)
    iou_threshold : float
        The IoU above which a box is suppressed.
    labels : Tensor, shape (N,), optional
        Only boxes with equal labels suppress each other.
    clockwise : bool
        Whether a positive angle is clockwise, in an image whose y axis points down.

    Returns
    -------
    dets : Tensor, shape (K, 6)
        The kept boxes by descending score, with the score as the last column.
    indices : Tensor of int64, shape (K,)
        Their indices in the input.
    """
    return nms_of_shapes("dets", dets, scores, iou_threshold, labels, rotated_spec(clockwise))


def nms_quadri(dets: Tensor, scores: Tensor, iou_threshold: float, labels: Labels = None) -> tuple[Tensor, Tensor]:
    """Run NMS on quadrilaterals.

    Parameters
    ----------
    dets : Tensor, shape (N, 8)
        Rows of ``x1, y1, ..., x4, y4``.
    scores : Tensor, shape (N,)
    iou_threshold : float
        The IoU above which a box is suppressed.
    labels : Tensor, shape (N,), optional
        Only boxes with equal labels suppress each other.

    Returns
    -------
    dets : Tensor, shape (K, 9)
        The kept boxes by descending score, with the score as the last column.
    indices : Tensor of int64, shape (K,)
        Their indices in the input.
    """
    return nms_of_shapes("dets", dets, scores, iou_threshold, labels, QUADRI)


def nms3d(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """Run NMS on 3D boxes in bird's-eye view.

    Parameters
    ----------
    boxes : Tensor, shape (N, 7)
        Rows of ``x, y, z, dx, dy, dz, yaw``, with the yaw in radians.
    scores : Tensor, shape (N,)
    iou_threshold : float
        The IoU above which a box is suppressed.

    Returns
    -------
    Tensor of int64, shape (K,)
        The indices of the kept boxes, by descending score.
    """
    return kept_by_nms("boxes", boxes, scores, iou_threshold, None, FOOTPRINT)


def nms3d_normal(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """Run NMS on 3D boxes in bird's-eye view, treating them as axis-aligned.

    ``boxes`` is (N, 7), as ``x, y, z, dx, dy, dz, yaw``, and the yaw is ignored. ``scores`` is (N,). Returns the int64
    indices of the kept boxes, by descending score.
    """
    return nms3d(with_zero_angle(boxes, 6), scores, iou_threshold)


def _also_for_arrays(function: Function) -> Function:
    """Accept and return NumPy arrays too, and accept the threshold's old name, ``iou_thr``, as mmcv does."""

    @functools.wraps(function)
    def wrapper(boxes: Any, scores: Any, *arguments: Any, **options: Any) -> Any:
        tensors = from_array("boxes", boxes), from_array("scores", scores)
        dets, kept = function(*tensors, *arguments, **with_new_names(options, iou_thr="iou_threshold"))
        return (dets.detach().numpy(), kept.numpy()) if isinstance(boxes, np.ndarray) else (dets, kept)

    return cast(Function, wrapper)


@_also_for_arrays
def nms(
    boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int = 0, score_threshold: float = 0, max_num: int = -1
) -> tuple[Tensor, Tensor]:
    """Run NMS on axis-aligned boxes.

    NumPy arrays are accepted too, and give NumPy results.

    Parameters
    ----------
    boxes : Tensor, shape (N, 4)
        Rows of ``x1, y1, x2, y2``.
    scores : Tensor, shape (N,)
    iou_threshold : float
        The IoU above which a box is suppressed.
    offset : {0, 1}
        Added to each width and height, as in ``x2 - x1 + offset``.
    score_threshold : float
        If positive, only boxes that score above it are considered.
    max_num : int
        If positive, keep at most this many boxes.

    Returns
    -------
    dets : Tensor, shape (K, 5)
        The kept boxes by descending score, with the score as the last column.
    indices : Tensor of int64, shape (K,)
        Their indices in the input.
    """
    return suppress_xyxy(boxes, scores, None, iou_threshold, offset, score_threshold, max_num)


@_also_for_arrays
def soft_nms(
    boxes: Tensor,
    scores: Tensor,
    iou_threshold: float = 0.3,
    sigma: float = 0.5,
    min_score: float = 1e-3,
    method: str = "linear",
    offset: int = 0,
) -> tuple[Tensor, Tensor]:
    """Run Soft-NMS on axis-aligned boxes: decay the scores of overlapping boxes instead of dropping them.

    NumPy arrays are accepted too, and give NumPy results.

    Parameters
    ----------
    boxes : Tensor, shape (N, 4)
        Rows of ``x1, y1, x2, y2``.
    scores : Tensor, shape (N,)
    iou_threshold : float
        The IoU above which ``"linear"`` and ``"naive"`` decay a score.
    sigma : float
        The parameter of ``"gaussian"``.
    min_score : float
        Drop boxes whose score falls below this. As in mmcv, the top box is kept whatever its score.
    method : {"linear", "gaussian", "naive"}
        Multiply a score by ``1 - iou``, by ``exp(-iou**2 / sigma)``, or by 0.
    offset : {0, 1}
        Added to each width and height, as in ``x2 - x1 + offset``.

    Returns
    -------
    dets : Tensor, shape (K, 5)
        The kept boxes, with the decayed score as the last column.
    indices : Tensor of int64, shape (K,)
        Their indices in the input.
    """
    return decay_xyxy(boxes, scores, None, iou_threshold, sigma, min_score, method, offset)


def nms_match(dets: Any, iou_threshold: float) -> list[Any]:
    """Group axis-aligned boxes by NMS: each kept box with the boxes that it suppresses.

    Parameters
    ----------
    dets : Tensor or ndarray, shape (N, 5)
        Rows of ``x1, y1, x2, y2, score``.
    iou_threshold : float
        As in mmcv, an IoU equal to the threshold suppresses here.

    Returns
    -------
    list of Tensor, or of ndarray for NumPy input
        The int64 indices of each group. Groups and their members are ordered by descending score.
    """
    rows, threshold = from_array("dets", dets), as_float("iou_threshold", iou_threshold)
    check_tensor("dets", rows)
    rows = exact_rows("dets", rows.detach(), 5)
    order = rows[:, 4].argsort(descending=True, stable=True)
    _, owners = box_nms(rows[order, :4], rows[order, 4], threshold * (1 - 2e-9), kind="xyxy", return_owner=True)
    owners, members = (owners if threshold else torch.zeros_like(owners)).sort(stable=True)
    groups = order[members].split(owners.unique_consecutive(return_counts=True)[1].tolist())
    return [group.numpy() if isinstance(dets, np.ndarray) else group for group in groups]


def nms_bev(
    boxes: Tensor, scores: Tensor, thresh: float, pre_max_size: int | None = None, post_max_size: int | None = None
) -> Tensor:
    """Run NMS on rotated boxes in bird's-eye view.

    Parameters
    ----------
    boxes : Tensor, shape (N, 5)
        Rows of ``x1, y1, x2, y2, angle``. Each box is rotated about its centre, in radians.
    scores : Tensor, shape (N,)
    thresh : float
        The IoU above which a box is suppressed.
    pre_max_size : int, optional
        Only consider this many top-scoring boxes.
    post_max_size : int, optional
        Keep at most this many boxes.

    Returns
    -------
    Tensor of int64, shape (K,)
        The indices of the kept boxes, by descending score.
    """
    check_tensor("boxes", boxes)
    check_tensor("scores", scores)
    options, max_count = (None, 5, as_float("thresh", thresh), 0, 0.0, None), limit_of("pre_max_size", pre_max_size)
    kept = nms_of_top_k(lambda rows, best: nms_of_xyxy(rows, best, *options)[1], boxes, 5, scores, max_count)
    return kept[:post_max_size]


def nms_normal_bev(boxes: Tensor, scores: Tensor, thresh: float) -> Tensor:
    """Run NMS on boxes in bird's-eye view, treating them as axis-aligned.

    ``boxes`` is (N, 5), as ``x1, y1, x2, y2, angle``, and the angle is ignored. ``scores`` is (N,), and ``thresh`` is
    the IoU threshold. Returns the int64 indices of the kept boxes, by descending score.
    """
    return nms_bev(with_zero_angle(boxes, 4), scores, thresh)


def suppress_xyxy(
    boxes: Tensor,
    scores: Tensor,
    labels: Labels,
    iou_threshold: float,
    offset: int,
    score_threshold: float,
    max_num: int | None,
) -> tuple[Tensor, Tensor]:
    check_tensor("boxes", boxes)
    check_tensor("scores", scores)
    threshold, score_floor = as_float("iou_threshold", iou_threshold), as_float("score_threshold", score_threshold)
    options = threshold, integer("offset", offset, 0, 1), score_floor, max_keep_of(max_num)
    return nms_of_xyxy(boxes, scores, labels, 4, *options)


def decay_xyxy(
    boxes: Tensor,
    scores: Tensor,
    labels: Labels,
    iou_threshold: float,
    sigma: float,
    min_score: float,
    method: str,
    offset: int,
) -> tuple[Tensor, Tensor]:
    check_tensor("boxes", boxes)
    check_tensor("scores", scores)
    choice("method", method, _METHODS)
    numbers = as_float("iou_threshold", iou_threshold), as_float("sigma", sigma), as_float("min_score", min_score)
    options = *numbers, method, integer("offset", offset, 0, 1)
    dets, kept = SOFT_NMS_XYXY(boxes, scores, label_parts("idxs", labels), *options)
    return without_gradient(dets, boxes, scores, "soft_nms"), kept


def max_keep_of(max_num: Any) -> int | None:
    """Convert mmcv's ``max_num``, where 0 or less means no limit, to ``max_keep``."""
    return integer("max_num", max_num, 1) if max_num is not None and max_num > 0 else None


def limit_of(name: str, max_count: Any) -> int | None:
    return None if max_count is None else integer(name, max_count, 0)


def with_zero_angle(boxes: Tensor, angle_column: int) -> Tensor:
    check_tensor("boxes", boxes)
    axis_aligned = boxes.detach().clone()
    axis_aligned[..., angle_column:] = 0
    return axis_aligned
