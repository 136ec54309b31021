"""The voxel generators."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from fastgeom._typing import Array
from fastgeom.compat.mmcv._arguments import check_floats
from fastgeom.compat.mmcv._voxels import voxelization
from fastgeom.torch._ops.group_cells import GROUP_CELLS
from fastgeom.torch._ops.voxelize import cell_counts
from fastgeom.torch._tensors import from_array


class PointToVoxel:
    """Turns (P, C) points into zero-padded voxels, their int32 cells, and their counts, on the points' own device.

    The grid has one to three axes, which are the points' first columns. The cells list them in reverse, as z, y, x. The
    voxels come in the order of their first points, also on a GPU. ``device`` has no effect.
    """

    def __init__(
        self,
        vsize_xyz: Sequence[float],
        coors_range_xyz: Sequence[float],
        num_point_features: int,
        max_num_voxels: int,
        max_num_points_per_voxel: int,
        device: Any = None,
    ) -> None:
        self.ndim = len(vsize_xyz)
        if not 1 <= self.ndim <= 3 or len(coors_range_xyz) != 2 * self.ndim:
            raise ValueError(
                f"vsize_xyz must have 1 to 3 numbers, and coors_range_xyz twice as many, "
                f"got {vsize_xyz} and {coors_range_xyz}"
            )
        self.num_point_features, self.max_num_voxels = num_point_features, max_num_voxels
        self.max_num_points_per_voxel, spare = max_num_points_per_voxel, 3 - self.ndim
        low, high = np.reshape(coors_range_xyz, (2, -1)).tolist()
        self._grid = [*map(float, vsize_xyz), *[1.0] * spare], [*low, *[0.0] * spare, *high, *[1.0] * spare]
        self.grid_size = [int(count) for count in cell_counts(*self._grid)[: self.ndim][::-1]]

    def __call__(
        self, pc: Tensor, clear_voxels: bool = True, empty_mean: bool = False
    ) -> tuple[Tensor, Tensor, Tensor]:
        """With ``empty_mean``, a voxel is padded with the mean of its points."""
        voxels, cells, counts = voxelization(
            self._in_3d(pc), *self._grid, self.max_num_points_per_voxel, self.max_num_voxels
        )
        voxels = voxels[..., -pc.shape[1] :].contiguous()
        if empty_mean:
            is_empty = torch.arange(voxels.shape[1], device=voxels.device) >= counts[:, None]
            voxels = torch.where(is_empty[..., None], voxels.sum(1, keepdim=True) / counts[:, None, None], voxels)
        return voxels, cells[:, -self.ndim :].contiguous(), counts

    def generate_voxel_with_id(
        self, pc: Tensor, clear_voxels: bool = True, empty_mean: bool = False
    ) -> tuple[Tensor, ...]:
        """Also return each point's voxel, even if that had no room for it, or -1."""
        voxels, cells, counts = self(pc, clear_voxels, empty_mean)
        of_points = voxelization(self._in_3d(pc), *self._grid, -1, -1)[:, -self.ndim :]
        distinct, groups, _ = GROUP_CELLS(torch.cat([cells, of_points]))
        numbers = torch.full((len(distinct) + 1,), -1, device=pc.device)  # the last is for the points in no cell
        numbers[groups[: len(cells)].long()] = torch.arange(len(cells), device=pc.device)
        return voxels, cells, counts, numbers[groups[len(cells) :].long()]

    def _in_3d(self, pc: Tensor) -> Tensor:
        check_floats("pc", pc, "p", self.num_point_features)
        return (
            pc.detach() if self.ndim == 3 else torch.cat([pad(pc[:, : self.ndim], (0, 3 - self.ndim)), pc], 1).detach()
        )


class ArrayView(NamedTuple):
    """What clients use of a tensor of cumm, the library under spconv."""

    array: Array

    def numpy(self) -> Array:
        return self.array

    def numpy_view(self) -> Array:
        return self.array


class Point2VoxelCPU3d(PointToVoxel):
    """The generator that OpenPCDet's data loaders use. Unlike spconv's, it holds no grid, and can be pickled."""

    def point_to_voxel(self, points: Any, clear_voxels: bool = True) -> tuple[ArrayView, ...]:
        """Take an array, or anything with a method ``numpy``. Each of the three results has that method too."""
        cloud = from_array("points", points if isinstance(points, np.ndarray) else points.numpy())
        return tuple(ArrayView(one.numpy()) for one in self(cloud))


class Point2VoxelCPU2d(Point2VoxelCPU3d):
    """The same, for a grid of two axes."""


def gather_features_by_pc_voxel_id(seg_res_features: Tensor, pc_voxel_id: Tensor, invalid_value: float = 0) -> Tensor:
    """Return the features of each point's voxel, or ``invalid_value`` for a point that has none."""
    invalid = seg_res_features.new_full((1, *seg_res_features.shape[1:]), invalid_value)
    return torch.cat([seg_res_features, invalid])[pc_voxel_id.to(invalid.device)]
