# The minimum-area rectangle of a few points, one set to a lane. One of its sides passes through two of the points,
# so every pair is tried. That needs no hull, and so no decision that rounding could spoil.

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from fastgeom._kernels.compiler cimport ceil_div
from fastgeom._kernels.fitting.table cimport SMALL_SET, Vector2
from fastgeom._kernels.shapes.point cimport Point, choose_point, point
from fastgeom._kernels.shapes.rows cimport Rows, column, rows_at
from fastgeom._kernels.shapes.table cimport Shapes
from fastgeom._kernels.simd.vector cimport *


cdef inline vec area_along(Point side, const Point* points, Py_ssize_t count) noexcept nogil:
    """The first point is the origin. A side of no length gives NaN."""
    cdef vec along, across, left = splat(0), right = splat(0), bottom = splat(0), top = splat(0)
    cdef Py_ssize_t i
    for i in range(1, count):
        along = mul_add(points[i].x, side.x, points[i].y * side.y)
        across = neg_mul_add(points[i].x, side.y, points[i].y * side.x)
        left, right = minimum(left, along), maximum(right, along)
        bottom, top = minimum(bottom, across), maximum(top, across)
    return (right - left) / mul_add(side.x, side.x, side.y * side.y) * (top - bottom)


cdef inline Point best_side(const Point* points, Py_ssize_t count) noexcept nogil:
    cdef Point side, best = point(splat(1), splat(0))
    cdef vec area, min_area = splat(INFINITY)
    cdef Py_ssize_t i, j
    for i in range(count):
        for j in range(i + 1, count):
            side = point(points[j].x - points[i].x, points[j].y - points[i].y)
            area = area_along(side, points, count)
            best, min_area = choose_point(below(area, min_area), side, best), minimum(area, min_area)
    return best


cdef inline void side_directions(
    Shapes given, const int64_t* starts, const int64_t* sizes, Py_ssize_t count, Vector2* out
) noexcept nogil:
    cdef Point points[SMALL_SET]
    cdef Point origin, best
    cdef int64_t indices[LANES]
    cdef Py_ssize_t k, first, lanes, lane, i, longest
    cdef Rows rows
    for k in range(ceil_div(count, LANES)):
        first, longest = k * LANES, 0
        lanes = min(count - first, <Py_ssize_t>LANES)
        for lane in range(lanes):
            longest = max(longest, sizes[first + lane])
        for i in range(longest):
            for lane in range(lanes):  # a shorter set repeats its last point
                indices[lane] = starts[first + lane] + min(i, sizes[first + lane] - 1)
            rows = rows_at(&given, indices, 0, lanes)
            if i == 0:
                origin = point(column(&rows, 0), column(&rows, 1))
            points[i] = point(column(&rows, 0) - origin.x, column(&rows, 1) - origin.y)
        best = best_side(points, longest)
        for lane in range(lanes):
            out[first + lane] = Vector2(get_lane(best.x, lane), get_lane(best.y, lane))
