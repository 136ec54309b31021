"""The minimum-area rectangle around a set of points."""

import sys
from typing import Any, Final

from fastgeom._drivers.fitting.rectangles import fit_rectangles
from fastgeom._inputs.contours import as_point_sets
from fastgeom._inputs.frames import is_column
from fastgeom._inputs.outlines import has_form_of_polygons
from fastgeom._runtime.threads import team_for
from fastgeom._shapes.polygons import Polygons, as_polygons
from fastgeom._typing import Array, DTypeLike

_SMALLEST_SPLIT: Final = 8192  # points


def min_area_rect(points: Any, *, threads: int | None = None) -> Array:
    """Compute the minimum-area rotated rectangle around each set of points.

    Parameters
    ----------
    points : array_like, shape (..., K, 2), or a list or DataFrame column of point sets of any lengths
        A set may be an OpenCV contour, so the shape (..., K, 1, 2) means K points, and not K sets of one. Collinear
        points give a rectangle with a side of 0, and a set with no points gives a row of zeros. :doc:`Polygons
        <polygons>` are sets too, each with the corners of all its rings. A batch of sets must be one array, as nested
        lists could be the rings of polygons.
    threads : int, optional
        Number of CPU threads. Defaults to OpenMP's current maximum.

    Returns
    -------
    ndarray, shape (..., 5)
        Rows of ``cx, cy, w, h, angle``: float32 for float32 or float16 input, and otherwise float64. The width is the
        side nearest the direction from the set's first point to its second. Angles are in radians. Use
        :func:`box_convert` for other formats.

    See Also
    --------
    merge_boxes : With ``method="enclose"``, the minimum-area rectangle around some boxes.

    Examples
    --------
    >>> fastgeom.min_area_rect([[[0, 0], [4, 0], [4, 2], [0, 2], [1, 1]], [[5, 5], [7, 5]]])
    array([[2., 1., 4., 2., 0.],
           [6., 5., 2., 0., 0.]])
    >>> fastgeom.min_area_rect([]).shape
    (0, 5)
    """
    rows, offsets, shape = _point_sets(points)
    return min_area_rects(rows, offsets, rows.dtype, threads).reshape(*shape, 5)


def _point_sets(value: Any) -> tuple[Array, Array, tuple[int, ...]]:
    """Read an array or a list of point sets, and fall back to reading polygons."""
    if not isinstance(value, Polygons):
        try:
            points, offsets, shape = as_point_sets(value)
        except (TypeError, ValueError):
            if not has_form_of_polygons(value):
                raise
        else:
            if len(shape) < 2 or not (isinstance(value, list | tuple) or is_column(value)):
                return points, offsets, shape
            if not is_column(value):
                raise ValueError(
                    f"points could be {shape[0]} polygons of {shape[1]} rings, or a batch of {shape} sets; pass "
                    "Polygons(points) for one rectangle per polygon, or np.array(points) for one per set"
                )
    polygons = as_polygons("points", value, sys.maxsize)
    return polygons.points, polygons.ring_offsets[polygons.polygon_offsets], (len(polygons),)


def min_area_rects(points: Array, offsets: Array, dtype: DTypeLike, threads: int | None) -> Array:
    return fit_rectangles(points, offsets, dtype, team_for(threads, len(points) >= _SMALLEST_SPLIT))
