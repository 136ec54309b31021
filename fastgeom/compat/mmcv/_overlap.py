"""Overlaps that are not meant for training."""

import torch
from torch import Tensor

from fastgeom._inputs.kinds import MODES
from fastgeom._inputs.options import choice, flag, integer
from fastgeom._typing import Mode
from fastgeom.torch._mmcv_operators.overlap import overlap
from fastgeom.torch._mmcv_operators.rows import lenient_rows, rotated_rows
from fastgeom.torch._mmcv_operators.xyxy import OVERLAP_XYXY
from fastgeom.torch._registry import may_need_gradient
from fastgeom.torch._tensors import check_tensor


def box_iou_rotated(
    bboxes1: Tensor, bboxes2: Tensor, mode: Mode = "iou", aligned: bool = False, clockwise: bool = True
) -> Tensor:
    """Give the overlap of (N, 5) and (M, 5) boxes, as (N, M), or (N,) when aligned."""
    first, second = lenient_rows("bboxes1", bboxes1, 5), lenient_rows("bboxes2", bboxes2, 5)
    return overlap(first, second, "bboxes1", "bboxes2", rotated_rows(clockwise), mode, aligned)


def box_iou_quadri(bboxes1: Tensor, bboxes2: Tensor, mode: Mode = "iou", aligned: bool = False) -> Tensor:
    """Give the overlap of (N, 8) and (M, 8) quadrilaterals, as (N, M), or (N,) when aligned."""
    return overlap(bboxes1, bboxes2, "bboxes1", "bboxes2", "quadri", mode, aligned)


def boxes_iou3d(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """Give the (N, M) IoU of (N, 7) and (M, 7) boxes whose z is at the **centre**.

    As in mmcv, the heights and volumes have a gradient, and the shared footprint has none.
    """
    return iou_of_3d_boxes(boxes_a, boxes_b, "center", False)


def iou_of_3d_boxes(boxes_a: Tensor, boxes_b: Tensor, rows: str, aligned: bool) -> Tensor:
    first, second = lenient_rows("boxes_a", boxes_a, 7, False), lenient_rows("boxes_b", boxes_b, 7, False)
    iou = overlap(first, second, "boxes_a", "boxes_b", rows, "iou", aligned)
    if rows == "bev" or min(first.ndim, second.ndim) < 2 or not may_need_gradient(first, second):
        return iou
    # mmcv and OpenPCDet work out the heights and volumes in PyTorch, so those pass on a gradient.
    area = overlap(first, second, "boxes_a", "boxes_b", "bev", "intersection", aligned)
    one, other = (boxes.to(area).nan_to_num(0, 0, 0) for boxes in (first, second))
    one, other = (one, other) if aligned else (one[..., :, None, :], other[..., None, :, :])
    top = torch.minimum(one[..., 2] + one[..., 5] / 2, other[..., 2] + other[..., 5] / 2)
    bottom = torch.maximum(one[..., 2] - one[..., 5] / 2, other[..., 2] - other[..., 5] / 2)
    shared = area * (top - bottom).clamp(min=0)
    ratio = shared / (one[..., 3:6].prod(-1) + other[..., 3:6].prod(-1) - shared).clamp(min=1e-6)
    return iou + (ratio - ratio.detach()).to(iou.dtype)


def boxes_overlap_bev(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """Give the (N, M) areas that the footprints of (N, 7) and (M, 7) boxes share."""
    first, second = lenient_rows("boxes_a", boxes_a, 7), lenient_rows("boxes_b", boxes_b, 7)
    return overlap(first, second, "boxes_a", "boxes_b", "bev", "intersection", False)


def bbox_overlaps(
    bboxes1: Tensor, bboxes2: Tensor, mode: Mode = "iou", aligned: bool = False, offset: int = 0
) -> Tensor:
    """Give the overlap of (N, 4) and (M, 4) upright boxes ``x1, y1, x2, y2``, as (N, M), or (N,) when aligned.

    A width is ``x2 - x1 + offset``, where ``offset`` is 0 or 1, and a height likewise.
    """
    choice("mode", mode, MODES)
    return _overlap_xyxy(bboxes1, bboxes2, 4, mode, flag("aligned", aligned), integer("offset", offset, 0, 1))


def boxes_iou_bev(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """Give the (N, M) IoU of (N, 5) and (M, 5) boxes ``x1, y1, x2, y2, angle``, each turned about its centre."""
    first, second = lenient_rows("boxes_a", boxes_a, 5), lenient_rows("boxes_b", boxes_b, 5)
    return _overlap_xyxy(first, second, 5, "iou", False, 0)


def _overlap_xyxy(first: Tensor, second: Tensor, columns: int, mode: str, aligned: bool, offset: int) -> Tensor:
    check_tensor("bboxes1", first)
    check_tensor("bboxes2", second)
    result: Tensor = OVERLAP_XYXY(first, second, columns, mode, aligned, offset)
    return result
