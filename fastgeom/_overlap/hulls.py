"""The overlap of the convex hulls of small sets of points with polygons, as RepPoints trains on it."""

from typing import Final

import numpy as np

from fastgeom._drivers.fitting.hulls import hull_corners
from fastgeom._kernels.enums import Measure
from fastgeom._overlap.areas import box_area
from fastgeom._overlap.polygon_gradients import polygon_gradients
from fastgeom._runtime.threads import team_for
from fastgeom._typing import Array

_SMALLEST_SPLIT: Final = 2048  # sets


def hulls_of(points: Array) -> tuple[Array, Array]:
    """From finite float64 (N, K, 2), give each hull's anticlockwise corners, padded with the last, and their places."""
    places = hull_corners(np.ascontiguousarray(points), team_for(None, len(points) >= _SMALLEST_SPLIT))
    return np.take_along_axis(points, places[..., None], 1), places


def hull_giou(points: Array, polygons: Array) -> tuple[Array, Array]:
    """Give the GIoU of each set's hull with its polygon, and the gradient to the points. Both are float64 (N, K, 2)."""
    (hulls, places), (joint_hulls, joint_places) = hulls_of(points), hulls_of(np.hstack([points, polygons]))
    shared, of_shared, _ = polygon_gradients(hulls, polygons, Measure.INTERSECTION, None)
    own, other, enclosing = (box_area(one, kind="polygon") for one in (hulls, polygons, joint_hulls))
    union = own + other - shared
    by_union, by_enclosing = (np.divide(1, one, out=np.zeros(len(one)), where=one > 0) for one in (union, enclosing))
    iou, filled = shared * by_union, np.minimum(union * by_enclosing, 1)

    def scaled(factor: Array, gradient: Array) -> Array:
        result: Array = factor[:, None, None] * gradient
        return result

    of_union, sets = _area_gradient(hulls) - of_shared, np.arange(len(points))[:, None]
    gradient = np.zeros(joint_hulls.shape)
    np.add.at(gradient, (sets, places), scaled(by_union, of_shared) + scaled(by_enclosing - iou * by_union, of_union))
    np.add.at(gradient, (sets, joint_places), scaled(-filled * by_enclosing, _area_gradient(joint_hulls)))
    return iou + filled - 1, gradient[:, : points.shape[1]]


def _area_gradient(hulls: Array) -> Array:
    gradient: Array = (np.roll(hulls, -1, 1) - np.roll(hulls, 1, 1))[..., ::-1] * [0.5, -0.5]
    return gradient
