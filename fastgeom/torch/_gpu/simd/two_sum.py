"""The exact errors of floating-point operations. The twin of ``_kernels/simd/two_sum.pxd``."""

import triton
import triton.language as tl

from fastgeom.torch._gpu.simd.vector import Vec

SPLITTER = tl.constexpr(2.0**27 + 1)


@triton.jit
def rounding_error(a: Vec, b: Vec, total: Vec) -> Vec:
    """Give a + b - total exactly, where total is the rounded sum (Knuth's two-sum)."""
    b_share = total - a
    return (a - (total - b_share)) + (b - b_share)


@triton.jit
def product_error(a: Vec, b: Vec, product: Vec) -> Vec:
    """Give a * b - product exactly, by Dekker's split: the interpreter's `tl.fma` rounds twice."""
    a_high, b_high = a * SPLITTER - (a * SPLITTER - a), b * SPLITTER - (b * SPLITTER - b)
    a_low, b_low = a - a_high, b - b_high
    return ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low
