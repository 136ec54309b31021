"""The first yaw-only 3D box that holds each point, or the mask of all. A non-finite box holds none."""

import math
from functools import partial
from typing import Any, Final

import numpy as np
import torch
from torch import Tensor

import fastgeom
from fastgeom._inputs.kinds import BOX_3D
from fastgeom._inputs.points import check_not_transposed, frame_shapes
from fastgeom._typing import ZOrigin
from fastgeom.torch._cuda.arguments import as_rows, boxes_3d_program, flat_rows
from fastgeom.torch._cuda.examples import example_boxes, example_numbers
from fastgeom.torch._cuda.route import Cuda
from fastgeom.torch._cuda.runtime import launch, tiles_for
from fastgeom.torch._library import define
from fastgeom.torch._tensors import (
    finite_3d_boxes,
    has_no_shape,
    leading_axes,
    to_array,
    to_tensor,
)


def _fake(points: Tensor, boxes: Tensor, first_only: bool, *_: Any) -> Tensor:
    box_axes = leading_axes("boxes", boxes, BOX_3D.row)
    shape = (*box_axes[:-1], 0) if has_no_shape(points) else points.shape[:-1]
    return points.new_empty(shape if first_only else (*shape, box_axes[-1]), dtype=torch.int32)


def _default(
    points: Tensor, boxes: Tensor, first_only: bool, z_is_centre: bool = False, side_margin: float = 0.0
) -> Tensor:
    function = fastgeom.points_in_boxes_part if first_only else partial(fastgeom.points_in_boxes_all, dtype=np.int32)
    z_origin: ZOrigin = "center" if z_is_centre else "bottom"
    margin = side_margin, side_margin, 0
    return to_tensor(
        function(to_array(points), finite_3d_boxes(to_array(boxes)), z_origin=z_origin, margin=margin), points
    )


def _cuda(
    points: Tensor, boxes: Tensor, first_only: bool, z_is_centre: bool = False, side_margin: float = 0.0
) -> Tensor:
    check_not_transposed("points", tuple(points.shape), 3)
    boxes = flat_rows("boxes", boxes, BOX_3D.row)
    cloud_shape, boxes_shape = frame_shapes(tuple(points.shape), tuple(boxes.shape), 3)
    shape, frames = cloud_shape[:-1], math.prod(cloud_shape[:-2])
    out = points.new_full(shape if first_only else (*shape, boxes_shape[-2]), -first_only, dtype=torch.int32)
    sets = as_rows(points.reshape(cloud_shape)), as_rows(boxes.reshape(boxes_shape))
    program, tasks = boxes_3d_program("points_in_boxes.cu", z_is_centre), frames * tiles_for(shape[-1])
    launch(program, "find_boxes", out, tasks, sets, frames, float(side_margin), first_only, out)
    return out


def _example(points: Tensor, boxes: Tensor, *options: Any) -> tuple[Any, ...]:
    return example_numbers(1, 200, 3), example_boxes("3d", 9, 2), *options


POINTS_IN_BOXES: Final = define(
    "points_in_boxes(Tensor points, Tensor boxes, bool first_only, bool z_is_centre=False, float side_margin=0.)"
    " -> Tensor",
    _fake,
    _default,
    Cuda(_cuda, _example, is_brief=True),
)
