"""The points of 3D regions of interest, found on the host."""

import sys

from fastgeom._points.in_boxes import points_in_boxes_indices
from fastgeom._typing import Array, ZOrigin
from fastgeom.torch._tensors import finite_3d_boxes


def points_of_boxes(points: Array, boxes: Array, z_is_centre: bool, side_margin: float) -> tuple[Array, Array]:
    margin = side_margin, side_margin, 0
    z_origin: ZOrigin = "center" if z_is_centre else "bottom"
    return points_in_boxes_indices(
        points, finite_3d_boxes(boxes), z_origin=z_origin, margin=margin, max_pairs=sys.maxsize
    )
