"""Voxels by mmcv's rules: the settings are float32, and the grid has a rounded number of cells along each axis."""

from collections.abc import Sequence
from typing import Any, Final

import numpy as np
import torch
from torch import Tensor

from fastgeom._clouds.voxels import group_by_grid
from fastgeom._inputs.clouds import grid_rows, read_cloud
from fastgeom._typing import Array
from fastgeom.torch._library import define
from fastgeom.torch._tensors import to_array, to_tensor


def cell_counts(size: Sequence[float], bounds: Sequence[float]) -> Array:
    low, high = np.array(bounds, np.float32).reshape(2, 3)
    counts: Array = np.floor(((high - low) / np.array(size, np.float32)).astype(float) + 0.5)
    return counts


def _default(points: Tensor, size: list[float], bounds: list[float], max_points: int, max_voxels: int) -> Any:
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
    _fake,
    _default,
)
