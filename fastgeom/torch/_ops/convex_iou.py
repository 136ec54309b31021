"""The IoU of the convex hull of each set of nine points with each quadrilateral. A non-finite row is empty."""

from typing import Final

from torch import Tensor

from fastgeom._drivers.fitting.hulls import iou_of_hulls
from fastgeom._runtime.threads import team_for
from fastgeom.torch._cuda.arguments import as_rows, as_values
from fastgeom.torch._cuda.examples import example_numbers
from fastgeom.torch._cuda.route import Cuda
from fastgeom.torch._cuda.runtime import Program, launch, tile_size_for, tiles_for
from fastgeom.torch._library import define
from fastgeom.torch._tensors import computed_dtype, exact_rows, finite_float64, floating_dtype, to_tensor

_SMALLEST_SPLIT: Final = 2**13  # pairs
_TILE: Final = 64  # as in convex_iou.cu


def _fake(pointsets: Tensor, polygons: Tensor) -> Tensor:
    return pointsets.new_empty((pointsets.shape[0], polygons.shape[0]), dtype=floating_dtype(pointsets))


def _default(pointsets: Tensor, polygons: Tensor) -> Tensor:
    points = finite_float64("pointsets", exact_rows("pointsets", pointsets, 18))[0]
    quads = finite_float64("polygons", exact_rows("polygons", polygons, 8))[0]
    team = team_for(None, len(points) * max(len(quads), 8) >= _SMALLEST_SPLIT)
    return to_tensor(iou_of_hulls(points, quads, team), pointsets, floating_dtype(pointsets))


def _cuda(pointsets: Tensor, polygons: Tensor) -> Tensor:
    points, quads = exact_rows("pointsets", pointsets, 18), exact_rows("polygons", polygons, 8)
    out = points.new_empty((len(points), len(quads)), dtype=computed_dtype(points, points))
    tile_size = min(tile_size_for(len(quads), tiles_for(len(points))), _TILE)
    tasks = tiles_for(len(points)) * tiles_for(len(quads), tile_size)
    launch(
        Program("convex_iou.cu"),
        "measure_hulls",
        out,
        tasks,
        as_rows(points),
        as_rows(quads),
        tile_size,
        as_values(out),
    )
    return out.to(floating_dtype(pointsets))


def _example(*_: Tensor) -> tuple[Tensor, Tensor]:
    return example_numbers(1, 20, 18), example_numbers(2, 20, 8)


CONVEX_IOU: Final = define(
    "convex_iou(Tensor pointsets, Tensor polygons) -> Tensor", _fake, _default, Cuda(_cuda, _example)
)
