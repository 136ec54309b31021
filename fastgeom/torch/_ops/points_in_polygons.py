"""The mask of the quadrilaterals that hold each point. A non-finite one holds none."""

from typing import Final

import numpy as np
import torch
from torch import Tensor

import fastgeom
from fastgeom._inputs.arrays import as_real
from fastgeom.torch._cuda.arguments import (
    as_rows,
)
from fastgeom.torch._cuda.examples import example_numbers
from fastgeom.torch._cuda.route import Cuda
from fastgeom.torch._cuda.runtime import Program, launch, tiles_for
from fastgeom.torch._library import define
from fastgeom.torch._tensors import exact_rows, to_array, to_tensor, zeroed_if_invalid


def _fake(points: Tensor, polygons: Tensor) -> Tensor:
    return points.new_empty((points.shape[0], polygons.shape[0]), dtype=torch.float32)


def _default(points: Tensor, polygons: Tensor) -> Tensor:
    cloud, quads = to_array(exact_rows("points", points, 2)), to_array(exact_rows("polygons", polygons, 8))
    quads = zeroed_if_invalid(np.ascontiguousarray(as_real("polygons", quads)))[0]
    return to_tensor(fastgeom.points_in_boxes_all(cloud, quads, kind="quadri", dtype=np.float32), points)


def _cuda(points: Tensor, polygons: Tensor) -> Tensor:
    cloud, quads = exact_rows("points", points, 2), exact_rows("polygons", polygons, 8)
    out = _fake(cloud, quads).zero_()
    launch(
        Program("points_in_polygons.cu"), "find_quads", out, tiles_for(len(cloud)), as_rows(cloud), as_rows(quads), out
    )
    return out


def _example(*_: Tensor) -> tuple[Tensor, Tensor]:
    return example_numbers(1, 200, 2), example_numbers(2, 9, 8)


POINTS_IN_POLYGONS: Final = define(
    "points_in_polygons(Tensor points, Tensor polygons) -> Tensor", _fake, _default, Cuda(_cuda, _example)
)
