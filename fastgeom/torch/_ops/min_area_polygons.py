"""The corners of the minimum-area rectangle around each set of points, in mmcv's order."""

from typing import Final

import numpy as np
import torch
from torch import Tensor

import fastgeom
from fastgeom._conversion.arithmetic import Fields, reordered
from fastgeom._conversion.plane_geometry import corners, quarter_turned
from fastgeom._inputs.kinds import RowShape
from fastgeom._inputs.rows import as_valid_rows
from fastgeom.torch._cuda.arguments import as_rows
from fastgeom.torch._cuda.examples import example_numbers
from fastgeom.torch._cuda.route import Cuda
from fastgeom.torch._cuda.runtime import Program, launch, tiles_for
from fastgeom.torch._library import define
from fastgeom.torch._tensors import computed_dtype, to_array, to_tensor

_LARGEST_SET: Final = 64  # points, for the kernel, whose time grows with the cube


def _fake(pointsets: Tensor) -> Tensor:
    dtype = pointsets.dtype if pointsets.is_floating_point() else computed_dtype(pointsets, pointsets)
    return pointsets.new_empty((*pointsets.shape[:1], 8), dtype=dtype)


def _corners(rectangles: Fields) -> Fields:
    """mmcv's first edge runs against the side whose angle lies in [0, pi / 2)."""
    return reordered(corners(quarter_turned(rectangles.T, is_negative=True)), (4, 5, 2, 3, 0, 1, 6, 7)).T


def _default(pointsets: Tensor) -> Tensor:
    result = _fake(pointsets)
    if not len(result):
        return result
    if pointsets.ndim != 2 or pointsets.shape[1] % 2:
        raise ValueError(f"pointsets must have shape (n, 2 * points), got {tuple(pointsets.shape)}")
    rows = as_valid_rows("pointsets", to_array(pointsets), RowShape(pointsets.shape[1]))
    points = rows.astype(np.float64).reshape(len(result), -1, 1, 2)  # as contours, since (n, 1, 2) would be one set
    return to_tensor(np.ascontiguousarray(_corners(fastgeom.min_area_rect(points))), pointsets, result.dtype)


def rectangles_on_device(pointsets: Tensor) -> Tensor:
    """Return float64 rows of ``cx, cy, w, h, angle``."""
    scratch, out = (
        pointsets.new_empty((len(pointsets), width), dtype=torch.float64) for width in (pointsets.shape[1], 5)
    )
    arguments = as_rows(pointsets), pointsets.shape[1] // 2, scratch, out
    launch(Program("min_area_polygons.cu"), "fit_rectangles", out, tiles_for(len(out)), *arguments)
    return out


def _cuda(pointsets: Tensor) -> Tensor:
    return _fake(pointsets).copy_(_corners(rectangles_on_device(pointsets)))


def _example(_: Tensor) -> tuple[Tensor]:
    """A hull of three corners has rectangles of equal area, so these points lie near an ellipse."""
    turns = example_numbers(1, 16, 9) / 20 + torch.arange(9, device="cpu") * 0.7
    return (torch.stack([3 * turns.cos() + turns.sin(), turns.sin()], 2).flatten(1),)


def _takes(pointsets: Tensor) -> bool:
    return pointsets.ndim == 2 and 0 < pointsets.shape[1] <= 2 * _LARGEST_SET and pointsets.shape[1] % 2 == 0


MIN_AREA_POLYGONS: Final = define(
    "min_area_polygons(Tensor pointsets) -> Tensor", _fake, _default, Cuda(_cuda, _example, _takes)
)
