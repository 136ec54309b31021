"""IoU losses, and rotated-box and LiDAR functions of ``mmcv.ops`` with mmcv 2.2's arguments, shapes and dtypes.

CPU tensors are read without a copy. Tensors on another device go through the CPU, unless ``FASTGEOM_GPU=1`` turns on
the :doc:`GPU kernels <gpu>`. Results have the device of the first argument, and ratios its dtype too; one with a
gradient has the wider of the two dtypes. An area of half tensors is float32, as it may overflow half.

Only :func:`iou_loss` and ``diff_iou_rotated_*`` have gradients; there, a non-finite row gives NaN for its own pair. In
the other overlap functions it counts as empty, and in NMS and points in boxes it is an error.

Every function calls a registered operator, so ``torch.jit.trace``, ``torch.compile`` and ``torch.export`` work, from
PyTorch 2.4 on. Import this module before you load a model that was saved with one of them.
"""

from fastgeom.torch._batched_nms import batched_nms
from fastgeom.torch._cuboids import box3d_overlap
from fastgeom.torch._losses import diff_iou_rotated_2d, diff_iou_rotated_3d, iou_loss
from fastgeom.torch._nms import nms3d, nms3d_normal, nms_quadri, nms_rotated
from fastgeom.torch._overlap import (
    box_giou_3d,
    box_giou_rotated,
    box_iou_quadri,
    box_iou_rotated,
    boxes_iou3d,
    boxes_overlap_bev,
)
from fastgeom.torch._points import points_in_boxes_all, points_in_boxes_cpu, points_in_boxes_part
from fastgeom.torch._polygons import min_area_polygons, points_in_polygons
from fastgeom.torch._xyxy import bbox_overlaps, boxes_iou_bev
from fastgeom.torch._xyxy_nms import nms, nms_bev, nms_normal_bev, soft_nms

__all__ = [
    "batched_nms",
    "bbox_overlaps",
    "box3d_overlap",
    "box_giou_3d",
    "box_giou_rotated",
    "box_iou_quadri",
    "box_iou_rotated",
    "boxes_iou3d",
    "boxes_iou_bev",
    "boxes_overlap_bev",
    "diff_iou_rotated_2d",
    "diff_iou_rotated_3d",
    "iou_loss",
    "min_area_polygons",
    "nms",
    "nms3d",
    "nms3d_normal",
    "nms_bev",
    "nms_normal_bev",
    "nms_quadri",
    "nms_rotated",
    "points_in_boxes_all",
    "points_in_boxes_cpu",
    "points_in_boxes_part",
    "points_in_polygons",
    "soft_nms",
]
