"""The functions that are named by kind. Like mmcv's, they have no gradient, and take a non-finite row as empty."""

from torch import Tensor

from fastgeom._inputs.kinds import reading_of
from fastgeom._typing import ZOrigin
from fastgeom.torch._mmcv_operators.overlap import overlap
from fastgeom.torch._mmcv_operators.rows import rotated_rows


def box_giou_rotated(bboxes1: Tensor, bboxes2: Tensor, aligned: bool = False, clockwise: bool = True) -> Tensor:
    """:func:`box_iou` with ``mode="giou"``, with no gradient, and in the dtype of the first set."""
    return overlap(bboxes1, bboxes2, "bboxes1", "bboxes2", rotated_rows(clockwise), "giou", aligned)


def box_giou_3d(
    boxes1: Tensor, boxes2: Tensor, aligned: bool = False, *, z_origin: ZOrigin = "bottom", bev: bool = False
) -> Tensor:
    """:func:`box_iou` with ``kind="3d", mode="giou"``, with no gradient, and in the dtype of the first set."""
    reading_of("GIoU", "3d", z_origin=z_origin, bev=bev)
    return overlap(boxes1, boxes2, "boxes1", "boxes2", "bev" if bev else z_origin, "giou", aligned)
