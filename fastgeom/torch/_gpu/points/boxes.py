"""Upright boxes as containers of points. The twin of ``_kernels/points/boxes.pxd``."""

from typing import NamedTuple

import triton
import triton.language as tl

from fastgeom.torch._gpu.shapes.rows import Row
from fastgeom.torch._gpu.simd.vector import Vec


class PreparedBox(NamedTuple):
    x: Vec
    y: Vec
    cos: Vec
    sin: Vec
    half_dx: Vec
    half_dy: Vec
    bottom: Vec
    top: Vec


BOX_FIELDS = tl.constexpr(len(PreparedBox._fields))


@triton.jit
def prepare_upright(row: Row) -> PreparedBox:
    x, y, z, dx, dy, dz, yaw = row
    half_dx = tl.where(dz >= 0, dx * 0.5, 0)  # z + dz may round to z
    return PreparedBox(x, y, tl.cos(yaw), tl.sin(yaw), half_dx, dy * 0.5, z, z + dz)


@triton.jit
def is_inside(x: Vec, y: Vec, z: Vec, box: PreparedBox) -> Vec:
    x, y = x - box.x, y - box.y
    along, across = x * box.cos + y * box.sin, y * box.cos - x * box.sin
    return (tl.abs(along) < box.half_dx) & (tl.abs(across) < box.half_dy) & (box.bottom <= z) & (z <= box.top)
