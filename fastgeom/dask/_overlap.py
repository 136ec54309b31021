"""Overlap matrices, and aligned pairs."""

from collections.abc import Callable
from functools import partial
from typing import Final

import dask.array as da
import numpy as np

import fastgeom
from fastgeom._inputs.boxes import paired_axes
from fastgeom._inputs.chunks import ROWS, first_set, lazy_boxes
from fastgeom._inputs.kinds import COLUMNS
from fastgeom._inputs.options import flag
from fastgeom._typing import Array, ArrayLike, Mode, ZOrigin
from fastgeom.dask._blocks import blockwise

# A block of a float64 matrix with this many rows and columns is Dask's usual 128 MiB.
_MATRIX_ROWS: Final = 4096


def box_iou_rotated(
    boxes1: ArrayLike,
    boxes2: ArrayLike,
    mode: Mode = "iou",
    aligned: bool = False,
    clockwise: bool = True,
    *,
    threads: int | None = 1,
) -> da.Array:
    """Give :func:`fastgeom.box_iou_rotated` as a Dask array."""
    function = partial(fastgeom.box_iou_rotated, mode=mode, aligned=aligned, clockwise=clockwise, threads=threads)
    return _overlap(function, boxes1, boxes2, COLUMNS["rotated"], aligned)


def box_iou_quadri(
    boxes1: ArrayLike, boxes2: ArrayLike, mode: Mode = "iou", aligned: bool = False, *, threads: int | None = 1
) -> da.Array:
    """Give :func:`fastgeom.box_iou_quadri` as a Dask array."""
    function = partial(fastgeom.box_iou_quadri, mode=mode, aligned=aligned, threads=threads)
    return _overlap(function, boxes1, boxes2, COLUMNS["quadri"], aligned)


def box_iou_3d(
    boxes1: ArrayLike,
    boxes2: ArrayLike,
    mode: Mode = "iou",
    aligned: bool = False,
    *,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    threads: int | None = 1,
) -> da.Array:
    """Give :func:`fastgeom.box_iou_3d` as a Dask array."""
    function = partial(fastgeom.box_iou_3d, mode=mode, aligned=aligned, z_origin=z_origin, bev=bev, threads=threads)
    return _overlap(function, boxes1, boxes2, COLUMNS["3d"], aligned)


def box_iou_cuboid(
    boxes1: ArrayLike, boxes2: ArrayLike, mode: Mode = "iou", aligned: bool = False, *, threads: int | None = 1
) -> da.Array:
    """Give :func:`fastgeom.box_iou_cuboid` as a Dask array."""
    function = partial(fastgeom.box_iou_cuboid, mode=mode, aligned=aligned, threads=threads)
    return _overlap(function, boxes1, boxes2, COLUMNS["cuboid"], aligned)


def _overlap(
    function: Callable[..., Array], boxes1: ArrayLike, boxes2: ArrayLike, columns: int, aligned: bool
) -> da.Array:
    rows = ROWS if flag("aligned", aligned) else _MATRIX_ROWS
    boxes1 = first_set(boxes1, boxes2, columns)
    first, second = lazy_boxes("boxes1", boxes1, columns, rows), lazy_boxes("boxes2", boxes2, columns, rows)
    paired_axes(first.shape[:-1], second.shape[:-1], aligned)  # checks the shapes
    dtype = function(*(np.empty((0, columns), boxes.dtype) for boxes in (first, second))).dtype
    batch = "".join(chr(ord("A") + axis) for axis in range(max(first.ndim, second.ndim) - 2))
    axes1 = (batch + "ix")[-first.ndim :]
    axes2 = (batch + ("iy" if aligned else "jy"))[-second.ndim :]
    output = batch + "".join(axis for axis in "ij" if axis in axes1 + axes2)
    return blockwise(function, output, [(first, axes1), (second, axes2)], dtype)
