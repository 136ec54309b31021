"""OpenPCDet's point operators, where their arguments differ from mmcv's."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from fastgeom._inputs.options import choice, integer
from fastgeom.compat import mmcv
from fastgeom.compat.mmcv._arguments import check_shape
from fastgeom.compat.mmcv._neighbours import check_frames
from fastgeom.compat.mmcv._rois_3d import POOL_MODES, roiaware_pool3d, roipoint_pool3d
from fastgeom.compat.pcdet._boxes import GPU_MARGIN
from fastgeom.torch._ops.farthest_points import FARTHEST_POINTS
from fastgeom.torch._ops.nearest_points import NEAREST_POINTS


def ball_query(radius: float, nsample: int, xyz: Tensor, new_xyz: Tensor) -> Tensor:
    return mmcv.ball_query(0, radius, nsample, xyz, new_xyz)


def stacked_ball_query(
    radius: float, nsample: int, xyz: Tensor, xyz_batch_cnt: Tensor, new_xyz: Tensor, new_xyz_batch_cnt: Tensor
) -> tuple[Tensor, Tensor]:
    found = mmcv.ball_query(0, radius, nsample, xyz, new_xyz, xyz_batch_cnt, new_xyz_batch_cnt)
    return found.clamp(min=0), found[:, 0] < 0


def stacked_grouping(features: Tensor, features_batch_cnt: Tensor, idx: Tensor, idx_batch_cnt: Tensor) -> Tensor:
    return mmcv.grouping_operation(features, idx, features_batch_cnt, idx_batch_cnt)


def stacked_farthest_points(xyz: Tensor, xyz_batch_cnt: Tensor, npoint: int | Sequence[int] | Tensor) -> Tensor:
    """The returned indices are into the stacked points, not relative to each frame."""
    check_shape("xyz", xyz, "n", 3)
    check_shape("xyz_batch_cnt", xyz_batch_cnt, "b")
    if isinstance(npoint, Sequence | Tensor):
        counts = torch.as_tensor(npoint).expand(len(xyz_batch_cnt))
        counts, total = counts.to(xyz.device), int(counts.sum())
    else:
        counts, total = torch.full_like(xyz_batch_cnt, npoint), len(xyz_batch_cnt) * npoint
    samples: Tensor = FARTHEST_POINTS(xyz, integer("npoint", total, 0), xyz_batch_cnt, counts)
    return samples


def stacked_three_nn(
    unknown: Tensor, unknown_batch_cnt: Tensor, known: Tensor, known_batch_cnt: Tensor
) -> tuple[Tensor, Tensor]:
    """The returned indices are into the stacked points, not relative to each frame."""
    check_frames(("known", known), ("unknown", unknown), known_batch_cnt, unknown_batch_cnt)
    indices, distances = NEAREST_POINTS(known, unknown, 3, known_batch_cnt, unknown_batch_cnt)
    starts = known_batch_cnt.cumsum(0) - known_batch_cnt
    firsts = starts.repeat_interleave(unknown_batch_cnt.long(), output_size=len(unknown))
    return distances, indices.clamp(min=0) + firsts[:, None].int()


def stacked_three_interpolate(features: Tensor, idx: Tensor, weight: Tensor) -> Tensor:
    return mmcv.three_interpolate(features.T[None], idx[None], weight[None])[0].T.contiguous()


def pool_points(
    points: Tensor,
    point_features: Tensor,
    boxes3d: Tensor,
    pool_extra_width: float | Sequence[float],
    num_sampled_points: int = 512,
) -> tuple[Tensor, Tensor]:
    boxes = boxes3d.detach().clone()
    for axis, extra in enumerate(np.broadcast_to(pool_extra_width, 3).tolist()):
        boxes[..., 3 + axis] += extra
    return roipoint_pool3d(points, point_features, boxes, num_sampled_points, z_is_centre=True, side_margin=GPU_MARGIN)


def pool_voxels(
    rois: Tensor,
    pts: Tensor,
    pts_feature: Tensor,
    out_size: int | Sequence[int],
    max_pts_each_voxel: int,
    pool_method: str,
) -> Tensor:
    mode = choice("pool_method", pool_method, POOL_MODES)
    return roiaware_pool3d(
        rois, pts, pts_feature, out_size, max_pts_each_voxel, mode, z_is_centre=True, side_margin=GPU_MARGIN
    )
