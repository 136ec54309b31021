"""The overlap of aligned pairs, one to a lane. The twin of ``_kernels/overlap/pairs.pxd``."""

import triton.language as tl

from fastgeom.torch._gpu.overlap.measure import measure_block
from fastgeom.torch._gpu.shapes.bounds import meet
from fastgeom.torch._gpu.shapes.rows import load_valid_row
from fastgeom.torch._gpu.shapes.shape import bounds_of, prepare
from fastgeom.torch._gpu.simd.vector import LANES, Vec, any_lane, kernel, lanes_of


@kernel
def measure_pairs(
    first: Vec, second: Vec, out: Vec, count: tl.int64, measure: tl.int32, layout: tl.constexpr, columns: tl.constexpr
) -> None:
    lanes = lanes_of(tl.program_id(0))
    index = tl.minimum(lanes, count - 1)  # lanes past the end repeat the last pair
    a = prepare(load_valid_row(first, index, columns)[0], layout)
    b = prepare(load_valid_row(second, index, columns)[0], layout)
    is_near = meet(bounds_of(a, layout), bounds_of(b, layout))
    value = tl.full((LANES,), 0, tl.float64)
    if any_lane(is_near):
        value = tl.where(is_near, measure_block(a, b, measure, layout), 0)
    tl.store(out + lanes, value, lanes < count)
