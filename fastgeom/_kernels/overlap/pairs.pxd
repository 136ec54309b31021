# The overlap of listed pairs of shapes, one pair to a lane; and each shape's own content.

from libc.stdint cimport int64_t

from fastgeom._kernels.compiler cimport ceil_div
from fastgeom._kernels.enums cimport Measure
from fastgeom._kernels.overlap.measure cimport measure_batch
from fastgeom._kernels.overlap.results cimport write_lanes, write_run
from fastgeom._kernels.overlap.table cimport Results
from fastgeom._kernels.shapes.batch cimport BATCH
from fastgeom._kernels.shapes.shape cimport Shape, content, prepare
from fastgeom._kernels.shapes.table cimport Shapes, float_size
from fastgeom._kernels.simd.vector cimport LANES, vec


cdef inline void prepare_batch(
    Shape* prepared, Shape** batch, Py_ssize_t vectors, const Shapes* shapes, const int64_t* indices, Py_ssize_t start,
    Py_ssize_t count,
) noexcept nogil:
    """Prepare the next batch, and point to its vectors. With a stride of 0 all rows are one, which is prepared once."""
    cdef Py_ssize_t k
    for k in range(vectors):
        batch[k] = prepared + (k if shapes.stride else 0)
    if shapes.stride or start == 0:
        prepare(prepared, vectors if shapes.stride else 1, shapes, indices, start, count)


cdef inline void measure_pairs(
    Shape* geometry, const Shapes* first, const int64_t* rows, const Shapes* second, const int64_t* columns,
    Py_ssize_t count, Measure measure, Results out,
) noexcept nogil:
    cdef Shape prepared_a[BATCH]
    cdef Shape prepared_b[BATCH]
    cdef Shape* a[BATCH]
    cdef Shape* b[BATCH]
    cdef vec values[BATCH]
    cdef Py_ssize_t start = 0, vectors, size = float_size(out.is_float32)
    while start < count:
        vectors = min(ceil_div(count - start, LANES), <Py_ssize_t>BATCH)
        prepare_batch(&prepared_a[0], &a[0], vectors, first, rows, start, count)
        prepare_batch(&prepared_b[0], &b[0], vectors, second, columns, start, count)
        measure_batch(&a[0], &b[0], vectors, measure, values)
        write_run(out.data + start * size, out.is_float32, values, min(vectors * LANES, count - start))
        start += vectors * LANES


cdef inline void measure_contents(Shape* geometry, Shapes shapes, Results out) noexcept nogil:
    cdef Shape shape
    cdef Py_ssize_t k, size = float_size(out.is_float32)
    for k in range(ceil_div(shapes.count, LANES)):
        prepare(&shape, 1, &shapes, NULL, k * LANES, shapes.count)
        write_lanes(out.data + k * LANES * size, size, out.is_float32, content(&shape), shapes.count - k * LANES)
