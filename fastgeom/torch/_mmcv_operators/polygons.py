"""Points in quadrilaterals, and the least rectangle round some points."""

from typing import Final

import numpy as np
import torch
from torch import Tensor

import fastgeom
from fastgeom._conversion.plane_geometry import corners, quarter_turned
from fastgeom._inputs.kinds import QUADRI, RowShape
from fastgeom._inputs.rows import as_rows, as_valid_rows
from fastgeom.torch._mmcv_operators.rows import exact_rows
from fastgeom.torch._registry import define
from fastgeom.torch._tensors import computed_dtype, to_array, to_tensor, zeroed_if_invalid


def _real_mask(points: Tensor, polygons: Tensor) -> Tensor:
    cloud = to_array(exact_rows("points", points, 2))
    quads = zeroed_if_invalid(as_rows("polygons", to_array(exact_rows("polygons", polygons, 8)), QUADRI.row))[0]
    return to_tensor(fastgeom.points_in_boxes_all(cloud, quads, kind="quadri", dtype=np.float32), points)


def _fake_mask(points: Tensor, polygons: Tensor) -> Tensor:
    return points.new_empty((points.shape[0], polygons.shape[0]), dtype=torch.float32)


def _real_corners(pointsets: Tensor) -> Tensor:
    result = _fake_corners(pointsets)
    if not len(result):
        return result
    if pointsets.ndim != 2 or pointsets.shape[1] % 2:
        raise ValueError(f"pointsets must have shape (n, 2 * points), got {tuple(pointsets.shape)}")
    rows = as_valid_rows("pointsets", to_array(pointsets), RowShape(pointsets.shape[1]))
    points = rows.astype(np.float64).reshape(len(result), -1, 1, 2)  # as contours, since (n, 1, 2) would be one set
    # mmcv's first edge runs against the side whose angle lies in [0, pi / 2).
    quads = corners(quarter_turned(fastgeom.min_area_rect(points).T, is_negative=True))[[4, 5, 2, 3, 0, 1, 6, 7]]
    return to_tensor(np.ascontiguousarray(quads.T), pointsets, result.dtype)


def _fake_corners(pointsets: Tensor) -> Tensor:
    dtype = pointsets.dtype if pointsets.is_floating_point() else computed_dtype(pointsets, pointsets)
    return pointsets.new_empty((*pointsets.shape[:1], 8), dtype=dtype)


POINTS_IN_POLYGONS: Final = define(
    "points_in_polygons(Tensor points, Tensor polygons) -> Tensor", _real_mask, _fake_mask
)
MIN_AREA_POLYGONS: Final = define("min_area_polygons(Tensor pointsets) -> Tensor", _real_corners, _fake_corners)
