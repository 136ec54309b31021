"""Conversion between box formats."""

from typing import Any, Literal

import numpy as np

from fastgeom._conversion import solid_geometry
from fastgeom._conversion.formats import FORMATS
from fastgeom._conversion.plane_geometry import corners
from fastgeom._conversion.steps import converted, fit_cuboids, formats_of
from fastgeom._inputs.arrays import as_array, is_masked, length_of
from fastgeom._inputs.axes import MAX_RANK
from fastgeom._inputs.kinds import CUBOID, EIGHT_CORNERS, RowShape, spec_of
from fastgeom._inputs.rows import as_valid_rows, in_order, result_dtype, row_name
from fastgeom._kernels.enums import Layout
from fastgeom._shapes.reader import read_boxes
from fastgeom._typing import Array, ArrayLike, ZOrigin


def box_convert(boxes: ArrayLike, in_fmt: str, out_fmt: str) -> Array:
    """Convert boxes from one format to another.

    A 3D box or a cuboid converts to a 2D format as the box around its footprint. A cuboid converts to a yaw-only format
    by keeping its centre and its sizes, and rotating its most nearly vertical axis onto z.

    Parameters
    ----------
    boxes : array_like, shape (..., columns)
    in_fmt, out_fmt : str
        Names from the table in :doc:`formats`. Every ``kind`` except ``"polygon"`` is also a format.

    Returns
    -------
    ndarray, shape (..., columns)
        A new array: float32 for float32 or float16 input, and otherwise float64.

    See Also
    --------
    min_area_rect : A rotated box from any number of points.

    Examples
    --------
    >>> fastgeom.box_convert([[0, 0, 4, 2]], "xyxy", "quadri")
    array([[0., 0., 4., 0., 4., 2., 0., 2.]])
    >>> fastgeom.box_convert([5, 5, 4, 2, np.pi / 6], "rotated", "detectron2")
    array([  5.,   5.,   4.,   2., -30.])
    >>> fastgeom.box_convert([], "nuscenes", "3d").shape
    (0, 7)
    """
    source = formats_of(in_fmt, out_fmt)[0]
    row = RowShape(source.row.columns, "" if source.corner_order else source.fields, source.row.as_corners)
    rows = as_valid_rows(
        "boxes", _flatten_rotated_rects(in_order("boxes", boxes, row)) if in_fmt == "opencv" else boxes, row
    )
    fields = cuboids_from_corners("boxes", rows, in_fmt).T if source.corner_order else _fields(rows)
    return _rows(converted(fields, in_fmt, out_fmt, rows.dtype == np.float32), rows)


def box_corners_3d(
    boxes: ArrayLike, *, kind: Literal["3d", "cuboid"] = "3d", clockwise: bool = True, z_origin: ZOrigin = "bottom"
) -> Array:
    """Return the eight corners of each 3D box.

    Parameters
    ----------
    boxes : array_like, shape (..., 7), or (..., 10) for cuboids
    kind : {"3d", "cuboid"}
        The box format; see :doc:`conventions`.
    clockwise : bool
        Must be True, as for 3D boxes in every other function.
    z_origin : {"bottom", "center"}
        Whether the z of a ``"3d"`` box is its bottom face or its centre.

    Returns
    -------
    ndarray, shape (..., 8, 3)
        Corners 0 to 3 are the bottom, anticlockwise from above: on the box's own x and y they are at (-, -), (+, -),
        (+, +) and (-, +). Corners 4 to 7 are the top, in the same order. A cuboid's axes tilt with it.

    See Also
    --------
    box_convert : Converts the format ``"corners"`` back to boxes.

    Examples
    --------
    >>> fastgeom.box_corners_3d([0, 0, 0, 4, 2, 1, 0]).T
    array([[-2.,  2.,  2., -2., -2.,  2.,  2., -2.],
           [-1., -1.,  1.,  1., -1., -1.,  1.,  1.],
           [ 0.,  0.,  0.,  0.,  1.,  1.,  1.,  1.]])
    >>> fastgeom.box_corners_3d([]).shape
    (0, 8, 3)
    """
    spec = spec_of("corners_3d", kind, clockwise, z_origin)
    if spec.kind is CUBOID:
        return box_convert(boxes, "cuboid", "corners")
    rows = read_boxes("boxes", boxes, spec).rows
    below = {Layout.BOX_FROM_BOTTOM: 0, Layout.BOX_FROM_CENTER: 0.5}[spec.layout]
    fields = _fields(rows)
    outline, height = corners(fields[[0, 1, 3, 4, 6]]), np.maximum(fields[5], 0)
    levels = fields[2] - below * height, fields[2] + (1 - below) * height
    coordinates = [field for z in levels for i in range(0, 8, 2) for field in (outline[i], outline[i + 1], z)]
    return _rows(coordinates, rows)


def cuboids_from_corners(name: str, rows: Array, fmt: str = "corners") -> Array:
    """Fit a float64 cuboid to each validated row of 24 corner coordinates. Batch axes are flattened."""
    fields = _fields(rows)
    cuboids, is_off, is_shuffled = fit_cuboids(fields, fmt)
    for row in np.flatnonzero(is_off | is_shuffled)[:1].tolist():
        fault = (
            f"is off by over {solid_geometry.LARGEST_MISFIT:.0%} of its diagonal"
            if is_off[row]
            else "is in another order"
        )
        order = "one face in cyclic order and then the opposite face in the same order"
        fitting = (
            one for one in FORMATS if FORMATS[one].corner_order and not np.any(fit_cuboids(fields[:, [row]], one)[1:])
        )
        raise ValueError(
            f"{name} must be the corners of cuboids, {order if fmt == 'corners' else f'in the order of {fmt!r}'}, but "
            f"{row_name(row, rows.shape[:-1])} {fault}{''.join(f'; it matches the format {one!r}' for one in fitting)}"
        )
    return np.transpose(cuboids)


def _flatten_rotated_rects(value: Any) -> Any:
    """Turn each of OpenCV's ``((cx, cy), (w, h), degrees)`` into a flat row, and leave anything else as it is."""
    if type(value).__name__ == "RotatedRect":  # avoids importing OpenCV
        return [*value.center, *value.size, value.angle]
    if hasattr(value, "__array__") and not is_masked(value) and (array := as_array("boxes", value)).dtype == object:
        value = array.tolist()  # such as a Series of them
    if not isinstance(value, list | tuple) or (value and type(value[0]) in (float, int)):  # a flat row
        return value
    if len(value) == 3 and list(map(length_of, value)) == [2, 2, None]:
        return [*value[0], *value[1], value[2]]
    return [_flatten_rotated_rects(item) for item in value]


def _fields(rows: Array) -> Array:
    return np.array(rows.reshape(-1, rows.shape[-1]).T, np.float64, order="C")


def _rows(fields: ArrayLike, given: Array) -> Array:
    rows = np.array(np.transpose(fields), result_dtype(given, given), order="C")
    if rows.shape[-1] != EIGHT_CORNERS.columns:
        return rows.reshape(*given.shape[:-1], rows.shape[-1])
    if given.ndim >= MAX_RANK:
        raise ValueError(f"boxes has {given.ndim} axes, so the corners would exceed NumPy's limit on axes")
    return rows.reshape(*given.shape[:-1], 8, 3)
