"""The points of 3D regions of interest: a fixed number of each, or those of each voxel of each."""

import math
import sys
from typing import Any, Final

import numpy as np
import torch
from torch import Tensor

from fastgeom._points.in_boxes import points_in_boxes_indices
from fastgeom._typing import Array, ZOrigin
from fastgeom.torch._registry import define
from fastgeom.torch._tensors import finite_3d_boxes, to_array, to_tensor


def _members(points: Array, boxes: Array, z_is_centre: bool, side_margin: float) -> tuple[Array, Array]:
    margin = side_margin, side_margin, 0
    z_origin: ZOrigin = "center" if z_is_centre else "bottom"
    return points_in_boxes_indices(
        points, finite_3d_boxes(boxes), z_origin=z_origin, margin=margin, max_pairs=sys.maxsize
    )


def _real(points: Tensor, boxes: Tensor, count: int, z_is_centre: bool, side_margin: float) -> Tensor:
    offsets, indices = _members(to_array(points), to_array(boxes), z_is_centre, side_margin)
    sizes = np.diff(offsets)[:, None]
    places = np.where(sizes > 0, offsets[:-1, None], -1) + np.arange(count) % np.maximum(sizes, 1)
    return to_tensor(np.append(indices, -1)[places].reshape(*boxes.shape[:-1], count), points)


def _fake(points: Tensor, boxes: Tensor, count: int, *_: Any) -> Tensor:
    return points.new_empty((*boxes.shape[:-1], count), dtype=torch.int64)


#: Gives each box's first points, over and over. An empty box has -1.
BOX_POINTS: Final = define(
    "box_points(Tensor points, Tensor boxes, int count, bool z_is_centre, float side_margin) -> Tensor", _real, _fake
)


def _real_voxels(points: Tensor, boxes: Tensor, grid: list[int], most: int, z_is_centre: bool, margin: float) -> Any:
    cloud, rois = to_array(points).astype(float), to_array(boxes).astype(float)
    offsets, rows = _members(cloud, rois, z_is_centre, margin)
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


def _fake_voxels(points: Tensor, boxes: Tensor, grid: list[int], *_: Any) -> Any:
    sizes = torch.library.get_ctx().new_dynamic_size(), boxes.shape[0] * math.prod(grid)
    return tuple(points.new_empty(size, dtype=torch.int64) for size in sizes)


#: Gives the first points of every voxel of every box, and where each voxel's start.
BOX_VOXEL_POINTS: Final = define(
    "box_voxel_points(Tensor points, Tensor boxes, int[] grid, int most, bool z_is_centre, float side_margin)"
    " -> (Tensor, Tensor)",
    _real_voxels,
    _fake_voxels,
)
