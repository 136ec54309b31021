"""The gradient of two rectangles' shared area. The twin of ``_kernels/gradients/rectangle.pxd``."""

from typing import NamedTuple

import triton
import triton.language as tl

from fastgeom.torch._gpu.gradients.alignment import Turn, align, undo_alignment
from fastgeom.torch._gpu.gradients.terms import Terms, step
from fastgeom.torch._gpu.shapes.rectangle import Rectangle, intersect_rectangles
from fastgeom.torch._gpu.shapes.rows import Row
from fastgeom.torch._gpu.simd.vector import LANES, Vec


class Direction(NamedTuple):
    """A rectangle's half size one way, the other rectangle's, and its centre on the other's axis."""

    own: Vec
    other: Vec
    centre: Vec


class Inside(NamedTuple):
    """The part of a side that lies inside the other rectangle."""

    length: Vec
    moment: Vec


@triton.jit
def clip_side(outward: Direction, along: Direction, turn: Turn, tolerance: Vec) -> Inside:
    middle = tl.fma(-turn.sin, outward.own, along.centre)
    start = tl.maximum((-along.other - middle) * turn.secant, -along.own)
    stop = tl.minimum((along.other - middle) * turn.secant, along.own)
    ahead = tl.fma(turn.versine, outward.own, outward.other - outward.own) - outward.centre
    behind = tl.fma(turn.cos, outward.own, outward.other + outward.centre)
    start = tl.where(turn.is_parallel, start, tl.maximum(-behind * turn.cosecant, start))
    stop = tl.where(turn.is_parallel, stop, tl.minimum(ahead * turn.cosecant, stop))
    share = tl.where(turn.is_parallel, step(ahead, tolerance) * step(behind, tolerance), 1)
    length = tl.maximum(stop - start, 0) * share
    return Inside(length, length * (start + stop))


@triton.jit
def sum_sides(x: Direction, y: Direction, turn: Turn, tolerance: Vec) -> Row:
    """The derivatives by one rectangle's columns, on its own axes. The other is turned anticlockwise from it."""
    minus_x, minus_y = Direction(x.own, x.other, -x.centre), Direction(y.own, y.other, -y.centre)
    right, top = clip_side(x, y, turn, tolerance), clip_side(y, minus_x, turn, tolerance)
    left, bottom = clip_side(minus_x, minus_y, turn, tolerance), clip_side(minus_y, x, turn, tolerance)
    return (
        right.length - left.length,
        top.length - bottom.length,
        (right.length + left.length) * 0.5,
        (top.length + bottom.length) * 0.5,
        ((right.moment + left.moment) + (top.moment + bottom.moment)) * -0.5,
    )


@triton.jit
def differentiate_area(box: Rectangle) -> Row:
    zero = tl.full((LANES,), 0, tl.float64)
    return zero, zero, box.half_height * 2, box.half_width * 2, zero


@triton.jit
def differentiate_rectangles(a: Rectangle, b: Rectangle, angle_a: Vec, angle_b: Vec) -> Terms:
    aligned = align(a, b, angle_a, angle_b)
    turn = aligned.turn
    x = Direction(a.half_width, aligned.half_width, -tl.fma(aligned.x, turn.cos, aligned.y * turn.sin))
    y = Direction(a.half_height, aligned.half_height, tl.fma(-aligned.y, turn.cos, aligned.x * turn.sin))
    by_a = sum_sides(x, y, turn, aligned.tolerance)
    # From `b`, it is in a mirror image that `a` is turned anticlockwise.
    x = Direction(aligned.half_width, a.half_width, aligned.x)
    y = Direction(aligned.half_height, a.half_height, -aligned.y)
    by_a, by_b = undo_alignment(by_a, sum_sides(x, y, turn, aligned.tolerance), aligned, a)
    return Terms(intersect_rectangles(a, b), by_a, by_b, differentiate_area(a), differentiate_area(b))
