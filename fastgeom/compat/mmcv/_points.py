"""Points in boxes and quadrilaterals, and the minimum-area rectangle around some points."""

from torch import Tensor

from fastgeom.torch._lenient import lenient_rows
from fastgeom.torch._ops.min_area_polygons import MIN_AREA_POLYGONS
from fastgeom.torch._ops.points_in_boxes import POINTS_IN_BOXES
from fastgeom.torch._ops.points_in_polygons import POINTS_IN_POLYGONS
from fastgeom.torch._tensors import check_tensor


def search(
    points: Tensor, boxes: Tensor, first_only: bool, z_is_centre: bool = False, side_margin: float = 0.0
) -> Tensor:
    points, boxes = lenient_rows("points", points, 3, False), lenient_rows("boxes", boxes, 7, False)
    result: Tensor = POINTS_IN_BOXES(points, boxes, first_only, z_is_centre, side_margin)
    return result


def points_in_boxes_part(points: Tensor, boxes: Tensor) -> Tensor:
    """Return the index of the first 3D box that contains each point, or -1.

    Parameters
    ----------
    points : Tensor, shape (B, P, 3)
    boxes : Tensor, shape (B, T, 7)
        Rows of ``x, y, z, dx, dy, dz, yaw``, with z at the **bottom** and the yaw in radians.

    Returns
    -------
    Tensor of int32, shape (B, P)
    """
    return search(points, boxes, True)


def points_in_boxes_all(points: Tensor, boxes: Tensor) -> Tensor:
    """Return a mask of which 3D boxes contain each point.

    Parameters
    ----------
    points : Tensor, shape (B, P, 3)
    boxes : Tensor, shape (B, T, 7)
        Rows of ``x, y, z, dx, dy, dz, yaw``, with z at the **bottom** and the yaw in radians.

    Returns
    -------
    Tensor of int32, shape (B, P, T)
        1 where the point is inside the box, and 0 elsewhere.
    """
    return search(points, boxes, False)


def points_in_boxes_cpu(points: Tensor, boxes: Tensor) -> Tensor:
    """Return an int32 (B, P, T) mask of which (B, T, 7) boxes contain each of (B, P, 3) points.

    It is the same as :func:`points_in_boxes_all`, and takes tensors on any device.
    """
    return search(points, boxes, False)


def points_in_polygons(points: Tensor, polygons: Tensor) -> Tensor:
    """Return a mask of which quadrilaterals contain each 2D point.

    Parameters
    ----------
    points : Tensor, shape (P, 2)
    polygons : Tensor, shape (M, 8)
        Rows of ``x1, y1, ..., x4, y4``.

    Returns
    -------
    Tensor of float32, shape (P, M)
        1 where the point is inside, and 0 elsewhere. A point on an edge is outside.
    """
    check_tensor("points", points)
    check_tensor("polygons", polygons)
    result: Tensor = POINTS_IN_POLYGONS(points, polygons)
    return result


def min_area_polygons(pointsets: Tensor) -> Tensor:
    """Compute the minimum-area rectangle around each set of points.

    Parameters
    ----------
    pointsets : Tensor, shape (N, 2 * K)
        Rows of ``x1, y1, x2, y2, ...``.

    Returns
    -------
    Tensor, shape (N, 8)
        The four corners of each rectangle, in mmcv's order.
    """
    check_tensor("pointsets", pointsets)
    result: Tensor = MIN_AREA_POLYGONS(pointsets)
    return result
