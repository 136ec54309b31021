"""The table of box formats."""

from collections.abc import Callable
from functools import partial
from typing import Final, Literal, NamedTuple

import numpy as np

from fastgeom._conversion import solid_geometry
from fastgeom._conversion.arithmetic import Fields, greater, library_of, max_along, min_along, reordered, stack
from fastgeom._conversion.plane_geometry import enclosing_rectangle, long_side_first, quarter_turned
from fastgeom._inputs.kinds import BOX_3D, CUBOID, EIGHT_CORNERS, QUADRI, ROTATED, XYXY, RowShape

#: It may return a list of fields.
Step = Callable[[Fields], Fields]


class Format(NamedTuple):
    """A box format, with its conversions to and from the standard rows of its kind."""

    #: docs/formats.rst has each format's rules.
    fields: str
    row: RowShape
    to_ours: Step = stack
    from_ours: Step = stack
    #: Formats that are corners are made from corners, not from the rectangle around them.
    to_corners: Step | None = None
    from_corners: Step | None = None
    #: The lowest and highest angle that the format allows.
    angles: tuple[float, float] | None = None
    kind: Literal["rotated", "3d", "cuboid"] = "rotated"
    #: For an axis-aligned box given as a point and a size: the point's position, as a fraction of the size.
    anchor: float | None = None
    #: For the eight corners of a cuboid: the index of each of our corners in this format.
    corner_order: tuple[int, ...] | None = None


def _angle_in(unit: float) -> tuple[Step, Step]:
    return lambda f: [*f[:4], f[4] * unit], lambda f: [*f[:4], f[4] / unit]


def _swap_sizes(f: Fields) -> Fields:
    return reordered(f, (0, 1, 2, 4, 3, 5, 6))


def _raised(f: Fields, heights: float) -> Fields:
    return stack([f[0], f[1], f[2] + heights * f[5], *f[3:]])


def _long_side_format(lowest: float) -> Format:
    return Format(
        "cx, cy, w, h, angle",
        ROTATED.row,
        from_ours=partial(long_side_first, lowest=lowest),
        angles=(lowest, np.nextafter(lowest + np.pi, 0)),
    )


def _xyxy_corners(f: Fields) -> Fields:
    right, bottom = greater(f[:2], f[2:])  # an inverted box stays empty
    return [f[0], f[1], right, f[1], right, bottom, f[0], bottom]


def _envelope(outline: Fields) -> Fields:
    x, y = outline[::2], outline[1::2]
    return stack([min_along(x), min_along(y), max_along(x), max_along(y)])


def _sized_axis_aligned_format(fields: str, anchor: float) -> Format:
    def from_corners(outline: Fields) -> Fields:
        low, high = _envelope(outline).reshape(2, 2, outline.shape[1])
        return [*((1 - anchor) * low + anchor * high), *(high - low)]

    return Format(
        fields,
        XYXY.row,
        to_ours=lambda f: [*(f[:2] + (0.5 - anchor) * f[2:]), *f[2:], library_of(f).zeros_like(f[0])],
        to_corners=lambda f: _xyxy_corners(stack([*(f[:2] - anchor * f[2:]), *(f[:2] + (1 - anchor) * f[2:])])),
        from_corners=from_corners,
        anchor=anchor,
    )


def _moved_along_diagonal(f: Fields, angle: Fields, share: float) -> list[Fields]:
    cos, sin = share * library_of(f).cos(angle), share * library_of(f).sin(angle)
    return [f[0] + (f[2] * cos - f[3] * sin), f[1] + (f[2] * sin + f[3] * cos), f[2], f[3]]


def _corner_format(order: tuple[int, ...]) -> Format:
    def from_ours(cuboids: Fields) -> Fields:
        corners = reordered(solid_geometry.to_corners(cuboids), [order.index(k) for k in range(8)])
        return corners.reshape(EIGHT_CORNERS.columns, cuboids.shape[1])

    return Format("shape (8, 3)", EIGHT_CORNERS, from_ours=from_ours, kind="cuboid", corner_order=order)


_DEGREE: Final = np.pi / 180
_yaw_only: Final = partial(Format, row=BOX_3D.row, kind="3d")

