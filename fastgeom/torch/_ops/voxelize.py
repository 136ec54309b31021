"""Voxels by mmcv's rules: the settings are float32, and the grid has a rounded number of cells along each axis."""

import math
from collections.abc import Sequence
from typing import Any, Final

import numpy as np
import torch
from torch import Tensor

from fastgeom._clouds.voxels import group_by_grid
from fastgeom._inputs.clouds import grid_rows, read_cloud
from fastgeom._typing import Array
from fastgeom.torch._cuda.arguments import as_rows
from fastgeom.torch._cuda.examples import example_numbers
from fastgeom.torch._cuda.route import Cuda
from fastgeom.torch._cuda.runtime import Program, launch, tiles_for
from fastgeom.torch._library import define
from fastgeom.torch._tensors import to_array, to_tensor

PROGRAM: Final = Program("voxelize.cu")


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


def as_grid(size: Sequence[float], bounds: Sequence[float]) -> tuple[float, ...]:
    """Return the struct Grid."""
    return tuple(np.concatenate([np.array([*bounds[:3], *size], np.float32), cell_counts(size, bounds)]).tolist())


def _cuda(points: Tensor, size: list[float], bounds: list[float], max_points: int, max_voxels: int) -> Any:
    count, cloud = len(points), (as_rows(points), as_grid(size, bounds))
    marks, blocks = points.new_empty(count, dtype=torch.int64), tiles_for(count)
    launch(PROGRAM, "keys_of_points", points, blocks, cloud, marks)
    keys, order = marks.sort(stable=True)
    launch(PROGRAM, "mark_first_points", points, blocks, keys, order, count, marks)
    numbers = marks.cumsum(0)
    voxels = min(int(numbers[-1]), max_voxels) if count else 0
    rows, cells, counts = (points.new_empty((voxels, *axes), dtype=torch.int32) for axes in [(max_points,), (3,), ()])
    launch(
        PROGRAM,
        "fill_voxels",
        points,
        blocks,
        cloud,
        keys,
        order,
        numbers,
        voxels,
        max_points,
        rows.zero_(),
        cells,
        counts,
    )
    return rows, cells, counts


def example_grid(*_: Any) -> tuple[Any, ...]:
    return example_numbers(1, 200, 3), [1.5, 2.0, 3.0], [1.0, 0.0, 0.0, 7.0, 8.0, 6.0]


def _has_keys(points: Tensor, size: list[float], bounds: list[float], *_: Any) -> bool:
    """Whether an int64 can number the cells."""
    return math.prod((bounds[axis + 3] - bounds[axis]) / size[axis] + 1 for axis in range(3)) < 2**62


#: Returns each voxel's rows, which count from 1 and are padded with 0; its cell as z, y, x; and its number of points.
VOXELIZE: Final = define(
    "voxelize(Tensor points, float[] size, float[] bounds, int max_points, int max_voxels) -> (Tensor, Tensor, Tensor)",
    _fake,
    _default,
    Cuda(_cuda, lambda *_: (*example_grid(), 5, 20), _has_keys, waits=True),
)
