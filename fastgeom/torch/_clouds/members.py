"""The points of 3D regions of interest, found on the host."""

import math
import sys

import numpy as np
from torch import Tensor

from fastgeom._points.in_boxes import points_in_boxes_indices
from fastgeom._typing import Array, ZOrigin
from fastgeom.torch._tensors import finite_3d_boxes, to_array, to_tensor


def points_of_boxes(points: Array, boxes: Array, z_is_centre: bool, side_margin: float) -> tuple[Array, Array]:
    margin = side_margin, side_margin, 0
    z_origin: ZOrigin = "center" if z_is_centre else "bottom"
    return points_in_boxes_indices(
        points, finite_3d_boxes(boxes), z_origin=z_origin, margin=margin, max_pairs=sys.maxsize
    )


def points_of_box_voxels(
    points: Tensor, boxes: Tensor, grid: list[int], max_points: int, z_is_centre: bool, margin: float
) -> tuple[Tensor, Tensor]:
    """Return the first points of every voxel of every box, and where each voxel's start."""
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
    is_kept = np.arange(len(voxel)) - np.searchsorted(voxel, voxel) < max_points
    counts = np.bincount(voxel[is_kept], minlength=len(rois) * math.prod(grid))
    return to_tensor(rows[is_kept], points), to_tensor(counts.cumsum() - counts, points)
