"""The functions of ``mmcv.ops`` that ``install`` replaces with those of the same name in ``fastgeom.compat.mmcv``."""

from typing import Final

#: Replaced even in a compiled mmcv, because ours are exact, or run where mmcv's need CUDA.
ALWAYS: Final = (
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
    "soft_nms",
)

#: Only where nothing is compiled.
WITHOUT_EXTENSION: Final = (
    "active_rotated_filter",
    "assign_score_withk",
    "ball_query",
    "carafe",
    "carafe_naive",
    "chamfer_distance",
    "convex_giou",
    "convex_iou",
    "deform_conv2d",
    "deform_roi_pool",
    "dynamic_scatter",
    "furthest_point_sample",
    "furthest_point_sample_with_dist",
    "gather_points",
    "grouping_operation",
    "knn",
    "masked_conv2d",
    "modulated_deform_conv2d",
    "nms_match",
    "riroi_align_rotated",
    "roi_align",
    "roi_align_rotated",
    "roi_pool",
    "rotated_feature_align",
    "sigmoid_focal_loss",
    "three_interpolate",
    "three_nn",
    "voxelization",
)

#: Likewise, those that only mmcv's layers call: the name of its module and of our function, and its autograd Function.
OF_LAYERS: Final = {"roiaware_pool3d": "RoIAwarePool3dFunction", "roipoint_pool3d": "RoIPointPool3dFunction"}

#: And those of ``mmcv._ext`` that clients or mmcv's own layers call, by our module.
OF_EXTENSION: Final = {
    "_extension": (
        "dynamic_point_to_voxel_backward",
        "dynamic_point_to_voxel_forward",
        "dynamic_voxelize_forward",
        "hard_voxelize_forward",
        "iou3d_boxes_overlap_bev_forward",
        "iou3d_nms3d_forward",
        "iou3d_nms3d_normal_forward",
        "ms_deform_attn_backward",
        "ms_deform_attn_forward",
    ),
    "_sync_norm": (
        "sync_bn_backward_data",
        "sync_bn_backward_param",
        "sync_bn_forward_mean",
        "sync_bn_forward_output",
        "sync_bn_forward_var",
    ),
}
