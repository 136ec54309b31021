"""Conversion between the ways of writing a box down."""

from collections.abc import Callable
from functools import partial
from typing import Final, NamedTuple

import numpy as np

from fastgeom._inputs.axes import MAX_RANK
from fastgeom._inputs.boxes import as_boxes, flatten_rotated_rects, result_dtype
from fastgeom._inputs.kinds import COLUMNS, layout_of
from fastgeom._inputs.options import choice
from fastgeom._kernels.enums import Layout
from fastgeom._rectangles import corners, enclosing_rectangle, long_side_first, quarter_turned
from fastgeom._typing import Array, ArrayLike, ZOrigin

# All work is on float64 arrays with one field to a row, so that `x, y, ... = fields` unpacks them.
Step = Callable[[Array], ArrayLike]


class Format(NamedTuple):
    """One way of writing a box, and the steps from it to ours ("rotated" or "lidar") and back."""

    fields: str
    note: str
    columns: int
    to_ours: Step = np.asarray
    from_ours: Step = np.asarray
    #: Formats that are corners are made from corners, not from the rectangle around them.
    to_corners: Step | None = None
    from_corners: Step | None = None
    #: The lowest and highest angle that the format allows.
    angles: tuple[float, float] | None = None


def _angle_in(unit: float) -> tuple[Step, Step]:
    return lambda f: [*f[:4], f[4] * unit], lambda f: [*f[:4], f[4] / unit]


def _swap_sizes(f: Array) -> Array:
    return f[[0, 1, 2, 4, 3, 5, 6]]


def _raised(f: Array, heights: float) -> Array:
    return np.array([f[0], f[1], f[2] + heights * f[5], *f[3:]])


def _long_side_format(lowest: float, interval: str) -> Format:
    return Format(
        "cx, cy, w, h, angle",
        f"w is the long side, and the angle lies in {interval}.",
        5,
        from_ours=partial(long_side_first, lowest=lowest),
        angles=(lowest, np.nextafter(lowest + np.pi, 0)),
    )


def _xyxy_corners(f: Array) -> ArrayLike:
    right, bottom = np.maximum(f[:2], f[2:])  # an inside-out box stays empty
    return [f[0], f[1], right, f[1], right, bottom, f[0], bottom]


_DEGREE: Final = np.pi / 180

FORMATS: Final = {
    "rotated": Format("cx, cy, w, h, angle", "Ours, and mmcv's. Radians, clockwise on an image.", 5),
    "quadri": Format(
        "x1, y1, ..., x4, y4",
        "From it comes the enclosing rectangle of least area. To it, the corners go from (-w, -h) / 2 along the width.",
        8,
        to_ours=enclosing_rectangle,
        to_corners=np.asarray,
        from_corners=np.asarray,
    ),
    "xyxy": Format(
        "x1, y1, x2, y2",
        "An upright box. To it comes the upright envelope, even of a shape with no area.",
        4,
        to_ours=lambda f: [*(f[:2] + f[2:]) / 2, *(f[2:] - f[:2]), np.zeros_like(f[0])],
        to_corners=_xyxy_corners,
        from_corners=lambda f: [f[::2].min(0), f[1::2].min(0), f[::2].max(0), f[1::2].max(0)],
    ),
    "le90": _long_side_format(-np.pi / 2, "[-pi/2, pi/2)"),
    "le135": _long_side_format(-np.pi / 4, "[-pi/4, 3 pi/4)"),
    "oc": Format(
        "cx, cy, w, h, angle", "The angle lies in (0, pi/2].", 5, from_ours=quarter_turned, angles=(1e-30, np.pi / 2)
    ),
    "opencv": Format(
        "cx, cy, w, h, degrees",
        "Degrees, with our sign. From it, ((cx, cy), (w, h), degrees) is accepted too.",
        5,
        *_angle_in(_DEGREE),
    ),
    "detectron2": Format(
        "cx, cy, w, h, degrees",
        "Degrees, with the opposite sign. Also torchvision's cxcywhr.",
        5,
        *_angle_in(-_DEGREE),
    ),
    "lidar": Format("x, y, z, dx, dy, dz, yaw", "Ours: z is at the bottom.", 7),
    "lidar_center": Format(
        "x, y, z, dx, dy, dz, yaw",
        "OpenPCDet's: z is at the centre.",
        7,
        to_ours=partial(_raised, heights=-0.5),
        from_ours=partial(_raised, heights=0.5),
    ),
    "nuscenes": Format(
        "x, y, z, w, l, h, yaw",
        "z is at the centre, and l is our dx.",
        7,
        to_ours=lambda f: _raised(_swap_sizes(f), -0.5),
        from_ours=lambda f: _raised(_swap_sizes(f), 0.5),
    ),
    "kitti_camera": Format(
        "h, w, l, x, y, z, ry",
        "As in KITTI's label files. Our position is (z, -x, -y), our size (l, w, h), and our yaw -ry - pi/2, not "
        "wrapped. Matching a real scan also needs its calibration.",
        7,
        to_ours=lambda f: [f[5], -f[3], -f[4], f[2], f[1], f[0], -f[6] - np.pi / 2],
        from_ours=lambda f: [f[5], f[4], f[3], -f[1], -f[2], f[0], -f[6] - np.pi / 2],
    ),
}


