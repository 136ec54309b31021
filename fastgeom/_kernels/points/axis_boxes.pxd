# Boxes along the axes as containers of points. A point is compared with the very ends, so the test is exact.

from fastgeom._kernels.points.table cimport Ends, Extent, PreparedBox
from fastgeom._kernels.shapes.table cimport Shapes, number_at
from fastgeom._kernels.simd.vector cimport *


cdef inline void prepare_ends(
    PreparedBox* envelope, Ends* ends, Extent* extent, const Shapes* rows, Py_ssize_t row, const double* margin
) noexcept nogil:
    cdef double low, high
    cdef bint holds_points = True
    cdef int axis
    for axis in range(2):
        low, high = number_at(rows, row, axis), number_at(rows, row, 2 + axis)
        holds_points &= low < high
        low, high = low - margin[axis], high + margin[axis]
        ends.ranges[axis][0], ends.ranges[axis][1], extent.low[axis], extent.high[axis] = low, high, low, high
        envelope.centre[axis], envelope.half_size[axis] = (low + high) / 2, (high - low) / 2
    envelope.direction[0], envelope.direction[1] = 1, 0
    extent.low[2], extent.high[2] = 0, 1 if holds_points else -1


cdef inline mask is_between_ends(vec x, vec y, const Ends** boxes) noexcept nogil:
    cdef vec left, right, bottom, top
    gather_pair(boxes, boxes[0].ranges[0], left, right)
    gather_pair(boxes, boxes[0].ranges[1], bottom, top)
    return below(left, x) & below(x, right) & below(bottom, y) & below(y, top)