FORMATS: Final = {
    "rotated": Format("cx, cy, w, h, angle", ROTATED.row),
    "quadri": Format(
        "x1, y1, ..., x4, y4",
        QUADRI.row,
        to_ours=enclosing_rectangle,
        to_corners=stack,
        from_corners=stack,
    ),
    "xyxy": Format(
        "x1, y1, x2, y2",
        XYXY.row,
        to_ours=lambda f: [*(f[:2] + f[2:]) / 2, *(f[2:] - f[:2]), library_of(f).zeros_like(f[0])],
        to_corners=_xyxy_corners,
        from_corners=_envelope,
    ),
    "xywh": _sized_axis_aligned_format("x1, y1, w, h", 0),
    "cxcywh": _sized_axis_aligned_format("cx, cy, w, h", 0.5),
    "le90": _long_side_format(-np.pi / 2),
    "le135": _long_side_format(-np.pi / 4),
    "oc": Format(
        "cx, cy, w, h, angle",
        ROTATED.row,
        from_ours=quarter_turned,
        angles=(1e-30, np.pi / 2),
    ),
    "oc_negative": Format(
        "cx, cy, w, h, angle",
        ROTATED.row,
        from_ours=partial(quarter_turned, is_negative=True),
        angles=(-np.pi / 2, -1e-30),
    ),
    "opencv": Format(
        "cx, cy, w, h, degrees",
        ROTATED.row,
        *_angle_in(_DEGREE),
    ),
    "detectron2": Format(
        "cx, cy, w, h, degrees",
        ROTATED.row,
        *_angle_in(-_DEGREE),
    ),
    "torchvision_xywhr": Format(
        "x1, y1, w, h, degrees",
        ROTATED.row,
        to_ours=lambda f: [*_moved_along_diagonal(f, -_DEGREE * f[4], 0.5), -_DEGREE * f[4]],
        from_ours=lambda f: [*_moved_along_diagonal(f, f[4], -0.5), f[4] / -_DEGREE],
    ),
    "3d": _yaw_only("x, y, z, dx, dy, dz, yaw"),
    "lidar": _yaw_only("x, y, z, dx, dy, dz, yaw"),
    "lidar_center": _yaw_only(
        "x, y, z, dx, dy, dz, yaw",
        to_ours=partial(_raised, heights=-0.5),
        from_ours=partial(_raised, heights=0.5),
    ),
    "nuscenes": _yaw_only(
        "x, y, z, w, l, h, yaw",
        to_ours=lambda f: _raised(_swap_sizes(f), -0.5),
        from_ours=lambda f: _raised(_swap_sizes(f), 0.5),
    ),
    "kitti_camera": _yaw_only(
        "h, w, l, x, y, z, ry",
        to_ours=lambda f: [f[5], -f[3], -f[4], f[2], f[1], f[0], -f[6] - np.pi / 2],
        from_ours=lambda f: [f[5], f[4], f[3], -f[1], -f[2], f[0], -f[6] - np.pi / 2],
    ),
    "camera": _yaw_only(
        "x, y, z, l, h, w, ry",
        to_ours=lambda f: [f[2], -f[0], -f[1], f[3], f[5], f[4], -f[6] - np.pi / 2],
        from_ours=lambda f: [-f[1], -f[2], f[0], f[3], f[5], f[4], -f[6] - np.pi / 2],
    ),
    "cuboid": Format(
        "x, y, z, dx, dy, dz, qw, qx, qy, qz",
        CUBOID.row,
        kind="cuboid",
    ),
    "cuboid_xyzw": Format(
        "x, y, z, dx, dy, dz, qx, qy, qz, qw",
        CUBOID.row,
        to_ours=lambda f: [*f[:6], f[9], *f[6:9]],
        from_ours=lambda f: [*f[:6], *f[7:], f[6]],
        kind="cuboid",
    ),
    "euler_zxy": Format(
        "x, y, z, dx, dy, dz, a, b, c",
        RowShape(9),
        solid_geometry.from_euler,
        solid_geometry.to_euler,
        kind="cuboid",
    ),
    "corners": _corner_format(tuple(range(8))),
    "open3d_corners": _corner_format((0, 1, 7, 2, 3, 6, 4, 5)),
}
