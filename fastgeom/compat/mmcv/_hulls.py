"""RepPoints' overlaps, of the convex hull of a set of points."""

from torch import Tensor

from fastgeom.compat.mmcv._arguments import check_shape
from fastgeom.torch._ops.convex_giou import CONVEX_GIOU
from fastgeom.torch._ops.convex_iou import CONVEX_IOU


def convex_iou(pointsets: Tensor, polygons: Tensor) -> Tensor:
    """Give the (N, M) IoU of the hulls of (N, 18) sets of nine points with (M, 8) quadrilaterals."""
    check_shape("pointsets", pointsets, "n", 18)
    check_shape("polygons", polygons, "m", 8)
    result: Tensor = CONVEX_IOU(pointsets, polygons)
    return result


def convex_giou(pointsets: Tensor, polygons: Tensor) -> tuple[Tensor, Tensor]:
    """Give the (N,) GIoU of each of (N, 18) sets' hulls with its row of (N, 8), and its (N, 18) gradient to the points.

    As in mmcv, neither is part of autograd's graph. A non-finite row gives NaN for its own pair.
    """
    check_shape("pointsets", pointsets, "n", 18)
    check_shape("polygons", polygons, pointsets.shape[0], 8)
    result: tuple[Tensor, Tensor] = CONVEX_GIOU(pointsets, polygons)
    return result
