"""A fixed number of the points of each 3D box."""

from typing import Any, Final

import numpy as np
import torch
from torch import Tensor

from fastgeom.torch._clouds.members import points_of_boxes
from fastgeom.torch._cuda.arguments import as_rows, boxes_3d_program
from fastgeom.torch._cuda.examples import example_boxes, example_numbers
from fastgeom.torch._cuda.route import Cuda
from fastgeom.torch._cuda.runtime import blocks_for_warps, launch
from fastgeom.torch._library import define
from fastgeom.torch._tensors import to_array, to_tensor


def _default(points: Tensor, boxes: Tensor, count: int, z_is_centre: bool, side_margin: float) -> Tensor:
    offsets, indices = points_of_boxes(to_array(points), to_array(boxes), z_is_centre, side_margin)
    sizes = np.diff(offsets)[:, None]
    places = np.where(sizes > 0, offsets[:-1, None], -1) + np.arange(count) % np.maximum(sizes, 1)
    return to_tensor(np.append(indices, -1)[places].reshape(*boxes.shape[:-1], count), points)


def _fake(points: Tensor, boxes: Tensor, count: int, *_: Any) -> Tensor:
    return points.new_empty((*boxes.shape[:-1], count), dtype=torch.int64)


def _cuda(points: Tensor, boxes: Tensor, count: int, z_is_centre: bool, side_margin: float) -> Tensor:
    out, program = _fake(points, boxes, count), boxes_3d_program("box_points.cu", z_is_centre)
    arguments = as_rows(points), as_rows(boxes), len(points), float(side_margin), count, out
    launch(program, "fill_boxes", out, blocks_for_warps(out.numel() // count), *arguments)
    return out


def _example(points: Tensor, boxes: Tensor, count: int, *options: Any) -> tuple[Any, ...]:
    return example_numbers(1, 1, 200, 3), example_boxes("3d", 9, 2)[None], 7, *options


#: Returns each box's first points, repeated to fill the row. An empty box has -1.
BOX_POINTS: Final = define(
    "box_points(Tensor points, Tensor boxes, int count, bool z_is_centre, float side_margin) -> Tensor",
    _fake,
    _default,
    Cuda(_cuda, _example),
)
