"""Overlap matrices, and aligned pairs."""

from functools import partial
from typing import Final

import dask.array as da
import numpy as np

import fastgeom
from fastgeom._inputs.kinds import spec_of
from fastgeom._inputs.options import flag
from fastgeom._inputs.pairing import paired_axes
from fastgeom._typing import ArrayLike, Kind, Mode, ZOrigin
from fastgeom.dask._blocks import blockwise
from fastgeom.dask._chunks import ROWS, first_set, lazy_boxes

# A block of a float64 matrix with this many rows and columns is Dask's usual 128 MiB.
_MATRIX_ROWS: Final = 4096


def box_iou(
    boxes1: ArrayLike,
    boxes2: ArrayLike,
    *,
    kind: Kind = "rotated",
    mode: Mode = "iou",
    aligned: bool = False,
    clockwise: bool = True,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    threads: int | None = 1,
) -> da.Array:
    """Compute the pairwise IoU between two sets of boxes lazily, as a Dask array.

    Parameters
    ----------
    boxes1, boxes2 : array_like, shapes (..., N, columns) and (..., M, columns)
        Dask, NumPy or stored arrays. The result has a block for each pair of their chunks.
    kind : {"rotated", "xyxy", "quadri", "3d", "cuboid"}
        The box format; see :doc:`conventions`.
    mode : {"iou", "iof", "ios", "intersection", "giou"}
        The intersection over the union, over the first shape, over the smaller shape, or as an area or volume.
        ``"giou"`` is the generalised IoU.
    aligned : bool
        If True, compare ``boxes1[i]`` with ``boxes2[i]`` only, instead of all pairs.
    clockwise : bool
        Whether a positive angle rotates a ``"rotated"`` box clockwise, in an image whose y axis points down.
    z_origin : {"bottom", "center"}
        Whether the z of a ``"3d"`` box is its bottom face or its centre.
    bev : bool
        Compare ``"3d"`` boxes in bird's-eye view, ignoring z and height.
    threads : int or None
        Number of CPU threads per task.

    Returns
    -------
    dask.array.Array, shape (..., N, M), or (..., N) when aligned

    See Also
    --------
    fastgeom.box_iou : The same in memory.
    overlapping_pairs : Only the pairs that overlap.

    Examples
    --------
    >>> import fastgeom.dask
    >>> fastgeom.dask.box_iou([[0, 0, 2, 2]], [[0, 0, 2, 1], [5, 5, 6, 6]], kind="xyxy").compute()
    array([[0.5, 0. ]])
    """
    function = partial(
        fastgeom.box_iou,
        kind=kind,
        mode=mode,
        aligned=aligned,
        clockwise=clockwise,
        z_origin=z_origin,
        bev=bev,
        threads=threads,
    )
    row = spec_of("dask", kind, clockwise, z_origin, bev).kind.row
    rows, columns = ROWS if flag("aligned", aligned) else _MATRIX_ROWS, row.columns
    boxes1 = first_set(boxes1, boxes2, columns)
    first, second = lazy_boxes("boxes1", boxes1, row, rows), lazy_boxes("boxes2", boxes2, row, rows)
    paired_axes(first.shape[:-1], second.shape[:-1], aligned)  # checks the shapes
    dtype = function(*(np.empty((0, columns), boxes.dtype) for boxes in (first, second))).dtype
    batch = "".join(chr(ord("A") + axis) for axis in range(max(first.ndim, second.ndim) - 2))
    axes1 = (batch + "ix")[-first.ndim :]
    axes2 = (batch + ("iy" if aligned else "jy"))[-second.ndim :]
    output = batch + "".join(axis for axis in "ij" if axis in axes1 + axes2)
    return blockwise(function, output, [(first, axes1), (second, axes2)], dtype)
