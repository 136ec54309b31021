"""Point clouds, and the options of the inside test."""

from typing import Any, Final

import numpy as np

from fastgeom._inputs.arrays import as_array, as_real
from fastgeom._inputs.boxes import NO_SHAPE, as_boxes, check_row_count
from fastgeom._inputs.kinds import COLUMNS
from fastgeom._typing import Array, ArrayLike, DTypeLike

# So that a box's index, and the grid's links, fit in int32.
_MAX_BOXES: Final = 2**27


def points_and_boxes(points: ArrayLike, boxes: ArrayLike) -> tuple[Array, Array]:
    """Give (P, 3) and (T, 7), or both with a batch axis. float32 and float64 points are not copied."""
    cloud, rows = as_array("points", points), as_boxes("boxes", boxes, COLUMNS["3d"], _MAX_BOXES)
    cloud_shape, boxes_shape = frame_shapes(cloud.shape, rows.shape)
    return as_real("points", cloud.reshape(cloud_shape)[..., :3]), rows.reshape(boxes_shape)


def frame_shapes(points: tuple[int, ...], boxes: tuple[int, ...]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Check the shapes of points and boxes, and give them with the axes that an empty set may lack."""
    if points in NO_SHAPE:
        points = (*boxes[:-2], 0, 3)
    if len(points) not in (2, 3) or points[-1] < 3:
        raise ValueError(f"points must have shape (p, 3 or more) or (batch, p, 3 or more), got {points}")
    if boxes == (0, 7):
        boxes = (*points[:-2], 0, 7)
    if len(boxes) != len(points) or boxes[:-2] != points[:-2]:
        expected = "(t, 7)" if len(points) == 2 else f"({points[0]}, t, 7)"
        raise ValueError(f"boxes must have shape {expected} for points of shape {points}, got {boxes}")
    check_row_count("boxes", boxes, _MAX_BOXES)
    return points, boxes


def as_margin(margin: ArrayLike) -> list[float]:
    values = as_real("margin", margin)
    margins: list[float] = values.tolist() if values.ndim else [float(values)] * 3
    if values.shape not in ((), (3,)) or not all(abs(value) <= 1e100 for value in margins):
        raise ValueError(f"margin must be one finite number or three, at most 1e100 in magnitude, got {margin!r}")
    return margins


def mask_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    resolved = np.dtype(dtype)
    if resolved.kind not in "biuf" or resolved.itemsize > 8:
        raise TypeError(f"dtype must be bool, an integer or a float of up to 64 bits, got {resolved}")
    return resolved
