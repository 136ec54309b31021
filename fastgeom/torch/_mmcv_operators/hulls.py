"""The convex hulls of RepPoints' point sets, against quadrilaterals."""

from typing import Final

import numpy as np
import torch
from torch import Tensor

from fastgeom._overlap.dense import box_iou
from fastgeom._overlap.hulls import hull_giou, hulls_of
from fastgeom._typing import Array
from fastgeom.torch._registry import define
from fastgeom.torch._tensors import to_array, to_tensor, zeroed_if_invalid


def _corners(rows: Tensor) -> tuple[Array, Array]:
    """Give them with the non-finite rows made empty, and the mask of those."""
    numbers, is_invalid = zeroed_if_invalid(np.ascontiguousarray(to_array(rows), float))
    return numbers.reshape(len(rows), rows.shape[1] // 2, 2), np.zeros(
        len(rows), bool
    ) if is_invalid is None else is_invalid


def _dtype(pointsets: Tensor) -> torch.dtype:
    return pointsets.dtype if pointsets.is_floating_point() else torch.float32


def _real_iou(pointsets: Tensor, polygons: Tensor) -> Tensor:
    overlaps = box_iou(hulls_of(_corners(pointsets)[0])[0], _corners(polygons)[0], kind="polygon")
    return to_tensor(overlaps, pointsets, _dtype(pointsets))


def _fake_iou(pointsets: Tensor, polygons: Tensor) -> Tensor:
    return pointsets.new_empty((pointsets.shape[0], polygons.shape[0]), dtype=_dtype(pointsets))


def _real_giou(pointsets: Tensor, polygons: Tensor) -> tuple[Tensor, Tensor]:
    (points, invalid1), (quads, invalid2) = _corners(pointsets), _corners(polygons)
    giou, gradient = hull_giou(points, quads)
    giou[invalid1 | invalid2] = gradient[invalid1 | invalid2] = np.nan
    gradient = np.ascontiguousarray(gradient).reshape(pointsets.shape)
    return to_tensor(giou, pointsets, _dtype(pointsets)), to_tensor(gradient, pointsets, _dtype(pointsets))


def _fake_giou(pointsets: Tensor, polygons: Tensor) -> tuple[Tensor, Tensor]:
    dtype = _dtype(pointsets)
    return pointsets.new_empty(pointsets.shape[0], dtype=dtype), pointsets.new_empty(pointsets.shape, dtype=dtype)


CONVEX_IOU: Final = define("convex_iou(Tensor pointsets, Tensor polygons) -> Tensor", _real_iou, _fake_iou)
CONVEX_GIOU: Final = define(
    "convex_giou(Tensor pointsets, Tensor polygons) -> (Tensor, Tensor)", _real_giou, _fake_giou
)
