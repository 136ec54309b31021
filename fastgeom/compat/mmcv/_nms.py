"""NMS and Soft-NMS."""

import functools
from typing import Any, Final, cast

import numpy as np
import torch
from torch import Tensor

from fastgeom._inputs.options import choice, integer
from fastgeom.compat.mmcv._arguments import Function, with_new_names
from fastgeom.torch._detections import among_best, kept_by_nms, nms_of_shapes, nms_of_xyxy
from fastgeom.torch._lenient import FOOTPRINT, QUADRI, rotated_reading
from fastgeom.torch._nms import box_nms
from fastgeom.torch._ops.soft_nms_xyxy import SOFT_NMS_XYXY
from fastgeom.torch._ops.without_gradient import without_gradient
from fastgeom.torch._tensors import Labels, as_float, check_tensor, exact_rows, from_array, label_parts

_METHODS: Final = dict.fromkeys(["naive", "linear", "gaussian"])


def nms_rotated(
    dets: Tensor, scores: Tensor, iou_threshold: float, labels: Labels = None, clockwise: bool = True
) -> tuple[Tensor, Tensor]:
    """Give the kept (N, 5) boxes with their score as a last column, and their int64 indices.

    Rows of eight numbers, which mmrotate's Gliding Vertex passes, are read as by :func:`nms_quadri`.
    """
    return nms_of_shapes("dets", dets, scores, iou_threshold, labels, rotated_reading(clockwise))


def nms_quadri(dets: Tensor, scores: Tensor, iou_threshold: float, labels: Labels = None) -> tuple[Tensor, Tensor]:
    """Give the kept (N, 8) quadrilaterals with their score as a last column, and their int64 indices."""
    return nms_of_shapes("dets", dets, scores, iou_threshold, labels, QUADRI)


def nms3d(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """Give the int64 indices of the (N, 7) boxes that NMS on their footprints keeps."""
    return kept_by_nms("boxes", boxes, scores, iou_threshold, None, FOOTPRINT)


def nms3d_normal(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """Do as :func:`nms3d` does, with every yaw taken as 0."""
    return nms3d(unturned(boxes, 6), scores, iou_threshold)


def _also_for_arrays(function: Function) -> Function:
    """As in mmcv, take and give NumPy arrays too, and take the threshold by its old name, ``iou_thr``."""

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
    """Give the kept (N, 4) upright boxes ``x1, y1, x2, y2`` with their score as a last column, and their int64 indices.

    ``offset`` is as in :func:`bbox_overlaps`. If ``score_threshold`` is positive, only scores above it count. If
    ``max_num`` is positive, at most so many are kept. NumPy arrays give NumPy arrays.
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
    """Do as :func:`fastgeom.soft_nms` does, for the boxes of :func:`nms`. The result's last column is the new score.

    ``method`` may also be ``"naive"``, which sets a score to 0. As in mmcv, the best box is kept whatever its score.
    """
    return decay_xyxy(boxes, scores, None, iou_threshold, sigma, min_score, method, offset)


def nms_match(dets: Any, iou_threshold: float) -> list[Any]:
    """Group (N, 5) boxes ``x1, y1, x2, y2, score`` by NMS: each kept box, with those that it suppresses.

    Return a list of int64 indices for each group. Groups and their members come by falling score. As in mmcv, an IoU of
    exactly the threshold counts here. A NumPy array gives NumPy arrays.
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
    """Give the int64 indices that NMS keeps of the (N, 5) boxes of :func:`boxes_iou_bev`.

    Only the ``pre_max_size`` best boxes take part, and at most ``post_max_size`` are kept.
    """
    check_tensor("boxes", boxes)
    check_tensor("scores", scores)
    options, most = (None, 5, as_float("thresh", thresh), 0, 0.0, None), limit_of("pre_max_size", pre_max_size)
    kept = among_best(lambda rows, best: nms_of_xyxy(rows, best, *options)[1], boxes, 5, scores, most)
    return kept[:post_max_size]


def nms_normal_bev(boxes: Tensor, scores: Tensor, thresh: float) -> Tensor:
    """Do as :func:`nms_bev` does, with every angle taken as 0."""
    return nms_bev(unturned(boxes, 4), scores, thresh)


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
    threshold, least = as_float("iou_threshold", iou_threshold), as_float("score_threshold", score_threshold)
    options = threshold, integer("offset", offset, 0, 1), least, most_kept(max_num)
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


def most_kept(max_num: Any) -> int | None:
    """In mmcv, a ``max_num`` of 0 or less means no limit."""
    return integer("max_num", max_num, 1) if max_num is not None and max_num > 0 else None


def limit_of(name: str, most: Any) -> int | None:
    return None if most is None else integer(name, most, 0)


def unturned(boxes: Tensor, angle_column: int) -> Tensor:
    check_tensor("boxes", boxes)
    upright = boxes.detach().clone()
    upright[..., angle_column:] = 0
    return upright
