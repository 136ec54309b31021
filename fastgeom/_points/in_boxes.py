"""Which points lie in which shapes."""

from typing import Final

import numpy as np

from fastgeom._drivers.points.search import PointSearch
from fastgeom._inputs.arrays import allocate, check_out
from fastgeom._inputs.kinds import BoxSpec, spec_of
from fastgeom._inputs.max_pairs import MAX_PAIRS, pair_limit, too_many_pairs
from fastgeom._inputs.points import MAX_BOXES, as_margin, mask_dtype, points_and_boxes
from fastgeom._runtime.threads import team_for
from fastgeom._shapes.reader import read_containers
from fastgeom._typing import Array, ArrayLike, DTypeLike, Kind, ZOrigin
from fastgeom.tiling._points import SMALLEST_SPLIT, point_ranges

_INT32: Final = np.dtype(np.int32)
_BRIEF: Final = 2**24  # possible tests of a point in a box


def points_in_boxes_part(
    points: ArrayLike,
    boxes: ArrayLike,
    *,
    kind: Kind = "3d",
    clockwise: bool = True,
    z_origin: ZOrigin = "bottom",
    margin: ArrayLike = 0.0,
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Return the index of the first box that contains each point, or -1.

    In a box's local frame, a point is inside when ``|x| < dx / 2``, ``|y| < dy / 2`` and ``bottom <= z <= top``. A box
    with ``dx <= 0``, ``dy <= 0`` or ``dz < 0`` contains no points.

    Parameters
    ----------
    points : array_like, shape (P, 3 or more) or (B, P, 3 or more)
        Rows that start with ``x, y, z``, or with ``x, y`` for the 2D kinds. Floats are read in place. A non-finite or
        masked point is in no box. A structured array of shape (P,) or (B, P) is read by those fields.
    boxes : array_like, T rows, or B frames of T rows
        By default, rows of ``x, y, z, dx, dy, dz, yaw``. A point on a 2D outline or on a 3D box's side face is outside.
        A point on its bottom or top face is inside.
    kind : {"3d", "cuboid", "rotated", "xyxy", "quadri", "polygon"}
        The box format; see :doc:`conventions`.
    clockwise : bool
        Whether a positive angle rotates a ``"rotated"`` box clockwise, in an image whose y axis points down.
    z_origin : {"bottom", "center"}
        Whether the z of a ``"3d"`` box is its bottom face or its centre.
    margin : float, or one for each axis
        Added to each side of every box, along its own axes. Not for quadrilaterals or polygons.
    out : ndarray, optional
        A C-contiguous int32 array to fill.
    threads : int, optional
        Number of CPU threads. Defaults to OpenMP's current maximum.

    Returns
    -------
    ndarray of int32, shape (..., P)
        The lowest index of a box that contains the point, or -1.

    See Also
    --------
    points_in_boxes_all : Every box that contains each point.

    Examples
    --------
    >>> points = [[0, 0, 1], [1.5, 0, 1], [9, 9, 9]]
    >>> boxes = [[0, 0, 0, 2, 2, 2, 0], [0, 0, 0, 4, 2, 2, 0]]
    >>> fastgeom.points_in_boxes_part(points, boxes)
    array([ 0,  1, -1], dtype=int32)
    >>> fastgeom.points_in_boxes_part(points, [])
    array([-1, -1, -1], dtype=int32)
    """
    search, shape = _search(points, boxes, spec_of("points", kind, clockwise, z_origin), margin, threads)
    if out is None:
        out = allocate(shape[:-1], _INT32, "pass fewer points at a time")
    else:
        check_out(out, shape[:-1], (_INT32,), {"points": points, "boxes": boxes})
    search.fill_first(out)
    return out


def points_in_boxes_all(
    points: ArrayLike,
    boxes: ArrayLike,
    *,
    kind: Kind = "3d",
    clockwise: bool = True,
    z_origin: ZOrigin = "bottom",
    margin: ArrayLike = 0.0,
    dtype: DTypeLike = bool,
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Return a mask of which boxes contain each point.

    Parameters
    ----------
    points : array_like, shape (P, 3 or more) or (B, P, 3 or more)
        Rows that start with ``x, y, z``, or with ``x, y`` for the 2D kinds. Floats are read in place. A non-finite or
        masked point is in no box. A structured array of shape (P,) or (B, P) is read by those fields.
    boxes : array_like, T rows, or B frames of T rows
        By default, rows of ``x, y, z, dx, dy, dz, yaw``. A point on a 2D outline or on a 3D box's side face is outside.
        A point on its bottom or top face is inside.
    kind : {"3d", "cuboid", "rotated", "xyxy", "quadri", "polygon"}
        The box format; see :doc:`conventions`.
    clockwise : bool
        Whether a positive angle rotates a ``"rotated"`` box clockwise, in an image whose y axis points down.
    z_origin : {"bottom", "center"}
        Whether the z of a ``"3d"`` box is its bottom face or its centre.
    margin : float, or one for each axis
        Added to each side of every box, along its own axes. Not for quadrilaterals or polygons.
    dtype : dtype
        The dtype of the mask and of ``out``. mmcv uses ``np.int32``.
    out : ndarray, optional
        A C-contiguous array to fill.
    threads : int, optional
        Number of CPU threads. Defaults to OpenMP's current maximum.

    Returns
    -------
    ndarray, shape (..., P, T)
        True, or 1, where point p is inside box t.

    See Also
    --------
    points_in_boxes_indices : Only the hits, in far less memory.

    Examples
    --------
    >>> boxes = [[0, 0, 0, 2, 2, 2, 0], [0, 0, 0, 4, 2, 2, 0]]
    >>> fastgeom.points_in_boxes_all([[0, 0, 1], [1.5, 0, 1]], boxes)
    array([[ True,  True],
           [False,  True]])
    >>> fastgeom.points_in_boxes_all([], boxes).shape
    (0, 2)
    """
    search, shape = _search(points, boxes, spec_of("points", kind, clockwise, z_origin), margin, threads)
    if out is None:
        out = allocate(shape, mask_dtype(dtype), "points_in_boxes_indices gives only the hits")
    else:
        check_out(out, shape, (mask_dtype(dtype),), {"points": points, "boxes": boxes})
    search.fill_mask(out)
    return out


def points_in_boxes_count(
    points: ArrayLike,
    boxes: ArrayLike,
    *,
    kind: Kind = "3d",
    clockwise: bool = True,
    z_origin: ZOrigin = "bottom",
    margin: ArrayLike = 0.0,
    threads: int | None = None,
) -> Array:
    """Count the points in each box.

    Parameters
    ----------
    points : array_like, shape (P, 3 or more) or (B, P, 3 or more)
        Rows that start with ``x, y, z``, or with ``x, y`` for the 2D kinds. Floats are read in place. A non-finite or
        masked point is in no box. A structured array of shape (P,) or (B, P) is read by those fields.
    boxes : array_like, T rows, or B frames of T rows
        By default, rows of ``x, y, z, dx, dy, dz, yaw``. A point on a 2D outline or on a 3D box's side face is outside.
        A point on its bottom or top face is inside.
    kind : {"3d", "cuboid", "rotated", "xyxy", "quadri", "polygon"}
        The box format; see :doc:`conventions`.
    clockwise : bool
        Whether a positive angle rotates a ``"rotated"`` box clockwise, in an image whose y axis points down.
    z_origin : {"bottom", "center"}
        Whether the z of a ``"3d"`` box is its bottom face or its centre.
    margin : float, or one for each axis
        Added to each side of every box, along its own axes. Not for quadrilaterals or polygons.
    threads : int, optional
        Number of CPU threads. Defaults to OpenMP's current maximum.

    Returns
    -------
    ndarray of int64, shape (..., T)

    See Also
    --------
    points_in_boxes_indices : Which points those are.

    Examples
    --------
    >>> boxes = [[0, 0, 0, 2, 2, 2, 0], [0, 0, 0, 4, 2, 2, 0]]
    >>> fastgeom.points_in_boxes_count([[0, 0, 1], [1.5, 0, 1]], boxes)
    array([1, 2])
    >>> fastgeom.points_in_boxes_count([], boxes)
    array([0, 0])
    """
    search, shape = _search(points, boxes, spec_of("points", kind, clockwise, z_origin), margin, threads)
    return search.counts().reshape(*shape[:-2], shape[-1])


def points_in_boxes_indices(
    points: ArrayLike,
    boxes: ArrayLike,
    *,
    kind: Kind = "3d",
    clockwise: bool = True,
    z_origin: ZOrigin = "bottom",
    margin: ArrayLike = 0.0,
    max_pairs: int = MAX_PAIRS,
    threads: int | None = None,
) -> tuple[Array, Array]:
    """Return the indices of the points in each box, in CSR form.

    Parameters
    ----------
    points : array_like, shape (P, 3 or more) or (B, P, 3 or more)
        Rows that start with ``x, y, z``, or with ``x, y`` for the 2D kinds. Floats are read in place. A non-finite or
        masked point is in no box. A structured array of shape (P,) or (B, P) is read by those fields.
    boxes : array_like, T rows, or B frames of T rows
        By default, rows of ``x, y, z, dx, dy, dz, yaw``. A point on a 2D outline or on a 3D box's side face is outside.
        A point on its bottom or top face is inside.
    kind : {"3d", "cuboid", "rotated", "xyxy", "quadri", "polygon"}
        The box format; see :doc:`conventions`.
    clockwise : bool
        Whether a positive angle rotates a ``"rotated"`` box clockwise, in an image whose y axis points down.
    z_origin : {"bottom", "center"}
        Whether the z of a ``"3d"`` box is its bottom face or its centre.
    margin : float, or one for each axis
        Added to each side of every box, along its own axes. Not for quadrilaterals or polygons.
    max_pairs : int
        Raise ``ValueError`` if there are more indices than this. Each takes 16 bytes while the call runs.
    threads : int, optional
        Number of CPU threads. Defaults to OpenMP's current maximum.

    Returns
    -------
    offsets, indices : ndarray of int64
        Box k holds the points ``indices[offsets[k]:offsets[k + 1]]``, in ascending order. In a batch, k runs over all
        B x T boxes, and the indices are relative to the frame.

    See Also
    --------
    points_in_boxes_part : One box for each point.
    points_in_boxes_count : Only the number of points in each box.

    Examples
    --------
    >>> boxes = [[0, 0, 0, 2, 2, 2, 0], [0, 0, 0, 4, 2, 2, 0]]
    >>> fastgeom.points_in_boxes_indices([[0, 0, 1], [1.5, 0, 1]], boxes)
    (array([0, 1, 3]), array([0, 0, 1]))
    >>> fastgeom.points_in_boxes_indices([], boxes)
    (array([0, 0, 0]), array([], dtype=int64))
    """
    search, _ = _search(points, boxes, spec_of("points", kind, clockwise, z_origin), margin, threads)
    found = search.indices(pair_limit(max_pairs))
    if found is None:
        raise too_many_points(max_pairs)
    return found


def too_many_points(max_pairs: int) -> ValueError:
    return too_many_pairs(max_pairs, "points lie in the boxes", "use points_in_boxes_count or points_in_boxes_part")


def _search(
    points: ArrayLike, boxes: ArrayLike, spec: BoxSpec, margin: ArrayLike, threads: int | None
) -> tuple[PointSearch, tuple[int, ...]]:
    """Validate and plan a search. Return it, and the shape (..., P, T)."""
    cloud, containers = points_and_boxes(points, read_containers("boxes", boxes, spec, threads, MAX_BOXES))
    shape = (*cloud.shape[:-1], containers.rows.shape[-2])
    if cloud.ndim == 2:
        cloud, containers = cloud[np.newaxis], containers[np.newaxis]
    frames, point_count, _ = cloud.shape
    total = frames * point_count
    team = team_for(threads, total >= SMALLEST_SPLIT, total * shape[-1] < _BRIEF)
    ranges = point_ranges(frames, point_count, shape[-1], team.size)
    return PointSearch(cloud, containers, as_margin(margin, spec.kind), ranges, team), shape
