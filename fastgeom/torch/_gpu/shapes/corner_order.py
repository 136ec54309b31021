"""Ordering the corners of a self-crossing quadrilateral. The twin of ``_kernels/shapes/corner_order.pxd``."""

from typing import TypeAlias

import triton
import triton.language as tl

from fastgeom.torch._gpu.simd.two_sum import product_error, rounding_error
from fastgeom.torch._gpu.simd.vector import EPSILON, Vec, any_lane

Corners: TypeAlias = tl.tuple  # one coordinate of each


@triton.jit
def grow_expansion(parts: tl.tuple, carry: Vec) -> tl.tuple:
    """Add a number to an exact sum, whose parts go by rising magnitude."""
    grown: tl.tuple = ()
    for i in tl.static_range(len(parts)):
        total = carry + parts[i]
        grown += (rounding_error(carry, parts[i], total),)
        carry = total
    grown += (carry,)
    return grown


@triton.jit
def exact_turn(x: Corners, y: Corners) -> Vec:
    """A number with the exact sign of a triangle's area."""
    parts: tl.tuple = ()
    for i in tl.static_range(6):
        factor, cofactor = -x[i // 2] if i % 2 else x[i // 2], y[(i // 2 + 1 + i % 2) % 3]
        product = factor * cofactor
        parts = grow_expansion(grow_expansion(parts, product), product_error(factor, cofactor, product))
    largest = parts[0]
    for i in tl.static_range(1, 12):
        largest = tl.where(parts[i] != 0, parts[i], largest)
    return largest


@triton.jit
def turn_at_middle(x: Corners, y: Corners) -> Vec:
    """1 where three corners turn left, -1 where they turn right, and 0 where they do neither."""
    plus, minus = (x[1] - x[0]) * (y[2] - y[1]), (y[1] - y[0]) * (x[2] - x[1])
    turn = plus - minus
    is_unclear = tl.abs(turn) < (tl.abs(plus) + tl.abs(minus)) * (4 * EPSILON)
    if any_lane(is_unclear):
        turn = tl.where(is_unclear, exact_turn(x, y), turn)
    return (turn > 0).to(tl.int32) - (turn < 0).to(tl.int32)


@triton.jit
def reorder(corners: Corners, swaps_middle: Vec, swaps_last: Vec, is_line: Vec) -> Corners:
    second = tl.where(swaps_middle, corners[2], corners[1])
    third = tl.where(swaps_middle, corners[1], tl.where(swaps_last, corners[3], corners[2]))
    fourth = tl.where(swaps_last, corners[2], corners[3])
    first = corners[0]
    return first, tl.where(is_line, first, second), tl.where(is_line, first, third), tl.where(is_line, first, fourth)


@triton.jit
def untangle(x: Corners, y: Corners) -> tuple[Corners, Corners]:
    """Reorder four corners if their edges cross, and collapse them to a point if they are all in line."""
    turns: tl.tuple = ()
    for i in tl.static_range(4):
        turns += (turn_at_middle((x[(i + 3) % 4], x[i], x[(i + 1) % 4]), (y[(i + 3) % 4], y[i], y[(i + 1) % 4])),)
    crosses = (turns[0] * turns[2] < 0) & (turns[1] * turns[3] < 0)
    swaps_middle, swaps_last = crosses & (turns[0] != turns[1]), crosses & (turns[0] == turns[1])
    is_line = (turns[0] | turns[1] | turns[2] | turns[3]) == 0
    return reorder(x, swaps_middle, swaps_last, is_line), reorder(y, swaps_middle, swaps_last, is_line)
