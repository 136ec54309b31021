"""The functions of ``mmcv._ext`` that clients call themselves. Most fill tensors that the caller has allocated."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from fastgeom.compat.mmcv._attention import attention_gradients, ms_deform_attn
from fastgeom.compat.mmcv._nms import nms3d, nms3d_normal
from fastgeom.compat.mmcv._overlap import boxes_overlap_bev
from fastgeom.compat.mmcv._voxels import scatter_with_map, voxelization
from fastgeom.torch._ops.reduce_voxels import VOXEL_GRADIENT


def hard_voxelize_forward(
    points: Tensor,
    voxel_size: Tensor,
    coors_range: Tensor,
    voxels: Tensor,
    coors: Tensor,
    num_points_per_voxel: Tensor,
    voxel_num: Tensor,
    max_points: int,
    max_voxels: int,
    NDim: int = 3,
    deterministic: bool = True,
) -> None:
    results = voxelization(points, voxel_size.tolist(), coors_range.tolist(), max_points, max_voxels)
    for target, result in zip((voxels, coors, num_points_per_voxel), results, strict=True):
        target[: len(result)] = result
    voxel_num.fill_(len(results[0]))


def dynamic_voxelize_forward(
    points: Tensor, voxel_size: Tensor, coors_range: Tensor, coors: Tensor, NDim: int = 3
) -> None:
    coors.copy_(voxelization(points, voxel_size.tolist(), coors_range.tolist(), -1, -1))


dynamic_point_to_voxel_forward = scatter_with_map


def dynamic_point_to_voxel_backward(
    grad_feats: Tensor,
    grad_reduced_feats: Tensor,
    feats: Tensor,
    reduced_feats: Tensor,
    coors_idx: Tensor,
    reduce_count: Tensor,
    reduce_type: str,
) -> None:
    grad_feats.copy_(VOXEL_GRADIENT(grad_reduced_feats, feats, coors_idx, reduce_count, reduce_type))


ms_deform_attn_forward = ms_deform_attn


def ms_deform_attn_backward(*tensors: Tensor, im2col_step: int = 64) -> None:
    """Write the gradients into the last three tensors."""
    value, shapes, starts, locations, weights, grad_output = tensors[:6]
    for target, gradient in zip(
        tensors[6:9], attention_gradients(value, shapes, starts, locations, weights, grad_output), strict=True
    ):
        target.copy_(gradient)


def iou3d_boxes_overlap_bev_forward(boxes_a: Tensor, boxes_b: Tensor, ans_overlap: Tensor) -> None:
    ans_overlap.copy_(boxes_overlap_bev(boxes_a, boxes_b))


def _fill_kept(
    nms: Callable[[Tensor, Tensor, float], Tensor],
    boxes: Tensor,
    keep: Tensor,
    keep_num: Tensor,
    nms_overlap_thresh: float,
) -> None:
    """The boxes come by descending score."""
    kept = nms(boxes, -torch.arange(len(boxes), device=boxes.device), nms_overlap_thresh)
    keep[: len(kept)] = kept
    keep_num.fill_(len(kept))


iou3d_nms3d_forward = partial(_fill_kept, nms3d)
iou3d_nms3d_normal_forward = partial(_fill_kept, nms3d_normal)
