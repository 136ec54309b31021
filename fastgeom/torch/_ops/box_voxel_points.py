"""The points of each voxel of each 3D box."""

import math
from typing import Any, Final

import numpy as np
import torch
from torch import Tensor

from fastgeom.torch._clouds.members import points_of_boxes
from fastgeom.torch._library import define
from fastgeom.torch._tensors import to_array, to_tensor


def _default(points: Tensor, boxes: Tensor, grid: list[int], most: int, z_is_centre: bool, margin: float) -> Any:
    cloud, rois = to_array(points).astype(float), to_array(boxes).astype(float)
    offsets, rows = points_of_boxes(cloud, rois, z_is_centre, margin)
    owner = np.repeat(np.arange(len(rois)), np.diff(offsets))
    (x, y, z), size, yaw = (cloud[rows] - rois[owner, :3]).T, rois[owner, 3:6], rois[owner, 6]
    local = np.column_stack([x * np.cos(yaw) + y * np.sin(yaw), y * np.cos(yaw) - x * np.sin(yaw), z])
    local += size * [0.5, 0.5, z_is_centre / 2]
    cells = np.divide(local * grid, size, out=np.zeros_like(local), where=size > 0).clip(0, np.subtract(grid, 1))
    voxel = owner * math.prod(grid) + np.ravel_multi_index(tuple(cells.astype(np.int64).T), grid)

    order = np.argsort(voxel, kind="stable")
    rows, voxel = rows[order], voxel[order]
    is_kept = np.arange(len(voxel)) - np.searchsorted(voxel, voxel) < most
    counts = np.bincount(voxel[is_kept], minlength=len(rois) * math.prod(grid))
    return to_tensor(rows[is_kept], points), to_tensor(counts.cumsum() - counts, points)


def _fake(points: Tensor, boxes: Tensor, grid: list[int], *_: Any) -> Any:
    sizes = torch.library.get_ctx().new_dynamic_size(), boxes.shape[0] * math.prod(grid)
    return tuple(points.new_empty(size, dtype=torch.int64) for size in sizes)


#: Gives the first points of every voxel of every box, and where each voxel's start.
BOX_VOXEL_POINTS: Final = define(
    "box_voxel_points(Tensor points, Tensor boxes, int[] grid, int most, bool z_is_centre, float side_margin)"
    " -> (Tensor, Tensor)",
    _fake,
    _default,
)
