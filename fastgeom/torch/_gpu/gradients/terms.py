"""What each geometry works out about a pair. The twin of ``_kernels/gradients/terms.pxd``."""

from typing import NamedTuple

import triton
import triton.language as tl

from fastgeom.torch._gpu.shapes.rows import Row
from fastgeom.torch._gpu.simd.vector import Vec, splat


class Terms(NamedTuple):
    """The shared content; its derivatives by each column of the two rows; and those of each shape's own content."""

    shared: Vec
    shared_by_a: Row
    shared_by_b: Row
    content_by_a: Row
    content_by_b: Row


@triton.jit
def step(gap: Vec, tolerance: Vec) -> Vec:
    """1 above zero, 0 below it, and a half within the tolerance."""
    return tl.where(tolerance < tl.abs(gap), (gap > 0).to(tl.float64), splat(0.5))
