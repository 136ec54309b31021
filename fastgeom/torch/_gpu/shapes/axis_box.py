"""Boxes whose sides run along the axes. The twin of ``_kernels/shapes/axis_box.pxd``."""

from typing import NamedTuple

import triton
import triton.language as tl

from fastgeom.torch._gpu.shapes.bounds import Bounds
from fastgeom.torch._gpu.shapes.rows import Row
from fastgeom.torch._gpu.simd.vector import INFINITY, Vec


class AxisBox(NamedTuple):
    left: Vec
    bottom: Vec
    right: Vec
    top: Vec
    area: Vec


@triton.jit
def area_between(left: Vec, right: Vec, bottom: Vec, top: Vec) -> Vec:
    return tl.maximum(right - left, 0) * tl.maximum(top - bottom, 0)


@triton.jit
def read_axis_box(row: Row) -> AxisBox:
    return AxisBox(row[0], row[1], row[2], row[3], area_between(row[0], row[2], row[1], row[3]))


@triton.jit
def axis_box_bounds(box: AxisBox) -> Bounds:
    has_area = box.area > 0
    return Bounds(tl.where(has_area, box.left, INFINITY), tl.where(has_area, box.right, -INFINITY), box.bottom, box.top)


@triton.jit
def intersect_axis_boxes(a: AxisBox, b: AxisBox) -> Vec:
    left, right = tl.maximum(a.left, b.left), tl.minimum(a.right, b.right)
    return area_between(left, right, tl.maximum(a.bottom, b.bottom), tl.minimum(a.top, b.top))
