# Where a polygon's outline crosses a line, for the gradient.

from libc.math cimport fabs

from fastgeom._kernels.compiler cimport lowest_bit
from fastgeom._kernels.polygons.table cimport BUNDLE, Crossings, Edges, Line, Prepared, Spans, branch_at
from fastgeom._kernels.simd.vector cimport *


cdef inline vec across_line(const Line* line, const double* x, const double* y) noexcept nogil:
    """To the left, times the edge's length. It is not fused, so the edge's own end gives exactly 0."""
    return splat(line.dx) * (load(y) - splat(line.y)) - splat(line.dy) * (load(x) - splat(line.x))


cdef inline double crossing_of(const Line* line, const Edges* edges, int i, double first, double last) noexcept nogil:
    cdef double along[2]
    cdef int end
    for end in range(2):
        along[end] = (edges.x[end][i] - line.x) * line.dx + (edges.y[end][i] - line.y) * line.dy
    cdef double place = along[0] + first / (first - last) * (along[1] - along[0]) if last else along[1]
    return place / (line.dx * line.dx + line.dy * line.dy)


cdef inline void cross_bundle(const Edges* edges, const Line* line, Crossings* sides) noexcept nogil:
    cdef double across[2][BUNDLE]
    cdef unsigned crosses[2]
    cdef vec value
    cdef double place
    cdef int k, end, side
    crosses[0] = crosses[1] = 0
    for k in range(BUNDLE // LANES):
        for end in range(2):
            value = across_line(line, &edges.x[end][k * LANES], &edges.y[end][k * LANES])
            value = keep_where(below(splat(line.tolerance), magnitude(value)), value)
            store(&across[end][k * LANES], value)
            crosses[0] ^= lane_bits(below(splat(0), value)) << k * LANES
            crosses[1] ^= lane_bits(below(value, splat(0))) << k * LANES
    for side in range(2):
        while crosses[side]:
            k, crosses[side] = lowest_bit(crosses[side]), crosses[side] & crosses[side] - 1
            place = crossing_of(line, edges, k, across[0][k], across[1][k])
            sides[side].places[sides[side].count] = place
            sides[side].count += (0 < place) & (place < 1)
            sides[side].starts_inside ^= place <= 0


cdef inline void cross_branch(
    const Prepared* polygon, int level, Py_ssize_t number, const Line* line, Crossings* sides
) noexcept nogil:
    cdef Spans* branch = <Spans*>branch_at(polygon, level, number)
    cdef const double* left_x = &branch.low[0][0] if line.dy > 0 else &branch.high[0][0]
    cdef const double* left_y = &branch.high[1][0] if line.dx > 0 else &branch.low[1][0]
    cdef const double* right_x = &branch.high[0][0] if line.dy > 0 else &branch.low[0][0]
    cdef const double* right_y = &branch.low[1][0] if line.dx > 0 else &branch.high[1][0]
    cdef unsigned met = 0
    cdef Py_ssize_t child
    cdef int k
    for k in range(BUNDLE // LANES):
        met |= lane_bits(
            at_most(splat(-line.tolerance), across_line(line, left_x + k * LANES, left_y + k * LANES))
            & at_most(across_line(line, right_x + k * LANES, right_y + k * LANES), splat(line.tolerance))
        ) << k * LANES
    while met:
        child, met = number * BUNDLE + lowest_bit(met), met & met - 1
        if level:
            cross_branch(polygon, level - 1, child, line, sides)
        else:
            cross_bundle(<const Edges*>(polygon + 1) + child, line, sides)


cdef inline void cross_polygon(const Prepared* polygon, Line line, Crossings* sides) noexcept nogil:
    cdef int side
    for side in range(2):
        sides[side].count, sides[side].starts_inside = 0, False
    line.tolerance *= fabs(line.dx) + fabs(line.dy)
    cross_branch(polygon, polygon.top, 0, &line, sides)