def box_convert(boxes: ArrayLike, in_fmt: str, out_fmt: str) -> Array:
    """Convert boxes between two 2D formats, or between two 3D ones.

    Parameters
    ----------
    boxes : array_like, shape (..., columns)
    in_fmt, out_fmt : str
        Names from the table in :doc:`formats`.

    Returns
    -------
    ndarray, shape (..., columns)
        A new array: float32 for float32 or float16 input, and otherwise float64.

    Examples
    --------
    >>> fastgeom.box_convert([[0, 0, 4, 2]], "xyxy", "quadri")
    array([[0., 0., 4., 0., 4., 2., 0., 2.]])
    >>> fastgeom.box_convert([5, 5, 4, 2, np.pi / 6], "rotated", "detectron2")
    array([  5.,   5.,   4.,   2., -30.])
    >>> fastgeom.box_convert([], "nuscenes", "lidar").shape
    (0, 7)
    """
    source, target = choice("in_fmt", in_fmt, FORMATS), choice("out_fmt", out_fmt, FORMATS)
    if (source.columns == COLUMNS["3d"]) != (target.columns == COLUMNS["3d"]):
        raise ValueError(f"in_fmt and out_fmt must both be 2D or both be 3D, got {in_fmt!r} and {out_fmt!r}")
    rows = as_boxes("boxes", flatten_rotated_rects(boxes) if in_fmt == "opencv" else boxes, source.columns)
    fields = _fields(rows)
    if target.from_corners is None:
        ours = np.asarray(source.to_ours(fields))
        if target.angles and rows.dtype == np.float32:  # its pi / 2 is a little over, and would wrap
            eighth_turns = np.rint(ours[4] / (np.pi / 4)).clip(-8, 8) * (np.pi / 4)
            ours[4] = np.where(eighth_turns.astype(np.float32) == ours[4], eighth_turns, ours[4])
        if target.angles and source.to_corners:
            _keep_squares_square(ours, fields, float(np.finfo(rows.dtype).eps))
        converted = target.from_ours(ours)
    else:
        outline = source.to_corners(fields) if source.to_corners else corners(np.asarray(source.to_ours(fields)))
        converted = target.from_corners(np.asarray(outline))
    result = _rows(converted, rows)
    if target.angles:  # rounding to float32 may have left the range
        angle = result[..., 4]
        np.clip(angle, *_inside(target.angles, result.dtype.type), out=angle)
    return result


def box_corners_3d(boxes: ArrayLike, *, z_origin: ZOrigin = "bottom") -> Array:
    """Give the corners of 3D boxes.

    Parameters
    ----------
    boxes : array_like, shape (..., 7)
    z_origin : {"bottom", "center"}

    Returns
    -------
    ndarray, shape (..., 8, 3)
        Corners 0 to 3 are the bottom, anticlockwise from above: on the box's own x and y they are at (-, -), (+, -),
        (+, +) and (-, +). Corners 4 to 7 are the top, in the same order.

    Examples
    --------
    >>> fastgeom.box_corners_3d([0, 0, 0, 4, 2, 1, 0]).T
    array([[-2.,  2.,  2., -2., -2.,  2.,  2., -2.],
           [-1., -1.,  1.,  1., -1., -1.,  1.,  1.],
           [ 0.,  0.,  0.,  0.,  1.,  1.,  1.,  1.]])
    >>> fastgeom.box_corners_3d([]).shape
    (0, 8, 3)
    """
    below = 0.5 if layout_of("3d", z_origin) == Layout.BOX_FROM_CENTER else 0
    rows = as_boxes("boxes", boxes, COLUMNS["3d"])
    fields = _fields(rows)
    outline, height = corners(fields[[0, 1, 3, 4, 6]]), np.maximum(fields[5], 0)
    levels = fields[2] - below * height, fields[2] + (1 - below) * height
    if rows.ndim >= MAX_RANK:
        raise ValueError(f"boxes has {rows.ndim} axes, which leaves NumPy none for the corners")
    coordinates = [field for z in levels for i in range(0, 8, 2) for field in (outline[i], outline[i + 1], z)]
    return _rows(coordinates, rows).reshape(*rows.shape[:-1], 8, 3)


def _keep_squares_square(rotated: Array, coordinates: Array, epsilon: float) -> None:
    """Equalise sides that differ only by the corners' rounding, so that this noise does not pick the long side."""
    longer = rotated[2:4].max(axis=0)
    noise = np.minimum(8 * epsilon * np.abs(coordinates).max(axis=0), 1e-3 * longer)
    rotated[2:4] = np.where(np.abs(rotated[2] - rotated[3]) <= noise, longer, rotated[2:4])


def _fields(rows: Array) -> Array:
    return np.array(rows.reshape(-1, rows.shape[-1]).T, np.float64, order="C")


def _rows(fields: ArrayLike, given: Array) -> Array:
    rows = np.array(np.transpose(fields), result_dtype(given, given), order="C")
    return rows.reshape(*given.shape[:-1], rows.shape[-1])


def _inside(limits: tuple[float, float], kind: type[np.floating]) -> tuple[np.floating, np.floating]:
    """Give the outermost numbers of a dtype that lie within the limits."""
    low, high = map(kind, limits)
    return (
        low if float(low) >= limits[0] else np.nextafter(low, high),
        high if float(high) <= limits[1] else np.nextafter(high, low),
    )
