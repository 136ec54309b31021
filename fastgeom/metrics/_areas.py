"""Which shapes lie in a range of areas."""

from typing import Final

import numpy as np

from fastgeom._drivers.common.boxes import Boxes
from fastgeom._inputs.detections import THRESHOLD_PADDING
from fastgeom._inputs.kinds import QUADRI, XYXY
from fastgeom._overlap.areas import areas_of
from fastgeom._typing import Array

_MAX_ROUNDING: Final = 1e-4  # of an area
_DECIMALS: Final = 2  # of a size, in COCO's files


class Areas:
    """Box areas. One within rounding of a range's end counts as on it, so a 32 x 32 box does at any position."""

    def __init__(self, shapes: Boxes, stated: Array | None = None) -> None:
        self._shapes = shapes if stated is None else None
        self._areas = areas_of(shapes) if stated is None else stated

    def are_outside(self, min_area: float, max_area: float) -> Array:
        areas = self._areas
        is_outside = _are_outside(areas, min_area, max_area)
        if self._shapes is not None:
            is_near = (areas * (1 + _MAX_ROUNDING) >= min_area) & (areas <= max_area * (1 + _MAX_ROUNDING))
            rows = np.flatnonzero(is_outside & is_near)
            near = self._shapes[rows]
            is_outside[rows] = np.maximum(min_area - areas[rows], areas[rows] - max_area) > _rounding(near, areas[rows])
            if near.spec.kind is XYXY:  # far from the origin, float32 is within rounding of many other sizes too
                sides = near.rows[:, 2:].astype(float) - near.rows[:, :2]
                is_outside[rows] |= _are_outside(sides.round(_DECIMALS).prod(axis=1), min_area, max_area)
        return is_outside


def _are_outside(areas: Array, min_area: float, max_area: float) -> Array:
    return np.asarray((areas * THRESHOLD_PADDING < min_area) | (areas > max_area * THRESHOLD_PADDING))


def _rounding(shapes: Boxes, areas: Array) -> Array:
    """Return how far the areas may move when each number of a shape is rounded."""
    epsilon, kind = float(np.finfo(shapes.numbers.dtype).eps), shapes.spec.kind
    if kind.sizes:
        return 2 * epsilon * areas
    corners = shapes.rows[:, : 8 if kind is QUADRI else 4].astype(float)  # a polygon's row starts with its bounds
    x, y = corners[:, 0::2], corners[:, 1::2]
    step_x, step_y = (np.spacing(np.abs(one).max(axis=1).astype(shapes.numbers.dtype)) for one in (x, y))
    width, height = np.ptp(x, axis=1), np.ptp(y, axis=1)
    return np.asarray(step_x * height + step_y * width)
