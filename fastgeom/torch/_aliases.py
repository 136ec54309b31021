"""Per-kind aliases of ``box_iou``."""

from torch import Tensor

from fastgeom._typing import ZOrigin
from fastgeom.torch._overlap import box_iou


def box_giou_rotated(bboxes1: Tensor, bboxes2: Tensor, aligned: bool = False, clockwise: bool = True) -> Tensor:
    """Compute the pairwise GIoU of rotated boxes, given as (N, 5) and (M, 5) rows of ``cx, cy, w, h, angle``.

    Angles are in radians. The result is (N, M), or (N,) if ``aligned``, in the floating-point dtype of the first
    argument. This is :func:`box_iou` with ``kind="rotated", mode="giou"``, which describes the other arguments.
    """
    return _typed_as(bboxes1, box_iou(bboxes1, bboxes2, mode="giou", aligned=aligned, clockwise=clockwise))


def box_giou_3d(
    boxes1: Tensor, boxes2: Tensor, aligned: bool = False, *, z_origin: ZOrigin = "bottom", bev: bool = False
) -> Tensor:
    """Compute the pairwise GIoU of yaw-only 3D boxes, given as (N, 7) and (M, 7) rows of ``x, y, z, dx, dy, dz, yaw``.

    Yaw is in radians. The result is (N, M), or (N,) if ``aligned``, in the floating-point dtype of the first argument.
    This is :func:`box_iou` with ``kind="3d", mode="giou"``, which describes the other arguments.
    """
    return _typed_as(
        boxes1, box_iou(boxes1, boxes2, kind="3d", mode="giou", aligned=aligned, z_origin=z_origin, bev=bev)
    )


def _typed_as(boxes: Tensor, values: Tensor) -> Tensor:
    return values.to(boxes.dtype) if boxes.is_floating_point() else values
