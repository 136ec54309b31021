"""The overlap of every shape of one set with every shape of another. The twin of ``_kernels/overlap/matrix.pxd``.

The result starts as zeros, and the smaller set, the "others", is prepared into scratch memory. A block has a shape of
the larger set in each lane, and a group of others. Each lane notes which of those meet its bounds, and then the lanes
work through their own notes side by side. So a block whose bounds all miss computes no area, and one in which no shape
meets more than two others computes two rounds of them.
"""

import triton
import triton.language as tl

from fastgeom.torch._gpu.overlap.measure import measure_block
from fastgeom.torch._gpu.shapes.bounds import Bounds, meet
from fastgeom.torch._gpu.shapes.rows import load_row, load_valid_row, store_row
from fastgeom.torch._gpu.shapes.shape import SHAPE_FIELDS, bounds_of, load_shape, prepare, store_shape
from fastgeom.torch._gpu.simd.vector import LANES, Vec, kernel, lanes_of

GROUP = tl.constexpr(32)  # one bit for each
SCRATCH_FIELDS = tl.constexpr(4 + SHAPE_FIELDS.value)  # the bounds, and then the shape


@kernel
def prepare_others(rows: Vec, scratch: Vec, count: tl.int64, layout: tl.constexpr, columns: tl.constexpr) -> None:
    lanes = lanes_of(tl.program_id(0))
    shape = prepare(load_valid_row(rows, tl.minimum(lanes, count - 1), columns)[0], layout)
    place = scratch + lanes * SCRATCH_FIELDS
    store_row(place, 0, bounds_of(shape, layout), lanes < count)
    store_shape(place + 4, shape, lanes < count, layout)


@triton.jit
def list_near(bounds: Bounds, group: Vec, size: Vec) -> tuple[Vec, Vec]:
    """Give each lane a bit for each of the group that it meets, and their number."""
    near, count = tl.full((LANES,), 0, tl.int64), tl.full((LANES,), 0, tl.int32)
    i = 0
    while i < size:
        is_near = meet(bounds, Bounds(*load_row(group + i * SCRATCH_FIELDS, 0, 4)))
        near |= is_near.to(tl.int64) << i
        count += is_near.to(tl.int32)
        i += 1
    return near, count


@triton.jit
def lowest_bit(bits: Vec) -> Vec:
    """Its position, read from a float's exponent; 0 where no bit is set."""
    power_of_two = (bits & -bits).to(tl.float64)
    return tl.maximum((power_of_two.to(tl.int64, bitcast=True) >> 52) - 1023, 0)


@kernel
def measure_matrix(
    tiled: Vec,
    scratch: Vec,
    out: Vec,
    frames: tl.int64,
    tiled_count: tl.int64,
    other_count: tl.int64,
    measure: tl.int32,
    layout: tl.constexpr,
    columns: tl.constexpr,
    tile_is_first: tl.constexpr,
) -> None:
    # The grid has one axis, as CUDA allows only 65,535 blocks on the others. The lanes run on through the frames.
    groups = tl.cdiv(other_count, GROUP)
    lanes, start = lanes_of(tl.program_id(0) // groups), tl.program_id(0) % groups * GROUP
    index = tl.minimum(lanes, frames * tiled_count - 1)
    frame = index // tiled_count
    one = prepare(load_valid_row(tiled, index, columns)[0], layout)
    group = scratch + (frame * other_count + start) * SCRATCH_FIELDS
    near, count = list_near(bounds_of(one, layout), group, tl.minimum(other_count - start, GROUP).to(tl.int32))
    near = tl.where(lanes == index, near, 0)

    if tile_is_first:
        line, step = out + index * other_count + start, 1
    else:
        line, step = out + (frame * (other_count - 1) + start) * tiled_count + index, tiled_count
    rounds = tl.max(count)
    while rounds > 0:
        i = lowest_bit(near)
        other = load_shape(group + i * SCRATCH_FIELDS + 4, layout)
        # The user's first set is always `a`, so the bits are those of an aligned call.
        value = measure_block(one if tile_is_first else other, other if tile_is_first else one, measure, layout)
        tl.store(line + i * step, value, near != 0)
        near &= near - 1
        rounds -= 1
