"""Functions of ``mmcv.ops``, with mmcv 2.2's arguments, shapes, dtypes and conventions. They need PyTorch, and no mmcv.

Results have the device of the first argument, and ratios its dtype too; one with a gradient has the wider of the two
dtypes. An area of half tensors is float32, as it may overflow half.

Of the overlaps, only ``diff_iou_rotated_*`` have gradients; there, a non-finite row gives NaN for its own pair. In the
others it counts as empty, and in NMS and points in boxes it is an error.
"""

from fastgeom.compat.mmcv._batched_nms import batched_nms
from fastgeom.compat.mmcv._losses import diff_iou_rotated_2d, diff_iou_rotated_3d, sigmoid_focal_loss
from fastgeom.compat.mmcv._nms import (
    nms,
    nms3d,
    nms3d_normal,
    nms_bev,
    nms_normal_bev,
    nms_quadri,
    nms_rotated,
    soft_nms,
)
from fastgeom.compat.mmcv._overlap import (
    bbox_overlaps,
    box_iou_quadri,
    box_iou_rotated,
    boxes_iou3d,
    boxes_iou_bev,
    boxes_overlap_bev,
)
from fastgeom.compat.mmcv._points import (
    min_area_polygons,
    points_in_boxes_all,
    points_in_boxes_cpu,
    points_in_boxes_part,
    points_in_polygons,
)

__all__ = [
    "batched_nms",
    "bbox_overlaps",
    "box_iou_quadri",
    "box_iou_rotated",
    "boxes_iou3d",
    "boxes_iou_bev",
    "boxes_overlap_bev",
    "diff_iou_rotated_2d",
    "diff_iou_rotated_3d",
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
    "sigmoid_focal_loss",
    "soft_nms",
]
