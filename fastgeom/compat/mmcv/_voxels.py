"""Voxelization, and pooling of point features by voxel."""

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
    """Voxelize a point cloud.

    Parameters
    ----------
    points : Tensor, shape (P, C)
        Rows that start with ``x, y, z``.
    voxel_size : sequence of 3 floats
        The size of a voxel along x, y and z.
    coors_range : sequence of 6 floats
        ``x_min, y_min, z_min, x_max, y_max, z_max``. Unlike in :func:`fastgeom.voxelize`, it is rounded to whole
        voxels.
    max_points, max_voxels : int
        The maximum number of points per voxel, and of voxels. If either is -1 (dynamic voxelization), the only result
        is the (P, 3) coordinates of each point's voxel, with -1 for points out of range.
    deterministic : bool
        Ignored. Voxels are always in order of first appearance.

    Returns
    -------
    voxels : Tensor, shape (V, max_points, C)
        The points of each voxel, padded with zeros.
    coors : Tensor of int32, shape (V, 3)
        The grid coordinates of each voxel, as **z, y, x**.
    num_points : Tensor of int32, shape (V,)
        The number of points in each voxel.
    """
    check_floats("points", points, "p", "c")
    if points.shape[1] < 3:
        raise ValueError(f"points must have shape (p, 3 or more), got {tuple(points.shape)}")
    size, bounds = _numbers("voxel_size", voxel_size, 3), _numbers("coors_range", coors_range, 6)
    if min(size) <= 0 or not all(0 < (bounds[axis + 3] - bounds[axis]) / size[axis] < 2**31 for axis in range(3)):
        raise ValueError(
            f"voxel_size must divide coors_range into 1 to 2**31 cells on each axis, got {size} and {bounds}"
        )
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
    """Pool the features of the points that share a voxel.

    Parameters
    ----------
    feats : Tensor, shape (P, C)
    coors : Tensor of integers, shape (P, D)
        The voxel coordinates of each point. Points with a negative coordinate are dropped.
    reduce_type : {"max", "mean", "sum"}

    Returns
    -------
    voxel_feats : Tensor, shape (V, C)
    voxel_coors : Tensor, shape (V, D)
        The distinct rows of ``coors``, sorted.
    """
    return scatter_with_map(feats, coors, reduce_type)[:2]


def scatter_with_map(feats: Tensor, coors: Tensor, reduce_type: str) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Run :func:`dynamic_scatter`, and also return each point's voxel and each voxel's point count."""
    choice("reduce_type", reduce_type, _REDUCTIONS)
    check_floats("feats", feats, "p", "c")
    check_integers("coors", coors, feats.shape[0], "d")
    cells, voxel, counts = GROUP_CELLS(coors)
    return REDUCE_VOXELS(feats, voxel, counts, reduce_type), cells, voxel, counts


class Voxelization(torch.nn.Module):
    """A layer that voxelizes (P, C) points, and returns the results of :func:`voxelization`.

    ``point_cloud_range`` and ``max_num_points`` are that function's ``coors_range`` and ``max_points``. ``max_voxels``
    may be a pair, for training and for evaluation.
    """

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
        """The shape of the pillar map: 1, and the number of cells along y and along x."""
        return [1, self.grid_size[1], self.grid_size[0]]

    def forward(self, input: Tensor) -> Any:
        max_voxels = self.max_voxels[0 if self.training else 1]
        return voxelization(input, self.voxel_size, self.point_cloud_range, self.max_num_points, max_voxels)


class DynamicScatter(torch.nn.Module):
    """A layer that pools point features by voxel, with :func:`dynamic_scatter`.

    Call it with (P, C) features and (P, D) voxel coordinates, which may start with a batch index. It returns the (V, C)
    pooled features and their (V, D) coordinates. It takes the mean if ``average_points`` is True, and otherwise the
    maximum. ``voxel_size`` and ``point_cloud_range`` are only stored.
    """

    def __init__(self, voxel_size: Sequence[float], point_cloud_range: Sequence[float], average_points: bool) -> None:
        super().__init__()
        self.voxel_size = voxel_size
        self.point_cloud_range = point_cloud_range
        self.average_points = average_points

    def forward(self, points: Tensor, coors: Tensor) -> tuple[Tensor, Tensor]:
        return dynamic_scatter(points, coors, "mean" if self.average_points else "max")

    def forward_single(self, points: Tensor, coors: Tensor) -> tuple[Tensor, Tensor]:
        """Pool one frame's (P, C) features by their (P, D) voxel coordinates. Same as calling the layer."""
        return DynamicScatter.forward(self, points, coors)
