"""Two rectangles on common axes. The twin of ``_kernels/gradients/alignment.pxd``."""

from typing import NamedTuple

import triton
import triton.language as tl

from fastgeom.torch._gpu.shapes.rectangle import Rectangle
from fastgeom.torch._gpu.shapes.rows import Row
from fastgeom.torch._gpu.simd.trigonometry import LARGEST_ANGLE, less_quarter_turns, nearest_quarter_turns
from fastgeom.torch._gpu.simd.two_sum import rounding_error
from fastgeom.torch._gpu.simd.vector import EPSILON, Vec, splat, times_sign


class Turn(NamedTuple):
    """The angle from `a` to `b`, which quarter turns and a mirror image bring into [0, pi / 4]."""

    cos: Vec
    sin: Vec
    versine: Vec
    secant: Vec
    cosecant: Vec
    is_parallel: Vec


class Alignment(NamedTuple):
    """`b` on a's axes."""

    turn: Turn
    x: Vec
    y: Vec
    half_width: Vec
    half_height: Vec
    tolerance: Vec
    mirror: Vec  # negative where y is mirrored
    is_swapped: Vec


@triton.jit
def precise_sine(rough: Vec, angle_a: Vec, angle_b: Vec) -> Vec:
    turn = angle_b - angle_a
    rest = less_quarter_turns(turn, nearest_quarter_turns(turn)) + rounding_error(angle_b, -angle_a, turn)
    is_small = (tl.abs(rough) < splat(1e-4)) & (tl.abs(turn) < LARGEST_ANGLE)
    return tl.where(is_small, tl.fma(-(rest * rest), rest * (1 / 6), rest), rough)


@triton.jit
def align(a: Rectangle, b: Rectangle, angle_a: Vec, angle_b: Vec) -> Alignment:
    c, s = tl.fma(a.cos, b.cos, a.sin * b.sin), tl.fma(-a.sin, b.cos, a.cos * b.sin)
    is_swapped, cosine = tl.abs(c) < tl.abs(s), tl.maximum(tl.abs(c), tl.abs(s))
    sine = precise_sine(tl.where(is_swapped, times_sign(-c, s), times_sign(s, c)), angle_a, angle_b)
    is_parallel = tl.abs(sine) <= 32 * EPSILON
    sin = tl.where(is_parallel, 0, tl.abs(sine))
    versine = sin * sin / (1 + cosine)
    turn = Turn(1 - versine, sin, versine, tl.where(is_parallel, 1, 1 / cosine), 1 / sin, is_parallel)

    dx, dy = b.x - a.x, b.y - a.y
    x, y = tl.fma(dx, a.cos, dy * a.sin), times_sign(tl.fma(-dx, a.sin, dy * a.cos), sine)
    half_width = tl.where(is_swapped, b.half_height, b.half_width)
    half_height = tl.where(is_swapped, b.half_width, b.half_height)
    thinnest = tl.minimum(tl.minimum(a.half_width, a.half_height), tl.minimum(b.half_width, b.half_height))
    tolerance = tl.minimum((a.diameter + b.diameter) * (8 * EPSILON), thinnest * 0.5)
    return Alignment(turn, x, y, half_width, half_height, tolerance, sine, is_swapped)


@triton.jit
def undo_alignment(by_a: Row, by_b: Row, alignment: Alignment, a: Rectangle) -> tuple[Row, Row]:
    """Turn derivatives on the common axes into those by the rows. Those by b's centre follow from a's."""
    along, across = by_a[0], times_sign(by_a[1], alignment.mirror)
    x, y = tl.fma(-across, a.sin, along * a.cos), tl.fma(across, a.cos, along * a.sin)
    width, height = tl.where(alignment.is_swapped, by_b[3], by_b[2]), tl.where(alignment.is_swapped, by_b[2], by_b[3])
    angle_a, angle_b = times_sign(by_a[4], alignment.mirror), times_sign(-by_b[4], alignment.mirror)
    return (x, y, by_a[2], by_a[3], angle_a), (-x, -y, width, height, angle_b)
