"""Voxels of a LiDAR sweep, and the features of their points."""

import math
from collections.abc import Sequence
from typing import Any, Final

import torch
from torch import Tensor

from fastgeom._inputs.options import choice, integer
from fastgeom.compat.mmcv._arguments import check_floats, check_integers, pair
from fastgeom.torch._ops.group_cells import GROUP_CELLS
from fastgeom.torch._ops.point_cells import POINT_CELLS
from fastgeom.torch._ops.reduce_voxels import REDUCE_VOXELS
from fastgeom.torch._ops.voxelize import VOXELIZE

_REDUCTIONS: Final = dict.fromkeys(["max", "mean", "sum"])


def voxelization(
    points: Tensor,
    voxel_size: Sequence[float],
    coors_range: Sequence[float],
    max_points: int = 35,
    max_voxels: int = 20000,
    deterministic: bool = True,
) -> Any:
    """Give the zero-padded (V, ``max_points``, C) voxels of (P, C) points, their int32 cells, and their counts.

    Cells are **z, y, x**. If either limit is -1, give only each point's cell, or -1s. The order is always that of
    :func:`fastgeom.voxelize`, whatever ``deterministic`` says. Unlike there, the range is rounded to whole voxels.
    """
    check_floats("points", points, "p", "c")
    if points.shape[1] < 3:
        raise ValueError(f"points must have shape (p, 3 or more), got {tuple(points.shape)}")
    size, bounds = _numbers("voxel_size", voxel_size, 3), _numbers("coors_range", coors_range, 6)
    if min(size) <= 0 or not all(0 < (bounds[axis + 3] - bounds[axis]) / size[axis] < 2**31 for axis in range(3)):
        raise ValueError(f"voxel_size must cut coors_range into 1 to 2**31 cells on each axis, got {size} and {bounds}")
    if -1 in (max_points, max_voxels):
        return POINT_CELLS(points.detach()[:, :3], size, bounds)
    limits = integer("max_points", max_points, 1), integer("max_voxels", max_voxels, 0)
    rows, cells, counts = VOXELIZE(points.detach()[:, :3], size, bounds, *limits)
    table = torch.cat([points.new_zeros(1, points.shape[1]), points])
    return table.index_select(0, rows.flatten()).view(*rows.shape, points.shape[1]), cells, counts


def _numbers(name: str, value: Any, count: int) -> list[float]:
    numbers = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(numbers, Sequence) or len(numbers) != count or not all(map(math.isfinite, numbers)):
        raise ValueError(f"{name} must be {count} finite numbers, got {value!r}")
    return [float(one) for one in numbers]


def dynamic_scatter(feats: Tensor, coors: Tensor, reduce_type: str = "max") -> tuple[Tensor, Tensor]:
    """Give the "max", "mean" or "sum" of (P, C) features in each distinct row of (P, D) cells, and those rows, sorted.

    A point with a negative number in its cell is left out.
    """
    return scatter_with_map(feats, coors, reduce_type)[:2]


def scatter_with_map(feats: Tensor, coors: Tensor, reduce_type: str) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Give each point's voxel too, and each voxel's number of points."""
    choice("reduce_type", reduce_type, _REDUCTIONS)
    check_floats("feats", feats, "p", "c")
    check_integers("coors", coors, feats.shape[0], "d")
    cells, voxel, counts = GROUP_CELLS(coors)
    return REDUCE_VOXELS(feats, voxel, counts, reduce_type), cells, voxel, counts


class Voxelization(torch.nn.Module):
    """:func:`voxelization` as a layer. ``max_voxels`` may be a pair, for training and for testing."""

    def __init__(
        self,
        voxel_size: Sequence[float],
        point_cloud_range: Sequence[float],
        max_num_points: int,
        max_voxels: Sequence[int] | int = 20000,
        deterministic: bool = True,
    ) -> None:
        super().__init__()
        self.voxel_size = voxel_size
        self.point_cloud_range = point_cloud_range
        self.max_num_points = max_num_points
        self.max_voxels = tuple(pair("max_voxels", max_voxels, -1))
        self.deterministic = deterministic
        # mmcv rounds a half to even here, and up in its kernels.
        low, high = torch.tensor(_numbers("point_cloud_range", point_cloud_range, 6), dtype=torch.float32).view(2, 3)
        self.grid_size = ((high - low) / low.new_tensor(_numbers("voxel_size", voxel_size, 3))).round().long()

    @property
    def pcd_shape(self) -> list[Any]:
        """The shape of a map of pillars: 1, and the cells along y and x."""
        return [1, self.grid_size[1], self.grid_size[0]]

    def forward(self, input: Tensor) -> Any:
        max_voxels = self.max_voxels[0 if self.training else 1]
        return voxelization(input, self.voxel_size, self.point_cloud_range, self.max_num_points, max_voxels)


class DynamicScatter(torch.nn.Module):
    """:func:`dynamic_scatter` as a layer, for the mean or the maximum. The cells may start with a frame's index."""

    def __init__(self, voxel_size: Sequence[float], point_cloud_range: Sequence[float], average_points: bool) -> None:
        super().__init__()
        self.voxel_size = voxel_size
        self.point_cloud_range = point_cloud_range
        self.average_points = average_points

    def forward(self, points: Tensor, coors: Tensor) -> tuple[Tensor, Tensor]:
        return dynamic_scatter(points, coors, "mean" if self.average_points else "max")

    def forward_single(self, points: Tensor, coors: Tensor) -> tuple[Tensor, Tensor]:
        """Do as the layer does, for one frame."""
        return DynamicScatter.forward(self, points, coors)
