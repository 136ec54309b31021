"""A block of float64 lanes. The twin of ``_kernels/simd/vector.pxd``."""

import inspect
from collections.abc import Callable
from typing import Any, TypeAlias

import triton
import triton.language as tl

Vec: TypeAlias = tl.tensor

LANES = tl.constexpr(128)
EPSILON = tl.constexpr(2.0**-52)
INFINITY = tl.constexpr(float("inf"))


def kernel(function: Callable[..., None]) -> Any:
    """Mark an entry point. Triton would otherwise compile it anew for counts of 1, and for multiples of 16."""
    parameters = inspect.signature(function).parameters.values()
    return triton.jit(
        function, do_not_specialize=[one.name for one in parameters if one.annotation is not tl.constexpr]
    )


@triton.jit
def splat(value: tl.constexpr) -> Vec:
    """Triton rounds a bare constant to float32 when it is assigned, or passed to a function."""
    return tl.full((), value, tl.float64)


@triton.jit
def lanes_of(block: Vec) -> Vec:
    """The 64-bit positions of a block's lanes."""
    return block.to(tl.int64) * LANES + tl.arange(0, LANES)


@triton.jit
def any_lane(mask: Vec) -> Vec:
    return tl.max(mask.to(tl.int32)) > 0


@triton.jit
def clamp(a: Vec, low: Vec, high: Vec) -> Vec:
    return tl.minimum(tl.maximum(a, low), high)


@triton.jit
def times_sign(a: Vec, b: Vec) -> Vec:
    """Negate `a` where b's sign bit is set."""
    sign_bit = b.to(tl.uint64, bitcast=True) >> 63 << 63
    return (a.to(tl.uint64, bitcast=True) ^ sign_bit).to(tl.float64, bitcast=True)
