"""The cosine and sine of a block of angles. The twin of ``_kernels/simd/trigonometry.pxd``."""

import math

import triton
import triton.language as tl

from fastgeom.torch._gpu.simd.vector import Vec, any_lane, splat

LARGEST_ANGLE = tl.constexpr(1e6)
INVERSE_FACTORIALS = tl.constexpr(tuple(1 / math.factorial(n) for n in range(18)))


@triton.jit
def nearest_integer(x: Vec) -> Vec:
    return (x + 1.5 * 2**52) - 1.5 * 2**52


@triton.jit
def every_other_term(fourth_power: Vec, first: tl.constexpr) -> Vec:
    total = tl.full(fourth_power.shape, INVERSE_FACTORIALS[first + 12], tl.float64)
    for n in tl.static_range(first + 8, first - 1, -4):
        total = tl.fma(total, fourth_power, tl.full((), INVERSE_FACTORIALS[n], tl.float64))
    return total


@triton.jit
def alternating_series(square: Vec, first: tl.constexpr) -> Vec:
    fourth_power = square * square
    return tl.fma(-every_other_term(fourth_power, first + 2), square, every_other_term(fourth_power, first))


@triton.jit
def nearest_quarter_turns(angle: Vec) -> Vec:
    return nearest_integer(angle * 0.6366197723675814)


@triton.jit
def less_quarter_turns(angle: Vec, quarter_turns: Vec) -> Vec:
    rest = tl.fma(quarter_turns, splat(-1.5707963267341256), angle)
    rest = tl.fma(quarter_turns, splat(-6.077100506303966e-11), rest)
    return tl.fma(quarter_turns, splat(-2.0222662487959506e-21), rest)


@triton.jit
def direction_of(angle: Vec) -> tuple[Vec, Vec]:
    """Give the cosine and sine, or minus both: a half turn changes no rectangle."""
    quarter_turns = nearest_quarter_turns(angle)
    rest = less_quarter_turns(angle, quarter_turns)
    square = rest * rest
    sine = tl.fma(-(rest * square), alternating_series(square, 3), rest)
    cosine = tl.fma(-square, alternating_series(square, 2), splat(1))
    half_turns = quarter_turns * 0.5
    is_odd = tl.abs(half_turns - nearest_integer(half_turns)) > 0.25
    cos, sin = tl.where(is_odd, -sine, cosine), tl.where(is_odd, cosine, sine)

    is_huge = tl.abs(angle) > LARGEST_ANGLE
    if any_lane(is_huge):
        cos, sin = tl.where(is_huge, tl.cos(angle), cos), tl.where(is_huge, tl.sin(angle), sin)
    return cos, sin
