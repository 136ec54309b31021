"""The area that two rotated rectangles share. The twin of ``_kernels/shapes/rectangle.pxd``."""

from typing import NamedTuple

import triton
import triton.language as tl

from fastgeom.torch._gpu.shapes.bounds import Bounds, padded_bounds
from fastgeom.torch._gpu.shapes.rows import ROTATED_ANTICLOCKWISE, Row
from fastgeom.torch._gpu.shapes.snapping import snap_area
from fastgeom.torch._gpu.simd.trigonometry import direction_of
from fastgeom.torch._gpu.simd.vector import Vec, clamp, splat, times_sign


class Rectangle(NamedTuple):
    x: Vec
    y: Vec
    half_width: Vec
    half_height: Vec
    cos: Vec
    sin: Vec
    area: Vec
    diameter: Vec


class Pose(NamedTuple):
    """On a's axes, from b's centre: a's centre, and b's angle mirrored into the first quadrant."""

    x: Vec
    y: Vec
    cos: Vec
    sin: Vec


class Chain(NamedTuple):
    """The right or the left half of b's outline, clamped to `a`."""

    x_low: Vec
    x_middle: Vec
    x_high: Vec
    y_middle: Vec


@triton.jit
def read_rectangle(row: Row, layout: tl.constexpr) -> Rectangle:
    """A row of seven columns gives its footprint."""
    width_column: tl.constexpr = 2 if len(row) == 5 else 3
    width, height = tl.maximum(row[width_column], 0), tl.maximum(row[width_column + 1], 0)
    cos, sin = direction_of(-row[4] if layout == ROTATED_ANTICLOCKWISE else row[len(row) - 1])
    diameter = tl.sqrt(tl.fma(width, width, height * height))
    return Rectangle(row[0], row[1], width * 0.5, height * 0.5, cos, sin, width * height, diameter)


@triton.jit
def rectangle_bounds(box: Rectangle, content: Vec) -> Bounds:
    return padded_bounds(box.x, box.y, box.cos, box.sin, box.half_width, box.half_height, box.diameter, content > 0)


@triton.jit
def pose_of(a: Rectangle, b: Rectangle) -> Pose:
    dx, dy = a.x - b.x, a.y - b.y
    c, s = tl.fma(a.cos, b.cos, a.sin * b.sin), tl.fma(-a.sin, b.cos, a.cos * b.sin)
    x, y = tl.fma(dx, a.cos, dy * a.sin), times_sign(tl.fma(-dx, a.sin, dy * a.cos), times_sign(c, s))
    least = splat(1e-100)  # so that the reciprocals are finite
    return Pose(x, y, tl.maximum(tl.abs(c), least), tl.maximum(tl.abs(s), least))


@triton.jit
def chain_integral(chain: Chain, y_low: Vec, y_high: Vec, lower_step: Vec, upper_step: Vec) -> Vec:
    lower_step = clamp(lower_step, y_low, chain.y_middle)
    upper_step = clamp(upper_step, chain.y_middle, y_high)
    ends = tl.fma(chain.x_high, y_high - upper_step, chain.x_low * (lower_step - y_low))
    return tl.fma(chain.x_middle, upper_step - lower_step, ends)


@triton.jit
def outline_integral(pose: Pose, a: Rectangle, b: Rectangle) -> Vec:
    c, s = pose.cos, pose.sin
    secant, cosecant = 1 / c, 1 / s
    tangent, cotangent = s * secant, c * cosecant
    left, right = pose.x - a.half_width, pose.x + a.half_width
    bottom, top = pose.y - a.half_height, pose.y + a.half_height

    # b's rightmost corner is (x, y), and its highest has the height `peak`. The other two are opposite.
    x = tl.fma(c, b.half_width, s * b.half_height)
    y, peak = tl.fma(-c, b.half_height, s * b.half_width), tl.fma(c, b.half_height, s * b.half_width)
    y_low, y_high = tl.maximum(-peak, bottom), tl.minimum(peak, top)
    y_east, y_west = clamp(y, bottom, top), clamp(-y, bottom, top)

    east_shift, west_shift = y_east - y, y_west + y
    rightmost = tl.minimum(tl.fma(east_shift, cotangent, x), tl.fma(-east_shift, tangent, x))
    leftmost = tl.maximum(tl.fma(west_shift, cotangent, -x), tl.fma(-west_shift, tangent, -x))
    no_gap = (left < rightmost) & (leftmost < right) & (y_low < y_high)

    rising_x_cut, falling_x_cut = b.half_height * cosecant, b.half_width * secant
    rising_y_cut, falling_y_cut = b.half_height * secant, b.half_width * cosecant
    east = Chain(
        clamp(tl.fma(y_low, cotangent, rising_x_cut), left, right),
        tl.minimum(rightmost, right),
        clamp(tl.fma(-y_high, tangent, falling_x_cut), left, right),
        y_east,
    )
    west = Chain(
        clamp(tl.fma(-y_low, tangent, -falling_x_cut), left, right),
        tl.maximum(leftmost, left),
        clamp(tl.fma(y_high, cotangent, -rising_x_cut), left, right),
        y_west,
    )

    half_tangent, half_cotangent = tangent * 0.5, cotangent * 0.5
    east_lower = tl.fma(east.x_low + east.x_middle, half_tangent, -rising_y_cut)
    east_upper = tl.fma(-(east.x_middle + east.x_high), half_cotangent, falling_y_cut)
    west_lower = tl.fma(-(west.x_low + west.x_middle), half_cotangent, -falling_y_cut)
    west_upper = tl.fma(west.x_middle + west.x_high, half_tangent, rising_y_cut)
    up_east = chain_integral(east, y_low, y_high, east_lower, east_upper)
    up_west = chain_integral(west, y_low, y_high, west_lower, west_upper)
    return tl.where(no_gap, up_east - up_west, 0)


@triton.jit
def intersect_rectangles(a: Rectangle, b: Rectangle) -> Vec:
    return snap_area(outline_integral(pose_of(a, b), a, b), a.area, b.area, a.diameter, b.diameter)
