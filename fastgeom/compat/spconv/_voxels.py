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
    """A voxel generator for point clouds.

    Call it with (P, C) points. It returns, on their device, the zero-padded (V, ``max_num_points_per_voxel``, C)
    voxels, their int32 (V, ndim) coordinates in reverse order (z, y, x), and their (V,) point counts. Voxels are in
    order of first appearance, on a GPU too.

    Parameters
    ----------
    vsize_xyz : sequence of 1 to 3 floats
        The size of a voxel along each axis. The axes are the first columns of the points.
    coors_range_xyz : sequence of floats
        The minimum along each axis, and then the maximum.
    num_point_features : int
        C, the number of columns of the points, including the coordinates.
    max_num_voxels, max_num_points_per_voxel : int
        Later voxels and points are dropped.
    device
        Ignored.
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
        """Return the voxels, coordinates and counts. ``empty_mean`` pads with each voxel's mean instead of zeros."""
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
        """Voxelize (P, C) points, and return the voxels, coordinates, counts and each point's voxel index.

        The index is -1 for a point in no voxel. A point that was dropped from a full voxel still gets its index.
        ``empty_mean`` pads with each voxel's mean instead of zeros, and ``clear_voxels`` is ignored.
        """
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
    """A minimal stand-in for a tensor of cumm, the library under spconv."""

    array: Array

    def numpy(self) -> Array:
        return self.array

    def numpy_view(self) -> Array:
        return self.array


class Point2VoxelCPU3d(PointToVoxel):
    """The voxel generator that OpenPCDet's data loaders use, with the arguments of :class:`PointToVoxel`.

    Unlike spconv's, it allocates no dense grid, and can be pickled.
    """

    def point_to_voxel(self, points: Any, clear_voxels: bool = True) -> tuple[ArrayView, ...]:
        """Voxelize (P, C) points, given as a NumPy array or as any object with a ``numpy()`` method.

        Returns the voxels, coordinates and counts of :class:`PointToVoxel`. Call ``numpy()`` on each to get its array.
        """
        cloud = from_array("points", points if isinstance(points, np.ndarray) else points.numpy())
        return tuple(ArrayView(one.numpy()) for one in self(cloud))


class Point2VoxelCPU2d(Point2VoxelCPU3d):
    """A voxel generator for a 2D grid, with the interface of :class:`Point2VoxelCPU3d`."""


def gather_features_by_pc_voxel_id(seg_res_features: Tensor, pc_voxel_id: Tensor, invalid_value: float = 0) -> Tensor:
    """Map per-voxel features back to the points.

    Parameters
    ----------
    seg_res_features : Tensor, shape (V, ...)
    pc_voxel_id : Tensor of integers, shape (P,)
        Each point's voxel index, or -1, from :meth:`PointToVoxel.generate_voxel_with_id`.
    invalid_value : float
        The value for points whose index is -1.

    Returns
    -------
    Tensor, shape (P, ...)
    """
    invalid = seg_res_features.new_full((1, *seg_res_features.shape[1:]), invalid_value)
    return torch.cat([seg_res_features, invalid])[pc_voxel_id.to(invalid.device)]
