"""Points in boxes."""

from typing import Final

import numpy as np
import torch
from torch import Tensor

import fastgeom
from fastgeom.torch._registry import define
from fastgeom.torch._route import gpu, stays_on_gpu
from fastgeom.torch._tensors import has_no_shape, leading_axes, lenient_rows, to_array, to_tensor


def points_in_boxes_part(points: Tensor, boxes: Tensor) -> Tensor:
    """Give the int32 (B, P) first box, or -1, of (B, P, 3) points in (B, T, 7) boxes whose z is at the **bottom**."""
    return _search(points, boxes, True)


def points_in_boxes_all(points: Tensor, boxes: Tensor) -> Tensor:
    """Give the int32 (B, P, T) mask of (B, P, 3) points in (B, T, 7) boxes whose z is at the **bottom**."""
    return _search(points, boxes, False)


def points_in_boxes_cpu(points: Tensor, boxes: Tensor) -> Tensor:
    """Do as :func:`points_in_boxes_all` does."""
    return _search(points, boxes, False)


def _search(points: Tensor, boxes: Tensor, first_only: bool) -> Tensor:
    points, boxes = lenient_rows("points", points, 3, False), lenient_rows("boxes", boxes, 7, False)
    result: Tensor = _POINTS_IN_BOXES(points, boxes, first_only)
    return result


def _real(points: Tensor, boxes: Tensor, first_only: bool) -> Tensor:
    if stays_on_gpu(points, boxes):
        result: Tensor = gpu().points_in_boxes(points, boxes, first_only)
        return result
    arrays = to_array(points), to_array(boxes)
    if first_only:
        return to_tensor(fastgeom.points_in_boxes_part(*arrays), points)
    return to_tensor(fastgeom.points_in_boxes_all(*arrays, dtype=np.int32), points)


def _fake(points: Tensor, boxes: Tensor, first_only: bool) -> Tensor:
    box_axes = leading_axes("boxes", boxes, "3d")
    shape = (*box_axes[:-1], 0) if has_no_shape(points) else points.shape[:-1]
    return points.new_empty(shape if first_only else (*shape, box_axes[-1]), dtype=torch.int32)


_POINTS_IN_BOXES: Final = define(
    "points_in_boxes(Tensor points, Tensor boxes, bool first_only) -> Tensor", _real, _fake
)
