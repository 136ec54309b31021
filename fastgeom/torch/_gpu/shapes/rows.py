"""Loading the user's rows, one to a lane. The twin of ``_kernels/shapes/rows.pxd``."""

from typing import TypeAlias

import triton
import triton.language as tl

from fastgeom._kernels.enums import Layout
from fastgeom.torch._gpu.simd.vector import Vec

Row: TypeAlias = tl.tuple  # one Vec for each column

ROTATED = tl.constexpr(int(Layout.ROTATED))
FOOTPRINT = tl.constexpr(int(Layout.FOOTPRINT))
XYXY = tl.constexpr(int(Layout.XYXY))
ROTATED_ANTICLOCKWISE = tl.constexpr(int(Layout.ROTATED_ANTICLOCKWISE))
QUADRI = tl.constexpr(int(Layout.QUADRI))
BOX_FROM_BOTTOM = tl.constexpr(int(Layout.BOX_FROM_BOTTOM))
BOX_FROM_CENTER = tl.constexpr(int(Layout.BOX_FROM_CENTER))


@triton.jit
def load_row(rows: Vec, index: Vec, columns: tl.constexpr) -> Row:
    row: tl.tuple = ()
    for column in tl.static_range(columns):
        row += (tl.load(rows + index * columns + column).to(tl.float64),)
    return row


@triton.jit
def store_row(rows: Vec, index: Vec, row: Row, mask: Vec) -> None:
    for column in tl.static_range(len(row)):
        tl.store(rows + index * len(row) + column, row[column], mask)


@triton.jit
def load_valid_row(rows: Vec, index: Vec, columns: tl.constexpr) -> tuple[Row, Vec]:
    """Give zeros, an empty shape, for a row with a NaN or a magnitude above 1e100; and the mask of the other rows."""
    given = load_row(rows, index, columns)
    is_valid = tl.abs(given[0]) <= 1e100
    for column in tl.static_range(1, columns):
        is_valid &= tl.abs(given[column]) <= 1e100
    row: tl.tuple = ()
    for column in tl.static_range(columns):
        row += (tl.where(is_valid, given[column], 0),)
    return row, is_valid
