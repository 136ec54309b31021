"""Voxels by mmcv's rules: the settings are float32, and the grid has a rounded number of cells along each axis."""

from collections.abc import Sequence
from typing import Any, Final

import numpy as np
import torch
from torch import Tensor

from fastgeom._clouds.voxels import group_by_grid
from fastgeom._inputs.clouds import grid_rows, read_cloud
from fastgeom._typing import Array
from fastgeom.torch._registry import define
from fastgeom.torch._tensors import to_array, to_tensor


def cell_counts(size: Sequence[float], bounds: Sequence[float]) -> Array:
    low, high = np.array(bounds, np.float32).reshape(2, 3)
    counts: Array = np.floor(((high - low) / np.array(size, np.float32)).astype(float) + 0.5)
    return counts


def _real(points: Tensor, size: list[float], bounds: list[float], max_points: int, max_voxels: int) -> Any:
    cloud, low, counts = (
        read_cloud("points", to_array(points)),
        np.array(bounds[:3], np.float32),
        cell_counts(size, bounds),
    )
    reach = np.nextafter(counts.astype(cloud.dtype), -np.ones(3, cloud.dtype))
    grid = grid_rows(low=low, high=np.inf, origin=low, size=np.array(size, np.float32), last=np.inf, reach=reach)
    voxels = group_by_grid(cloud, grid, max_points, max_voxels, None)
    rows = voxels.pad(np.arange(1, len(cloud) + 1, dtype=np.int32))
    cells, filled = voxels.cells[:, ::-1].astype(np.int32), np.diff(voxels.offsets).astype(np.int32)
    return tuple(to_tensor(one, points) for one in (rows, cells, filled))


def _fake(points: Tensor, size: list[float], bounds: list[float], max_points: int, max_voxels: int) -> Any:
    count = torch.library.get_ctx().new_dynamic_size()
    return tuple(points.new_empty((count, *axes), dtype=torch.int32) for axes in [(max_points,), (3,), ()])


#: Gives each voxel's rows, which count from 1 and are padded with 0; its cell as z, y, x; and its number of points.
VOXELIZE: Final = define(
    "voxelize(Tensor points, float[] size, float[] bounds, int max_points, int max_voxels) -> (Tensor, Tensor, Tensor)",
    _real,
    _fake,
)


def _real_groups(cells: Tensor) -> Any:
    given = to_array(cells)
    rows = np.flatnonzero((given >= 0).all(1))
    rows = rows[np.lexsort(given[rows].T[::-1])]
    is_first = np.ones(len(rows), bool)
    is_first[1:] = (given[rows[1:]] != given[rows[:-1]]).any(1)
    voxel = np.full(len(given), -1, np.int32)
    voxel[rows] = is_first.cumsum() - 1
    counts = np.diff(np.flatnonzero(is_first), append=len(rows)).astype(np.int32)
    return tuple(to_tensor(one, cells) for one in (given[rows[is_first]], voxel, counts))


def _fake_groups(cells: Tensor) -> Any:
    count = torch.library.get_ctx().new_dynamic_size()
    voxel, counts = (cells.new_empty(size, dtype=torch.int32) for size in (cells.shape[0], count))
    return cells.new_empty(count, cells.shape[1]), voxel, counts


#: Gives the distinct cells that have no negative number, sorted; each point's, or -1; and each one's number of points.
GROUP_CELLS: Final = define("group_cells(Tensor cells) -> (Tensor, Tensor, Tensor)", _real_groups, _fake_groups)
