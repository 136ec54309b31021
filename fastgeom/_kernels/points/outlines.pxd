# Quadrilaterals as containers of points. The side of an edge that a point lies on is decided exactly.

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt

from fastgeom._kernels.compiler cimport lowest_bit
from fastgeom._kernels.points.table cimport Outline, PreparedBox
from fastgeom._kernels.shapes.corner_order cimport exact_turn, turn_at, untangle
from fastgeom._kernels.shapes.table cimport Shapes, number_at
from fastgeom._kernels.simd.vector cimport *


cdef inline void set_outline_envelope(PreparedBox* envelope, const double* x, const double* y) noexcept nogil:
    """A rectangle round the corners, along the longest side."""
    cdef double longest = 1e-150, length, c = 1, s = 0, along, across
    cdef double left = INFINITY, right = -INFINITY, bottom = INFINITY, top = -INFINITY
    cdef int i
    for i in range(4):
        along, across = x[(i + 1) % 4] - x[i], y[(i + 1) % 4] - y[i]
        length = sqrt(along * along + across * across)
        if length > longest:
            longest, c, s = length, along / length, across / length
    for i in range(4):
        along, across = (x[i] - x[0]) * c + (y[i] - y[0]) * s, (y[i] - y[0]) * c - (x[i] - x[0]) * s
        left, right, bottom, top = min(left, along), max(right, along), min(bottom, across), max(top, across)
    along, across = (left + right) / 2, (bottom + top) / 2
    cdef double pad = 1e-12 * longest + 4 * DBL_EPSILON * (fabs(x[0]) + fabs(y[0]))  # the centre is rounded
    envelope.centre[0], envelope.centre[1] = x[0] + (along * c - across * s), y[0] + (along * s + across * c)
    envelope.direction[0], envelope.direction[1] = c, s
    envelope.half_size[0], envelope.half_size[1] = (right - left) / 2 + pad, (top - bottom) / 2 + pad
    envelope.z_range[0], envelope.z_range[1] = 0, 1


cdef inline bint prepare_outline(
    PreparedBox* envelope, Outline* quad, const Shapes* rows, Py_ssize_t row
) noexcept nogil:
    """Tell whether it can hold a point."""
    cdef double x[4]
    cdef double y[4]
    cdef int turns[4]
    cdef int i, corner, first = 0, winding = 0
    for i in range(4):
        x[i], y[i] = number_at(rows, row, 2 * i), number_at(rows, row, 2 * i + 1)
    untangle(x, y)
    set_outline_envelope(envelope, x, y)
    for i in range(4):
        turns[i] = turn_at(x, y, i)
        winding += turns[i]
    cdef bint is_dented = winding != 4 and winding != -4
    for i in range(4):
        if turns[i] * winding < 0:
            first = i
    for i in range(4):
        if turns[i] == 0:  # the other three corners are the whole shape, so this one becomes a copy of the next
            first, winding = (i + 1) % 4, exact_turn(x, y, (i + 1) % 4, (i + 2) % 4, (i + 3) % 4)
            x[i], y[i] = x[first], y[first]
            break
    for i in range(4):
        corner = (first + (i if winding > 0 else 4 - i)) % 4
        quad.corners[i][0], quad.corners[i][1] = x[corner], y[corner]
    quad.is_dented[0] = quad.is_dented[1] = is_dented
    return winding != 0


cdef inline bint is_exactly_left(double x, double y, const Outline* quad, int edge) noexcept nogil:
    cdef double xs[3]
    cdef double ys[3]
    xs[:] = [quad.corners[edge][0], quad.corners[(edge + 1) % 4][0], x]
    ys[:] = [quad.corners[edge][1], quad.corners[(edge + 1) % 4][1], y]
    return exact_turn(xs, ys, 0, 1, 2) > 0


cdef inline unsigned lanes_in_outline(vec x, vec y, const Outline** quads) noexcept nogil:
    """A point is inside if it is left of all edges. Of the two edges at a dent, either will do."""
    cdef vec corner_x[4]
    cdef vec corner_y[4]
    cdef vec plus, minus
    cdef unsigned is_left[4]
    cdef unsigned unsure
    cdef int i, j, lane
    for i in range(4):
        gather_pair(quads, quads[0].corners[i], corner_x[i], corner_y[i])
    for i in range(4):
        j = (i + 1) % 4
        plus, minus = (corner_x[j] - corner_x[i]) * (y - corner_y[i]), (corner_y[j] - corner_y[i]) * (x - corner_x[i])
        is_left[i] = lane_bits(below(minus, plus))
        unsure = lane_bits(below(magnitude(plus - minus), magnitude(plus) * splat(8 * DBL_EPSILON)))
        while unsure:
            lane, unsure = lowest_bit(unsure), unsure & (unsure - 1)
            is_left[i] &= ~(1 << lane)
            is_left[i] |= is_exactly_left(get_lane(x, lane), get_lane(y, lane), quads[lane], i) << lane
    gather_pair(quads, quads[0].is_dented, plus, minus)
    cdef unsigned is_dented = lane_bits(below(splat(0), plus))
    return is_left[1] & is_left[2] & (is_left[0] & is_left[3] | is_dented & (is_left[0] | is_left[3]))
