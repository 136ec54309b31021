"""Upright 3D boxes: a rectangle, and a range of heights. The twin of ``_kernels/shapes/prism.pxd``."""

from typing import NamedTuple

import triton
import triton.language as tl

from fastgeom.torch._gpu.shapes.rectangle import Rectangle, intersect_rectangles, read_rectangle
from fastgeom.torch._gpu.shapes.rows import BOX_FROM_CENTER, Row
from fastgeom.torch._gpu.shapes.snapping import snap
from fastgeom.torch._gpu.simd.two_sum import rounding_error
from fastgeom.torch._gpu.simd.vector import EPSILON, Vec, times_sign


class Prism(NamedTuple):
    footprint: Rectangle
    z: Vec
    height: Vec
    volume: Vec
    below_z: Vec
    above_z: Vec


@triton.jit
def read_prism(row: Row, layout: tl.constexpr) -> Prism:
    footprint, height = read_rectangle(row, layout), tl.maximum(row[5], 0)
    below_z = height * (0.5 if layout == BOX_FROM_CENTER else 0)
    return Prism(footprint, row[2], height, footprint.area * height, below_z, height - below_z)


@triton.jit
def shared_height(a: Prism, b: Prism) -> Vec:
    rise = b.z - a.z
    rise_error = times_sign(rounding_error(b.z, -a.z, rise), rise)
    up, down = tl.where(rise >= 0, a.above_z, b.above_z), tl.where(rise >= 0, b.below_z, a.below_z)
    shared = (tl.maximum(up, down) - tl.abs(rise)) + (tl.minimum(up, down) - rise_error)
    flatter = tl.minimum(a.height, b.height)
    return snap(shared, flatter, flatter * (4 * EPSILON))


@triton.jit
def intersect_prisms(a: Prism, b: Prism) -> Vec:
    return intersect_rectangles(a.footprint, b.footprint) * shared_height(a, b)
