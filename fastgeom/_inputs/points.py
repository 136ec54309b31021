"""Point clouds, and the options of the inside test."""

from typing import Any, Final

import numpy as np

from fastgeom._drivers.common.boxes import Boxes
from fastgeom._inputs.arrays import as_array, as_real, is_masked
from fastgeom._inputs.columns import POINT_FIELDS, by_name
from fastgeom._inputs.kinds import ShapeKind, require
from fastgeom._inputs.rows import NO_SHAPE, check_row_count
from fastgeom._typing import Array, ArrayLike, DTypeLike

# So that a box's index, and the grid's links, fit in int32.
MAX_BOXES: Final = 2**27
_USUAL_FIELDS: Final = 20  # of a point; radar has 18
_MAX_FIELDS: Final = 32


def points_and_boxes(points: ArrayLike, boxes: Boxes) -> tuple[Array, Boxes]:
    """Return (P, 2 or 3) points and (T, columns) boxes, or both batched. Native float points are not copied."""
    axes = boxes.spec.kind.axes
    cloud, rows = as_cloud(points, axes), boxes.rows
    if boxes.source is not None and cloud.ndim == 3:
        raise ValueError(f"points must have shape (p, 2 or more), as polygons have no batch axis, got {cloud.shape}")
    cloud_shape, boxes_shape = frame_shapes(cloud.shape, rows.shape, axes)
    cloud = cloud.reshape(cloud_shape)[..., :axes]
    return cloud if cloud.dtype == np.float16 else as_real("points", cloud), boxes.with_rows(rows.reshape(boxes_shape))


def as_cloud(points: Any, axes: int, name: str = "points") -> Array:
    """Return points as rows. Named columns are read by name, and a masked coordinate becomes NaN."""
    if is_masked(points):
        cloud, mask = as_cloud(points.data, axes, name), as_cloud(np.ma.getmaskarray(points), axes, name)
        return np.where(mask[..., :axes], np.nan, as_real(name, cloud[..., :axes])) if cloud.ndim > 1 else cloud
    cloud = as_array(name, by_name(name, points, POINT_FIELDS[:axes]))
    if cloud.dtype == object and cloud.ndim == 1:
        as_real(name, cloud)  # a Series of rows gets its own message, not one about its shape
    check_not_transposed(name, cloud.shape, axes)
    return cloud


def check_not_transposed(name: str, shape: tuple[int, ...], axes: int) -> None:
    """Reject an array of a few very long rows, which is probably a transposed point cloud."""
    if len(shape) in (2, 3) and axes <= shape[-2] <= _MAX_FIELDS and shape[-1] > max(8 * shape[-2], _USUAL_FIELDS):
        transposed = f"{name}.T" if len(shape) == 2 else f"{name}.swapaxes(1, 2)"
        raise ValueError(
            f"{name} must have a row for each point, got shape {shape}; pass {transposed} if each column is a point, "
            f"or {name}[..., :{axes}] if there are only {shape[-2]}"
        )


def frame_shapes(points: tuple[int, ...], boxes: tuple[int, ...], axes: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Validate the shapes of points and boxes, and return them with any axes that an empty set lacks."""
    if points in NO_SHAPE:
        points = (*boxes[:-2], 0, axes)
    if len(points) not in (2, 3) or points[-1] < axes:
        hint = (
            "; for 2D points, pass kind='rotated', 'xyxy', 'quadri' or 'polygon'"
            if points[-1:] == (2,) and axes == 3
            else ""
        )
        raise ValueError(
            f"points must have shape (p, {axes} or more) or (batch, p, {axes} or more), got {points}{hint}"
        )
    if boxes[:-1] == (0,):
        boxes = (*points[:-2], *boxes)
    if len(boxes) != len(points) or boxes[:-2] != points[:-2]:
        expected = f"(t, {boxes[-1]})" if len(points) == 2 else f"({points[0]}, t, {boxes[-1]})"
        raise ValueError(f"boxes must have shape {expected} for points of shape {points}, got {boxes}")
    check_row_count("boxes", boxes, MAX_BOXES)
    return points, boxes


def as_margin(margin: ArrayLike, kind: ShapeKind) -> list[float]:
    """Return the margin along x, y and z."""
    values, axes = as_real("margin", margin), kind.axes
    margins: list[float] = values.tolist() if values.ndim else [float(values)] * axes
    if values.shape not in ((), (axes,)) or not all(abs(value) <= 1e100 for value in margins):
        count = "three" if axes == 3 else "two"
        raise ValueError(f"margin must be one finite number or {count}, at most 1e100 in magnitude, got {margin!r}")
    if any(margins):
        require(kind, "margin")
    return [*margins, 0][:3]


def mask_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    resolved = np.dtype(dtype)
    if resolved.kind not in "biuf" or resolved.itemsize > 8:
        raise TypeError(f"dtype must be bool, an integer or a float of up to 64 bits, got {resolved}")
    return resolved
