"""Points in boxes."""

from functools import partial
from typing import Any, Final

import numpy as np
import torch
from torch import Tensor

import fastgeom
from fastgeom._inputs.kinds import BOX_3D
from fastgeom._typing import ZOrigin
from fastgeom.torch._mmcv_operators.rows import lenient_rows
from fastgeom.torch._registry import define
from fastgeom.torch._route import gpu, stays_on_gpu
from fastgeom.torch._tensors import finite_3d_boxes, has_no_shape, leading_axes, to_array, to_tensor


def search(
    points: Tensor, boxes: Tensor, first_only: bool, z_is_centre: bool = False, side_margin: float = 0.0
) -> Tensor:
    points, boxes = lenient_rows("points", points, 3, False), lenient_rows("boxes", boxes, 7, False)
    result: Tensor = _POINTS_IN_BOXES(points, boxes, first_only, z_is_centre, side_margin)
    return result


def _real(
    points: Tensor, boxes: Tensor, first_only: bool, z_is_centre: bool = False, side_margin: float = 0.0
) -> Tensor:
    if stays_on_gpu(points, boxes):
        result: Tensor = gpu().points_in_boxes(points, boxes, first_only, z_is_centre, side_margin)
        return result
    function = fastgeom.points_in_boxes_part if first_only else partial(fastgeom.points_in_boxes_all, dtype=np.int32)
    z_origin: ZOrigin = "center" if z_is_centre else "bottom"
    margin = side_margin, side_margin, 0
    return to_tensor(
        function(to_array(points), finite_3d_boxes(to_array(boxes)), z_origin=z_origin, margin=margin), points
    )


def _fake(points: Tensor, boxes: Tensor, first_only: bool, *_: Any) -> Tensor:
    box_axes = leading_axes("boxes", boxes, BOX_3D.row)
    shape = (*box_axes[:-1], 0) if has_no_shape(points) else points.shape[:-1]
    return points.new_empty(shape if first_only else (*shape, box_axes[-1]), dtype=torch.int32)


_POINTS_IN_BOXES: Final = define(
    "points_in_boxes(Tensor points, Tensor boxes, bool first_only, bool z_is_centre=False, float side_margin=0.)"
    " -> Tensor",
    _real,
    _fake,
)
