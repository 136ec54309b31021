"""Axis-aligned bounding boxes. The twin of ``_kernels/shapes/bounds.pxd``."""

from typing import NamedTuple

import triton
import triton.language as tl

from fastgeom.torch._gpu.simd.vector import INFINITY, Vec


class Bounds(NamedTuple):
    """An empty shape's are inside out, so they meet nothing."""

    left: Vec
    right: Vec
    bottom: Vec
    top: Vec


@triton.jit
def meet(a: Bounds, b: Bounds) -> Vec:
    return (a.left <= b.right) & (b.left <= a.right) & (a.bottom <= b.top) & (b.bottom <= a.top)


@triton.jit
def padded_bounds(
    x: Vec, y: Vec, cos: Vec, sin: Vec, half_width: Vec, half_height: Vec, diameter: Vec, is_filled: Vec
) -> Bounds:
    pad = tl.where(is_filled, diameter * 1e-12, -INFINITY)
    c, s = tl.abs(cos), tl.abs(sin)
    reach_x = tl.fma(c, half_width, tl.fma(s, half_height, pad))
    reach_y = tl.fma(s, half_width, tl.fma(c, half_height, pad))
    return Bounds(x - reach_x, x + reach_x, y - reach_y, y + reach_y)
