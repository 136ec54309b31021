"""Conversion from one format to another, on arrays or tensors."""

import functools
from typing import Final

import numpy as np

from fastgeom._conversion import solid_geometry
from fastgeom._conversion.arithmetic import (
    Fields,
    at_least_zero,
    clipped,
    constant,
    library_of,
    max_along,
    nudged,
    reordered,
    rounded_to_float32,
    stack,
)
from fastgeom._conversion.formats import FORMATS, Format, Step
from fastgeom._conversion.plane_geometry import corners
from fastgeom._inputs.kinds import XYXY
from fastgeom._inputs.options import choice

_EIGHTH_TURN: Final = np.pi / 4
_NO_FORMATS: Final = {
    "xywhr": "is ambiguous; pass 'rotated' for Ultralytics', or 'torchvision_xywhr'",
    "polygon": "is no format; min_area_rect fits boxes, and 'quadri' rows are polygons",
}


def _format(name: str, value: str) -> Format:
    if isinstance(value, str) and value in _NO_FORMATS:
        raise ValueError(f"{name} {value!r} {_NO_FORMATS[value]}")
    return choice(name, value, FORMATS)


def formats_of(in_fmt: str, out_fmt: str) -> tuple[Format, Format]:
    source, target = _format("in_fmt", in_fmt), _format("out_fmt", out_fmt)
    if source.kind == "rotated" and target.kind != "rotated":
        raise ValueError(f"a 2D format cannot be converted to 3D, got in_fmt={in_fmt!r} and out_fmt={out_fmt!r}")
    return source, target


def fit_cuboids(fields: Fields, fmt: str) -> tuple[Fields, Fields, Fields]:
    """Return the cuboids of a format of corners, and the masks of ``nearest_cuboids``."""
    points = fields.reshape(8, 3, fields.shape[1])
    return solid_geometry.nearest_cuboids(reordered(points, FORMATS[fmt].corner_order or ()))


def converted(fields: Fields, in_fmt: str, out_fmt: str, is_float32: bool, to_ours: Step | None = None) -> Fields:
    """Convert fields between formats. 3D corners arrive as cuboids. ``is_float32`` describes input and result."""
    source, target = FORMATS[in_fmt], FORMATS[out_fmt]
    if source.anchor is not None and target.anchor is not None:  # corners would round the sizes
        start = fields[:2] - source.anchor * fields[2:] * (fields[2:] < 0)  # an inverted box becomes its first corner
        sizes = at_least_zero(fields[2:])
        return stack([*(start + (target.anchor - source.anchor) * sizes), *sizes])
    if source.to_corners and target.from_corners:
        return stack(target.from_corners(stack(source.to_corners(fields))))
    ours = stack((to_ours or source.to_ours)(fields))
    if source.kind == "cuboid" and target.from_corners and target.row is XYXY.row:
        return stack(target.from_corners(solid_geometry.to_outline(ours)))
    # Of nuScenes' and MMDetection3D's corners, the first four are a car's front or back.
    ours = _as_kind(ours, source.kind, target.kind, faces_ahead=in_fmt == "corners")
    if target.from_corners:
        return stack(target.from_corners(corners(ours)))
    if not target.angles:
        return stack(target.from_ours(ours))
    dtype = np.float32 if is_float32 else np.float64
    sizes = _with_squares_square(ours[2:4], fields, dtype) if in_fmt in ("quadri", "xyxy") else ours[2:4]
    *box, angle = target.from_ours(stack([*ours[:2], *sizes, _unrounded(ours[4]) if is_float32 else ours[4]]))
    return stack(
        [*box, nudged(angle, clipped(angle, *_inside(target.angles, dtype)))]
    )  # so that rounding stays in range


def _as_kind(fields: Fields, kind: str, wanted: str, faces_ahead: bool) -> Fields:
    if kind == wanted:
        return fields
    if wanted == "cuboid":
        return solid_geometry.from_yaw_only(fields)
    if kind == "3d":
        return reordered(fields, (0, 1, 3, 4, 6))
    return (solid_geometry.to_yaw_only if wanted == "3d" else solid_geometry.to_footprint)(fields, faces_ahead)


def _unrounded(angle: Fields) -> Fields:
    """Undo float32's rounding of an angle limit: its pi / 2 is slightly too large, and would wrap."""
    exact = clipped((angle / _EIGHTH_TURN).round(), -8, 8) * _EIGHTH_TURN
    return nudged(angle, library_of(angle).where(rounded_to_float32(exact) == angle, exact, angle))


def _with_squares_square(sizes: Fields, coordinates: Fields, dtype: type[np.floating]) -> Fields:
    """Equalise sides that differ only by the corners' rounding, so that this noise does not pick the long side."""
    xp = library_of(sizes)
    longer = max_along(constant(sizes))
    noise = xp.minimum(8 * float(np.finfo(dtype).eps) * max_along(abs(coordinates)), 1e-3 * longer)
    return nudged(sizes, xp.where(abs(sizes[0] - sizes[1]) <= noise, longer, sizes))


@functools.cache
def _inside(limits: tuple[float, float], dtype: type[np.floating]) -> tuple[float, float]:
    """Return the outermost numbers of a dtype that lie within the limits."""
    low, high = map(dtype, limits)
    return (
        float(low if float(low) >= limits[0] else np.nextafter(low, high)),
        float(high if float(high) <= limits[1] else np.nextafter(high, low)),
    )
