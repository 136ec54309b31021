# The loops over pairs of polygons.

from libc.stdint cimport int64_t
from libc.string cimport memset

from fastgeom._kernels.compiler cimport ceil_div, lowest_bit
from fastgeom._kernels.enums cimport Measure
from fastgeom._kernels.overlap.measure cimport overlap_ratio
from fastgeom._kernels.overlap.table cimport Results, results_from
from fastgeom._kernels.polygons.area cimport Effort, shared_area
from fastgeom._kernels.polygons.table cimport Header, header_at
from fastgeom._kernels.shapes.axis_box cimport AxisBox
from fastgeom._kernels.shapes.bounds cimport Bounds, meet
from fastgeom._kernels.shapes.shape cimport prepare
from fastgeom._kernels.shapes.table cimport Shapes, float_size, set_number
from fastgeom._kernels.simd.vector cimport *


cdef enum:
    TILE_VECTORS = 64  # of columns, whose bounds stay in the first-level cache


cdef inline double measure_two(const Header* a, const Header* b, Measure measure, Effort* effort) noexcept nogil:
    cdef double shared = shared_area(a, b, effort)
    if measure == Measure.INTERSECTION:
        return shared
    return get_lane(overlap_ratio(splat(shared), splat(a.area), splat(b.area), measure), 0)


cdef inline void measure_polygon_pairs(
    const Shapes* a, const int64_t* rows, const Shapes* b, const int64_t* columns, Py_ssize_t count, Measure measure,
    Results out,
) noexcept nogil:
    cdef Effort effort = Effort(0, False)
    cdef Py_ssize_t i
    cdef double value
    for i in range(count):
        value = measure_two(
            header_at(a, rows[i] if rows else i), header_at(b, columns[i] if columns else i), measure, &effort
        )
        set_number(out.data, i, out.is_float32, value)


cdef inline void measure_polygon_matrix(Shapes a, Shapes b, Measure measure, Results out) noexcept nogil:
    cdef AxisBox tile[TILE_VECTORS]
    cdef Bounds one
    cdef Effort effort = Effort(0, False)
    cdef Py_ssize_t start = 0, count, row, k, column
    cdef const Header* first
    cdef char* line
    cdef unsigned met
    while start < b.count:
        count = min(b.count - start, <Py_ssize_t>TILE_VECTORS * LANES)
        prepare(&tile[0], ceil_div(count, LANES), &b, NULL, start, b.count)
        for row in range(a.count):
            first, line = header_at(&a, row), results_from(out, row, start).data
            one.left, one.right = splat(first.left), splat(first.right)
            one.bottom, one.top = splat(first.bottom), splat(first.top)
            if not out.is_zeroed:
                memset(line, 0, count * float_size(out.is_float32))
            for k in range(ceil_div(count, LANES)):
                met = lane_bits(meet(&one, &tile[k].ends))
                while met:
                    column, met = k * LANES + lowest_bit(met), met & met - 1
                    if column == count:
                        break
                    set_number(
                        line, column, out.is_float32,
                        measure_two(first, header_at(&b, start + column), measure, &effort),
                    )
        start += count


cdef inline void measure_polygon_areas(Shapes polygons, Results out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(polygons.count):
        set_number(out.data, i, out.is_float32, header_at(&polygons, i).area)
