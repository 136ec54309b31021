"""The functions of OpenPCDet's ``iou3d_nms_utils``, and the two point tests of its ``roiaware_pool3d_utils``.

Boxes are rows of ``x, y, z, dx, dy, dz, heading``, with z at the **centre**. Whatever its name, each function takes
tensors on any device, and gives its result there. As in OpenPCDet, the shared footprint has no gradient.
"""

from fastgeom._pickling import publish as _publish
from fastgeom.compat.pcdet._boxes import (
    boxes_aligned_iou3d_gpu,
    boxes_bev_iou_cpu,
    boxes_iou3d_gpu,
    boxes_iou_bev,
    nms_gpu,
    nms_normal_gpu,
    paired_boxes_iou3d_gpu,
    points_in_boxes_cpu,
    points_in_boxes_gpu,
)
from fastgeom.compat.pcdet._install import install

__all__ = [
    "boxes_aligned_iou3d_gpu",
    "boxes_bev_iou_cpu",
    "boxes_iou3d_gpu",
    "boxes_iou_bev",
    "install",
    "nms_gpu",
    "nms_normal_gpu",
    "paired_boxes_iou3d_gpu",
    "points_in_boxes_cpu",
    "points_in_boxes_gpu",
]

_publish(__name__)
