"""Overlaps that are not meant for training."""

from torch import Tensor

from fastgeom._inputs.kinds import MODES
from fastgeom._inputs.options import choice, flag, integer
from fastgeom._typing import Mode
from fastgeom.torch._lenient import CENTRED, FOOTPRINT, QUADRI, lenient_rows, rotated_reading
from fastgeom.torch._tolerant_overlap import iou_of_3d_boxes, overlap, overlap_xyxy


def box_iou_rotated(
    bboxes1: Tensor, bboxes2: Tensor, mode: Mode = "iou", aligned: bool = False, clockwise: bool = True
) -> Tensor:
    """Give the overlap of (N, 5) and (M, 5) boxes, as (N, M), or (N,) when aligned."""
    first, second = lenient_rows("bboxes1", bboxes1, 5), lenient_rows("bboxes2", bboxes2, 5)
    return overlap(first, second, ("bboxes1", "bboxes2"), rotated_reading(clockwise), mode, aligned)


def box_iou_quadri(bboxes1: Tensor, bboxes2: Tensor, mode: Mode = "iou", aligned: bool = False) -> Tensor:
    """Give the overlap of (N, 8) and (M, 8) quadrilaterals, as (N, M), or (N,) when aligned."""
    first, second = lenient_rows("bboxes1", bboxes1, 8), lenient_rows("bboxes2", bboxes2, 8)
    return overlap(first, second, ("bboxes1", "bboxes2"), QUADRI, mode, aligned)


def boxes_iou3d(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """Give the (N, M) IoU of (N, 7) and (M, 7) boxes whose z is at the **centre**.

    As in mmcv, the heights and volumes have a gradient, and the shared footprint has none.
    """
    return iou_of_3d_boxes(boxes_a, boxes_b, CENTRED, False)


def boxes_overlap_bev(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """Give the (N, M) areas that the footprints of (N, 7) and (M, 7) boxes share."""
    first, second = lenient_rows("boxes_a", boxes_a, 7), lenient_rows("boxes_b", boxes_b, 7)
    return overlap(first, second, ("boxes_a", "boxes_b"), FOOTPRINT, "intersection", False)


def bbox_overlaps(
    bboxes1: Tensor, bboxes2: Tensor, mode: Mode = "iou", aligned: bool = False, offset: int = 0
) -> Tensor:
    """Give the overlap of (N, 4) and (M, 4) upright boxes ``x1, y1, x2, y2``, as (N, M), or (N,) when aligned.

    A width is ``x2 - x1 + offset``, where ``offset`` is 0 or 1, and a height likewise.
    """
    choice("mode", mode, MODES)
    return overlap_xyxy(bboxes1, bboxes2, 4, mode, flag("aligned", aligned), integer("offset", offset, 0, 1))


def boxes_iou_bev(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """Give the (N, M) IoU of (N, 5) and (M, 5) boxes ``x1, y1, x2, y2, angle``, each turned about its centre."""
    first, second = lenient_rows("boxes_a", boxes_a, 5), lenient_rows("boxes_b", boxes_b, 5)
    return overlap_xyxy(first, second, 5, "iou", False, 0)
