"""The points of each voxel of each 3D box. Only saved models call it."""

import math
from typing import Any

import torch
from torch import Tensor

from fastgeom.torch._clouds.members import points_of_box_voxels
from fastgeom.torch._library import define


def _fake(points: Tensor, boxes: Tensor, grid: list[int], *_: Any) -> Any:
    sizes = torch.library.get_ctx().new_dynamic_size(), boxes.shape[0] * math.prod(grid)
    return tuple(points.new_empty(size, dtype=torch.int64) for size in sizes)


define(
    "box_voxel_points(Tensor points, Tensor boxes, int[] grid, int most, bool z_is_centre, float side_margin)"
    " -> (Tensor, Tensor)",
    _fake,
    points_of_box_voxels,
)
