"""The cell of each point, on the grid of ``voxelize``."""

from typing import Any, Final

import numpy as np
import torch
from torch import Tensor

from fastgeom.torch._cuda.arguments import as_rows
from fastgeom.torch._cuda.route import Cuda
from fastgeom.torch._cuda.runtime import launch, tiles_for
from fastgeom.torch._features.backend import working_dtype
from fastgeom.torch._library import define
from fastgeom.torch._ops.voxelize import PROGRAM, as_grid, example_grid
from fastgeom.torch._tensors import to_tensor


def _default(points: Tensor, size: list[float], bounds: list[float]) -> Tensor:
    low, step, counts = to_tensor(np.reshape(as_grid(size, bounds), (3, 3)), points, working_dtype(points))
    cells = ((points.to(low.dtype) - low) / step).floor()
    return torch.where(((points >= low) & (cells < counts)).all(1, keepdim=True), cells, -1).int().flip(1).contiguous()


def _fake(points: Tensor, *_: Any) -> Tensor:
    return points.new_empty(points.shape, dtype=torch.int32)


def _cuda(points: Tensor, size: list[float], bounds: list[float]) -> Tensor:
    cells = _fake(points)
    launch(PROGRAM, "cells_of_points", cells, tiles_for(len(points)), as_rows(points), as_grid(size, bounds), cells)
    return cells


#: Returns z, y, x for each of (P, 3) points, or -1s.
POINT_CELLS: Final = define(
    "point_cells(Tensor points, float[] size, float[] bounds) -> Tensor", _fake, _default, Cuda(_cuda, example_grid)
)
