"""Pooling of the points in 3D boxes."""

from collections.abc import Sequence
from typing import Final

import torch
from torch import Tensor

from fastgeom._inputs.options import choice, integer
from fastgeom.compat.mmcv._arguments import check_floats, check_shape, per_axis
from fastgeom.torch._ops.box_points import BOX_POINTS
from fastgeom.torch._ops.pool_box_voxels import POOL_BOX_VOXELS

POOL_MODES: Final = {"max": 0, "avg": 1}


def roipoint_pool3d(
    points: Tensor,
    point_features: Tensor,
    boxes3d: Tensor,
    num_sampled_points: int = 512,
    *,
    z_is_centre: bool = False,
    side_margin: float = 0.0,
) -> tuple[Tensor, Tensor]:
    check_shape("points", points, "b", "n", 3)
    check_floats("point_features", point_features, *points.shape[:2], "c")
    check_shape("boxes3d", boxes3d, points.shape[0], "m", 7)
    rows = BOX_POINTS(points, boxes3d, integer("num_sampled_points", num_sampled_points, 1), z_is_centre, side_margin)
    table = torch.nn.functional.pad(torch.cat([points.to(point_features.dtype), point_features], 2), (0, 0, 1, 0))
    frame = torch.arange(rows.shape[0], device=rows.device)[:, None, None]
    return table[frame, rows + 1], (rows[..., 0] < 0).int()


def roiaware_pool3d(
    rois: Tensor,
    pts: Tensor,
    pts_feature: Tensor,
    out_size: int | Sequence[int],
    max_pts_per_voxel: int,
    mode: int,
    *,
    z_is_centre: bool = False,
    side_margin: float = 0.0,
) -> Tensor:
    check_shape("rois", rois, "m", 7)
    check_shape("pts", pts, "n", 3)
    check_floats("pts_feature", pts_feature, pts.shape[0], "c")
    grid, max_points = per_axis("out_size", out_size, 3, 1), integer("max_pts_per_voxel", max_pts_per_voxel, 1) - 1
    options = "mean" if integer("mode", mode, 0, 1) else "max", grid, max_points, z_is_centre, side_margin
    pooled: Tensor = POOL_BOX_VOXELS(pts_feature, pts.detach(), rois.detach(), *options)
    return pooled


class RoIPointPool3d(torch.nn.Module):
    """A layer that gathers a fixed number of points from each 3D box, as in PointRCNN.

    Call it with (B, N, 3) points, their (B, N, C) features, and (B, M, 7) boxes ``x, y, z, dx, dy, dz, yaw`` with z at
    the **bottom**.

    It returns two tensors. The first is (B, M, ``num_sampled_points``, 3 + C): the coordinates and features of the
    first points in each box, repeated if there are too few. The second is an int32 (B, M) flag, which is 1 for empty
    boxes. Their features are zeros.
    """

    def __init__(self, num_sampled_points: int = 512) -> None:
        super().__init__()
        self.num_sampled_points = num_sampled_points

    def forward(self, points: Tensor, point_features: Tensor, boxes3d: Tensor) -> tuple[Tensor, Tensor]:
        return roipoint_pool3d(points, point_features, boxes3d, self.num_sampled_points)


class RoIAwarePool3d(torch.nn.Module):
    """A layer that pools point features into a voxel grid inside each 3D box, as in Part-A2.

    Call it with (M, 7) boxes ``x, y, z, dx, dy, dz, yaw`` with z at the **bottom**, (N, 3) points, and their (N, C)
    features. It returns (M, out_x, out_y, out_z, C) features, with 0 in empty voxels.

    Parameters
    ----------
    out_size : int, or 3 ints
        The number of voxels along each axis of a box.
    max_pts_per_voxel : int
        As in mmcv, each voxel keeps its first ``max_pts_per_voxel - 1`` points.
    mode : {"max", "avg"}
        How the points of a voxel are combined.
    """

    def __init__(self, out_size: int | Sequence[int], max_pts_per_voxel: int = 128, mode: str = "max") -> None:
        super().__init__()
        self.out_size = out_size
        self.max_pts_per_voxel = max_pts_per_voxel
        self.mode = choice("mode", mode, POOL_MODES)

    def forward(self, rois: Tensor, pts: Tensor, pts_feature: Tensor) -> Tensor:
        return roiaware_pool3d(rois, pts, pts_feature, self.out_size, self.max_pts_per_voxel, self.mode)
