"""From an intersection to IoU, IoF or IoS. The twin of ``_kernels/overlap/measure.pxd``.

The measure is an argument, not a constant, so that one compiled kernel serves every mode.
"""

import sys

import triton
import triton.language as tl

from fastgeom._kernels.enums import Measure
from fastgeom.torch._gpu.shapes.shape import Shape, content, intersect
from fastgeom.torch._gpu.simd.vector import Vec, splat

IOU = tl.constexpr(int(Measure.IOU))
IOF = tl.constexpr(int(Measure.IOF))
IOS = tl.constexpr(int(Measure.IOS))
LEAST_NORMAL = tl.constexpr(sys.float_info.min)


@triton.jit
def whole_of(shared: Vec, content_a: Vec, content_b: Vec, measure: Vec) -> Vec:
    """What the measure divides by: never 0, and 1 for the intersection itself."""
    if measure == IOU:
        whole = (content_a + content_b) - shared
    else:
        whole = tl.where(measure == IOF, content_a, tl.where(measure == IOS, tl.minimum(content_a, content_b), 1))
    return tl.maximum(whole, splat(LEAST_NORMAL))


@triton.jit
def measure_block(a: Shape, b: Shape, measure: Vec, layout: tl.constexpr) -> Vec:
    shared = intersect(a, b, layout)
    return shared / whole_of(shared, content(a, layout), content(b, layout), measure)
