"""The GIoU of the convex hull of nine points with a quadrilateral, and its gradient to the points."""

from typing import Final

import numpy as np
from torch import Tensor

from fastgeom._drivers.fitting.hulls import giou_of_hulls
from fastgeom._inputs.pairing import check_as_many
from fastgeom._runtime.threads import team_for
from fastgeom.torch._cuda.arguments import as_rows, as_values
from fastgeom.torch._cuda.examples import example_numbers
from fastgeom.torch._cuda.route import Cuda
from fastgeom.torch._cuda.runtime import Program, launch, tiles_for
from fastgeom.torch._library import define
from fastgeom.torch._tensors import computed_dtype, exact_rows, finite_float64, floating_dtype, to_tensor

_SMALLEST_SPLIT: Final = 512  # pairs


def _fake(pointsets: Tensor, polygons: Tensor) -> tuple[Tensor, Tensor]:
    dtype = floating_dtype(pointsets)
    return pointsets.new_empty(pointsets.shape[0], dtype=dtype), pointsets.new_empty(pointsets.shape, dtype=dtype)


def _checked(pointsets: Tensor, polygons: Tensor) -> tuple[Tensor, Tensor]:
    points, quads = exact_rows("pointsets", pointsets, 18), exact_rows("polygons", polygons, 8)
    check_as_many(len(points), len(quads), ("pointsets", "polygons"))
    return points, quads


def _default(pointsets: Tensor, polygons: Tensor) -> tuple[Tensor, Tensor]:
    (points, invalid1), (quads, invalid2) = map(
        finite_float64, ("pointsets", "polygons"), _checked(pointsets, polygons)
    )
    giou, gradient = giou_of_hulls(points, quads, team_for(None, len(points) >= _SMALLEST_SPLIT))
    for is_invalid in (invalid1, invalid2):
        if is_invalid is not None:
            giou[is_invalid] = gradient[is_invalid] = np.nan
    dtype = floating_dtype(pointsets)
    return to_tensor(giou, pointsets, dtype), to_tensor(gradient, pointsets, dtype)


def _cuda(pointsets: Tensor, polygons: Tensor) -> tuple[Tensor, Tensor]:
    points, quads = _checked(pointsets, polygons)
    giou, gradient = (
        points.new_empty(shape, dtype=computed_dtype(points, points)) for shape in (len(points), points.shape)
    )
    arguments = as_rows(points), as_rows(quads), as_values(giou), as_values(gradient)
    launch(Program("convex_giou.cu"), "differentiate_hulls", giou, tiles_for(len(giou)), *arguments)
    return giou.to(floating_dtype(pointsets)), gradient.to(floating_dtype(pointsets))


def _example(*_: Tensor) -> tuple[Tensor, Tensor]:
    return example_numbers(1, 20, 18), example_numbers(2, 20, 8)


CONVEX_GIOU: Final = define(
    "convex_giou(Tensor pointsets, Tensor polygons) -> (Tensor, Tensor)", _fake, _default, Cuda(_cuda, _example)
)
