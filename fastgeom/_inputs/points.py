"""Point clouds, and the options of the inside test."""

import warnings
from typing import Any, Final

import numpy as np

from fastgeom._inputs.arrays import as_array, as_real, is_masked
from fastgeom._inputs.boxes import NO_SHAPE, as_boxes, check_row_count
from fastgeom._inputs.kinds import COLUMNS
from fastgeom._typing import Array, ArrayLike, DTypeLike

# So that a box's index, and the grid's links, fit in int32.
_MAX_BOXES: Final = 2**27


def points_and_boxes(points: ArrayLike, boxes: ArrayLike) -> tuple[Array, Array]:
    """Give (P, 3) and (T, 7), or both with a batch axis. float32 and float64 points are not copied."""
    cloud, rows = as_cloud(points), as_boxes("boxes", boxes, COLUMNS["3d"], _MAX_BOXES)
    cloud_shape, boxes_shape = frame_shapes(cloud.shape, rows.shape)
    warn_if_transposed(cloud_shape, stacklevel=4)
    return as_real("points", cloud.reshape(cloud_shape)[..., :3]), rows.reshape(boxes_shape)


def as_cloud(points: Any) -> Array:
    """Give points as rows. Records are read by their fields x, y and z, and a masked coordinate becomes NaN."""
    if is_masked(points):
        cloud, mask = as_cloud(points.data), as_cloud(np.ma.getmaskarray(points))
        return np.where(mask[..., :3], np.nan, as_real("points", cloud[..., :3])) if cloud.ndim > 1 else cloud
    cloud = as_array("points", points)
    if cloud.dtype == object and cloud.ndim == 1:
        as_real("points", cloud)  # a Series of rows gets its own message, not one about its shape
    if cloud.dtype.names is None:
        return cloud
    from numpy.lib.recfunctions import structured_to_unstructured  # slow to import

    return structured_to_unstructured(cloud[coordinate_fields(cloud.dtype)])


def coordinate_fields(dtype: np.dtype[Any]) -> list[str]:
    names = dtype.names or ()
    if {"x", "y", "z"} <= set(names):
        return ["x", "y", "z"]
    if not {"X", "Y", "Z"} <= set(names):
        raise ValueError(f"points is a structured array, so it must have the fields x, y and z, got {names}")
    if dtype["X"].kind in "iu":
        raise ValueError("points has LAS's raw integers X, Y and Z; apply the file's scales and offsets first")
    return ["X", "Y", "Z"]


def warn_if_transposed(shape: tuple[int, ...], stacklevel: int) -> None:
    if 0 < shape[-2] <= 8 and shape[-1] > 512:
        advice = "points.T" if len(shape) == 2 else "points.swapaxes(1, 2)"
        message = f"points of shape {shape} are read as {shape[-2]} points; pass {advice} if each column is a point"
        warnings.warn(message, stacklevel=stacklevel + 1)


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
