"""Removing rounding noise from a shared area. The twin of ``_kernels/shapes/snapping.pxd``."""

import triton
import triton.language as tl

from fastgeom.torch._gpu.simd.vector import EPSILON, Vec


@triton.jit
def snap(shared: Vec, most: Vec, tolerance: Vec) -> Vec:
    margin = tl.minimum(tolerance, most * 0.5)
    return tl.where(margin < shared, tl.where(shared < most - margin, shared, most), 0)


@triton.jit
def snap_area(shared: Vec, area_a: Vec, area_b: Vec, diameter_a: Vec, diameter_b: Vec) -> Vec:
    return snap(shared, tl.minimum(area_a, area_b), diameter_a * diameter_b * (16 * EPSILON))
