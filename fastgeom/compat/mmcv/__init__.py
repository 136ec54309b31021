"""Drop-in replacements for ``mmcv.ops``, with mmcv 2.2's arguments, shapes, dtypes and conventions.

They need PyTorch, but not mmcv. Results are on the device of the first argument. An IoU has the dtype of the first
argument or, if it is differentiable, the wider of the two dtypes. Areas of half-precision boxes are float32, to avoid
overflow.

A result is differentiable only where mmcv's is, so use ``diff_iou_rotated_2d`` and ``diff_iou_rotated_3d`` for losses.
A non-finite box gives NaN for its own pair in those two, is an error in NMS, and is treated as empty elsewhere.
"""

from fastgeom._pickling import publish as _publish
from fastgeom.compat.mmcv._attention import ms_deform_attn
from fastgeom.compat.mmcv._batched_nms import batched_nms
from fastgeom.compat.mmcv._chamfer import chamfer_distance
from fastgeom.compat.mmcv._deformable import deform_conv2d, modulated_deform_conv2d
from fastgeom.compat.mmcv._gathering import assign_score_withk, gather_points, grouping_operation, three_interpolate
from fastgeom.compat.mmcv._hulls import convex_giou, convex_iou
from fastgeom.compat.mmcv._losses import diff_iou_rotated_2d, diff_iou_rotated_3d, sigmoid_focal_loss
from fastgeom.compat.mmcv._masked import masked_conv2d
from fastgeom.compat.mmcv._neighbours import (
    ball_query,
    furthest_point_sample,
    furthest_point_sample_with_dist,
    knn,
    three_nn,
)
from fastgeom.compat.mmcv._nms import (
    nms,
    nms3d,
    nms3d_normal,
    nms_bev,
    nms_match,
    nms_normal_bev,
    nms_quadri,
    nms_rotated,
    soft_nms,
)
from fastgeom.compat.mmcv._oriented import active_rotated_filter, rotated_feature_align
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
from fastgeom.compat.mmcv._rois import (
    RoIAlign,
    RoIAlignRotated,
    deform_roi_pool,
    riroi_align_rotated,
    roi_align,
    roi_align_rotated,
    roi_pool,
)
from fastgeom.compat.mmcv._rois_3d import RoIAwarePool3d, RoIPointPool3d
from fastgeom.compat.mmcv._upsampling import carafe, carafe_naive
from fastgeom.compat.mmcv._voxels import DynamicScatter, Voxelization, dynamic_scatter, voxelization

__all__ = [
    "DynamicScatter",
    "RoIAlign",
    "RoIAlignRotated",
    "RoIAwarePool3d",
    "RoIPointPool3d",
    "Voxelization",
    "active_rotated_filter",
    "assign_score_withk",
    "ball_query",
    "batched_nms",
    "bbox_overlaps",
    "box_iou_quadri",
    "box_iou_rotated",
    "boxes_iou3d",
    "boxes_iou_bev",
    "boxes_overlap_bev",
    "carafe",
    "carafe_naive",
    "chamfer_distance",
    "convex_giou",
    "convex_iou",
    "deform_conv2d",
    "deform_roi_pool",
    "diff_iou_rotated_2d",
    "diff_iou_rotated_3d",
    "dynamic_scatter",
    "furthest_point_sample",
    "furthest_point_sample_with_dist",
    "gather_points",
    "grouping_operation",
    "knn",
    "masked_conv2d",
    "min_area_polygons",
    "modulated_deform_conv2d",
    "ms_deform_attn",
    "nms",
    "nms3d",
    "nms3d_normal",
    "nms_bev",
    "nms_match",
    "nms_normal_bev",
    "nms_quadri",
    "nms_rotated",
    "points_in_boxes_all",
    "points_in_boxes_cpu",
    "points_in_boxes_part",
    "points_in_polygons",
    "riroi_align_rotated",
    "roi_align",
    "roi_align_rotated",
    "roi_pool",
    "rotated_feature_align",
    "sigmoid_focal_loss",
    "soft_nms",
    "three_interpolate",
    "three_nn",
    "voxelization",
]

_publish(__name__)
