"""RepPoints' IoU and GIoU between convex hulls and quadrilaterals."""

from torch import Tensor

from fastgeom.compat.mmcv._arguments import check_shape
from fastgeom.torch._ops.convex_giou import CONVEX_GIOU
from fastgeom.torch._ops.convex_iou import CONVEX_IOU


def convex_iou(pointsets: Tensor, polygons: Tensor) -> Tensor:
    """Compute the pairwise IoU between the convex hulls of point sets and quadrilaterals.

    Parameters
    ----------
    pointsets : Tensor, shape (N, 18)
        Nine points per row, as ``x1, y1, ..., x9, y9``.
    polygons : Tensor, shape (M, 8)
        Rows of ``x1, y1, ..., x4, y4``.

    Returns
    -------
    Tensor, shape (N, M)
    """
    check_shape("pointsets", pointsets, "n", 18)
    check_shape("polygons", polygons, "m", 8)
    result: Tensor = CONVEX_IOU(pointsets, polygons)
    return result


def convex_giou(pointsets: Tensor, polygons: Tensor) -> tuple[Tensor, Tensor]:
    """Compute the GIoU between each point set's convex hull and its quadrilateral, and the gradient.

    As in mmcv, autograd tracks neither result. A non-finite row gives NaN for its own pair.

    Parameters
    ----------
    pointsets : Tensor, shape (N, 18)
        Nine points per row, as ``x1, y1, ..., x9, y9``.
    polygons : Tensor, shape (N, 8)
        Rows of ``x1, y1, ..., x4, y4``.

    Returns
    -------
    giou : Tensor, shape (N,)
    grad : Tensor, shape (N, 18)
        The gradient of ``giou`` with respect to ``pointsets``.
    """
    check_shape("pointsets", pointsets, "n", 18)
    check_shape("polygons", polygons, pointsets.shape[0], 8)
    result: tuple[Tensor, Tensor] = CONVEX_GIOU(pointsets, polygons)
    return result
