"""Drop-in replacements for OpenPCDet's ``iou3d_nms_utils``, and for points-in-boxes in ``roiaware_pool3d_utils``.

Boxes are rows of ``x, y, z, dx, dy, dz, heading``, with z at the **centre** and the heading in radians. Every function
accepts tensors on any device, whether its name says ``cpu`` or ``gpu``, and returns its result on that device. As in
OpenPCDet, no gradient flows through the bird's-eye-view intersection.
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
