"""The functions that are named by kind."""

from torch import Tensor

from fastgeom._typing import ZOrigin
from fastgeom.torch._overlap import box_iou


def box_giou_rotated(bboxes1: Tensor, bboxes2: Tensor, aligned: bool = False, clockwise: bool = True) -> Tensor:
    """:func:`box_iou` with ``mode="giou"``, in the dtype of the first set."""
    return _typed_as(bboxes1, box_iou(bboxes1, bboxes2, mode="giou", aligned=aligned, clockwise=clockwise))


def box_giou_3d(
    boxes1: Tensor, boxes2: Tensor, aligned: bool = False, *, z_origin: ZOrigin = "bottom", bev: bool = False
) -> Tensor:
    """:func:`box_iou` with ``kind="3d", mode="giou"``, in the dtype of the first set."""
    return _typed_as(
        boxes1, box_iou(boxes1, boxes2, kind="3d", mode="giou", aligned=aligned, z_origin=z_origin, bev=bev)
    )


def _typed_as(boxes: Tensor, values: Tensor) -> Tensor:
    return values.to(boxes.dtype) if boxes.is_floating_point() else values
