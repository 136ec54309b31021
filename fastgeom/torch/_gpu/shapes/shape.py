"""One interface to every geometry. The twin of ``_kernels/shapes/shape.pxd``.

The layout is a constant, so Triton keeps only the matching branch of each function.
"""

from typing import TypeAlias

import triton
import triton.language as tl

from fastgeom.torch._gpu.shapes.axis_box import AxisBox, axis_box_bounds, intersect_axis_boxes, read_axis_box
from fastgeom.torch._gpu.shapes.bounds import Bounds
from fastgeom.torch._gpu.shapes.prism import Prism, intersect_prisms, read_prism
from fastgeom.torch._gpu.shapes.quadrilateral import (
    Quadrilateral,
    intersect_quadrilaterals,
    quadrilateral_bounds,
    read_quadrilateral,
)
from fastgeom.torch._gpu.shapes.rectangle import Rectangle, intersect_rectangles, read_rectangle, rectangle_bounds
from fastgeom.torch._gpu.shapes.rows import (
    BOX_FROM_BOTTOM,
    BOX_FROM_CENTER,
    FOOTPRINT,
    QUADRI,
    ROTATED,
    ROTATED_ANTICLOCKWISE,
    XYXY,
    Row,
    load_row,
    store_row,
)
from fastgeom.torch._gpu.simd.vector import Vec

Shape: TypeAlias = tl.tuple  # a Rectangle, AxisBox, Prism or Quadrilateral, as the layout says

# The numbers that a prepared shape takes in scratch memory, at most.
SHAPE_FIELDS = tl.constexpr(14)


@triton.constexpr_function
def is_prism(layout: int) -> bool:
    return layout in (BOX_FROM_BOTTOM, BOX_FROM_CENTER)


@triton.constexpr_function
def is_rectangle(layout: int) -> bool:
    return layout in (ROTATED, ROTATED_ANTICLOCKWISE, FOOTPRINT)


@triton.jit
def prepare(row: Row, layout: tl.constexpr) -> Shape:
    if layout == QUADRI:
        return read_quadrilateral(row)
    elif is_prism(layout):
        return read_prism(row, layout)
    elif layout == XYXY:
        return read_axis_box(row)
    else:
        tl.static_assert(is_rectangle(layout))  # every kernel starts here, so the functions below need no such check
        return read_rectangle(row, layout)


@triton.jit
def bounds_of(shape: Shape, layout: tl.constexpr) -> Bounds:
    if layout == QUADRI:
        return quadrilateral_bounds(shape)
    elif is_prism(layout):
        return rectangle_bounds(shape.footprint, shape.volume)
    elif layout == XYXY:
        return axis_box_bounds(shape)
    else:
        return rectangle_bounds(shape, shape.area)


@triton.jit
def content(shape: Shape, layout: tl.constexpr) -> Vec:
    return shape.volume if is_prism(layout) else shape.area


@triton.jit
def intersect(a: Shape, b: Shape, layout: tl.constexpr) -> Vec:
    if layout == QUADRI:
        return intersect_quadrilaterals(a, b)
    elif is_prism(layout):
        return intersect_prisms(a, b)
    elif layout == XYXY:
        return intersect_axis_boxes(a, b)
    else:
        return intersect_rectangles(a, b)


@triton.jit
def store_shape(place: Vec, shape: Shape, mask: Vec, layout: tl.constexpr) -> None:
    if layout == QUADRI:
        store_row(place, 0, shape.x + shape.y + shape.slope + shape[3:], mask)
    elif is_prism(layout):
        store_row(place, 0, shape.footprint[:] + shape[1:], mask)
    else:
        store_row(place, 0, shape, mask)


@triton.jit
def load_shape(place: Vec, layout: tl.constexpr) -> Shape:
    if layout == QUADRI:
        fields = load_row(place, 0, 14)
        return Quadrilateral(fields[:4], fields[4:8], fields[8:12], fields[12], fields[13])
    elif is_prism(layout):
        return Prism(Rectangle(*load_row(place, 0, 8)), *load_row(place + 8, 0, 5))
    elif layout == XYXY:
        return AxisBox(*load_row(place, 0, 5))
    else:
        return Rectangle(*load_row(place, 0, 8))
