"""Testing a block of points, one to a lane, against every box. The twin of ``_kernels/points/search.pxd``."""

import triton.language as tl

from fastgeom.torch._gpu.points.boxes import BOX_FIELDS, PreparedBox, is_inside, prepare_upright
from fastgeom.torch._gpu.shapes.rows import load_row, load_valid_row, store_row
from fastgeom.torch._gpu.simd.vector import LANES, Vec, kernel, lanes_of


@kernel
def prepare_boxes(rows: Vec, scratch: Vec, count: tl.int64) -> None:
    lanes = lanes_of(tl.program_id(0))
    store_row(scratch, lanes, prepare_upright(load_valid_row(rows, tl.minimum(lanes, count - 1), 7)[0]), lanes < count)


@kernel
def search_points(
    points: Vec,
    scratch: Vec,
    out: Vec,
    frames: tl.int64,
    point_count: tl.int64,
    point_columns: tl.int64,
    box_count: tl.int64,
    first_only: tl.constexpr,
) -> None:
    """Write each point's first box; or else a 1 for each hit, into a mask that starts as zeros."""
    lanes = lanes_of(tl.program_id(0))
    index = tl.minimum(lanes, frames * point_count - 1)
    x, y, z = load_row(points + index * point_columns, 0, 3)
    boxes = scratch + index // point_count * box_count * BOX_FIELDS
    first, box = tl.full((LANES,), -1, tl.int32), box_count
    while box > 0:  # backwards, so that the first box is the last to be noted
        box -= 1
        is_hit = is_inside(x, y, z, PreparedBox(*load_row(boxes, box, BOX_FIELDS)))
        if first_only:
            first = tl.where(is_hit, box.to(tl.int32), first)
        else:
            tl.store(out + index * box_count + box, 1, is_hit & (lanes == index))
    if first_only:
        tl.store(out + index, first, lanes == index)
