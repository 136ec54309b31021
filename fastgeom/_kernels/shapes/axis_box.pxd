# Boxes whose sides run along the axes, given by their ends. Nothing is rounded before two ends are subtracted, so
# touching boxes share exactly nothing, and equal ones exactly their area.

from libc.math cimport INFINITY

from fastgeom._kernels.shapes.bounds cimport Bounds
from fastgeom._kernels.shapes.rows cimport Rows, column
from fastgeom._kernels.simd.vector cimport *


cdef struct AxisBox:
    Bounds ends  # an empty box's are inside out
    vec area


cdef inline vec area_between(vec left, vec right, vec bottom, vec top) noexcept nogil:
    return maximum(right - left, splat(0)) * maximum(top - bottom, splat(0))


cdef inline void read_axis_box(AxisBox* box, Rows* rows) noexcept nogil:
    cdef vec left = column(rows, 0), right = column(rows, 2)
    box.ends.bottom, box.ends.top = column(rows, 1), column(rows, 3)
    box.area = area_between(left, right, box.ends.bottom, box.ends.top)
    cdef mask has_area = below(splat(0), box.area)
    box.ends.left, box.ends.right = choose(has_area, left, splat(INFINITY)), choose(has_area, right, splat(-INFINITY))


cdef inline vec shared_area(const AxisBox* a, const AxisBox* b) noexcept nogil:
    return area_between(
        maximum(a.ends.left, b.ends.left), minimum(a.ends.right, b.ends.right),
        maximum(a.ends.bottom, b.ends.bottom), minimum(a.ends.top, b.ends.top),
    )


cdef inline vec envelope_area(const AxisBox* a, const AxisBox* b) noexcept nogil:
    """Of the axis box round both, for GIoU."""
    return area_between(
        minimum(a.ends.left, b.ends.left), maximum(a.ends.right, b.ends.right),
        minimum(a.ends.bottom, b.ends.bottom), maximum(a.ends.top, b.ends.top),
    )


cdef inline void intersect_axis_boxes(AxisBox** a, AxisBox** b, Py_ssize_t count, vec* areas) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        areas[i] = shared_area(a[i], b[i])
