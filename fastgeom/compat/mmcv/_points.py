"""Points in boxes and quadrilaterals, and the least rectangle round some points."""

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
    """Give the int32 (B, P) first box, or -1, of (B, P, 3) points in (B, T, 7) boxes whose z is at the **bottom**."""
    return search(points, boxes, True)


def points_in_boxes_all(points: Tensor, boxes: Tensor) -> Tensor:
    """Give the int32 (B, P, T) mask of (B, P, 3) points in (B, T, 7) boxes whose z is at the **bottom**."""
    return search(points, boxes, False)


def points_in_boxes_cpu(points: Tensor, boxes: Tensor) -> Tensor:
    """Do as :func:`points_in_boxes_all` does."""
    return search(points, boxes, False)


def points_in_polygons(points: Tensor, polygons: Tensor) -> Tensor:
    """Give the float32 (P, M) mask of (P, 2) points in (M, 8) quadrilaterals. A point on an outline is outside."""
    check_tensor("points", points)
    check_tensor("polygons", polygons)
    result: Tensor = POINTS_IN_POLYGONS(points, polygons)
    return result


def min_area_polygons(pointsets: Tensor) -> Tensor:
    """Give the (N, 8) corners of the least rectangle round each row ``x1, y1, x2, y2, ...`` of (N, 2K) points.

    The corners come in mmcv's order.
    """
    check_tensor("pointsets", pointsets)
    result: Tensor = MIN_AREA_POLYGONS(pointsets)
    return result
