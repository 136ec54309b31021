# The overlap of listed pairs of shapes, one pair to a lane.

from libc.stdint cimport int64_t

from fastgeom._kernels.compiler cimport ceil_div
from fastgeom._kernels.enums cimport Measure
from fastgeom._kernels.overlap.measure cimport measure_batch
from fastgeom._kernels.overlap.results cimport write_run
from fastgeom._kernels.overlap.table cimport Results
from fastgeom._kernels.shapes.batch cimport BATCH
from fastgeom._kernels.shapes.rows cimport rows_at
from fastgeom._kernels.shapes.shape cimport Shape, prepare
from fastgeom._kernels.shapes.table cimport Shapes, float_size
from fastgeom._kernels.simd.vector cimport LANES, vec


cdef inline void measure_pairs(
    Shape* geometry, const Shapes* first, const int64_t* rows, const Shapes* second, const int64_t* columns,
    Py_ssize_t count, Measure measure, Results out,
) noexcept nogil:
    cdef Shape prepared_a[BATCH]
    cdef Shape prepared_b[BATCH]
    cdef Shape* a[BATCH]
    cdef Shape* b[BATCH]
    cdef vec values[BATCH]
    cdef Py_ssize_t start = 0, k, vectors, size = float_size(out.is_float32)
    while start < count:
        vectors = min(ceil_div(count - start, LANES), <Py_ssize_t>BATCH)
        for k in range(vectors):
            # With a stride of 0 all rows are the same, and are prepared once.
            a[k] = prepared_a + (k if first.stride else 0)
            b[k] = prepared_b + (k if second.stride else 0)
            if first.stride or start + k == 0:
                prepare(a[k], rows_at(first, rows, start + k * LANES, count))
            if second.stride or start + k == 0:
                prepare(b[k], rows_at(second, columns, start + k * LANES, count))
        measure_batch(&a[0], &b[0], vectors, measure, values)
        write_run(out.data + start * size, out.is_float32, values, min(vectors * LANES, count - start))
        start += vectors * LANES
