# Loading the user's rows into vectors, one row to a lane.

from libc.stdint cimport int64_t

from fastgeom._kernels.shapes.table cimport RowFormat, Shapes, float_size
from fastgeom._kernels.simd.vector cimport *


cdef struct Rows:
    const char* address[LANES]
    bint is_float32
    RowFormat format


cdef inline Rows rows_at(
    const Shapes* shapes, const int64_t* indices, Py_ssize_t start, Py_ssize_t count
) noexcept nogil:
    """Select the rows indices[start:start + LANES], or those rows themselves if `indices` is NULL.

    Lanes at or past `count` repeat the last row.
    """
    cdef Rows rows
    cdef Py_ssize_t lane, position
    for lane in range(LANES):
        position = min(start + lane, count - 1)
        rows.address[lane] = shapes.data + (indices[position] if indices else position) * shapes.stride
    rows.is_float32 = shapes.is_float32
    rows.format = shapes.format
    return rows


cdef inline vec gather_numbers(const char** rows, Py_ssize_t offset, bint is_float32) noexcept nogil:
    if is_float32:
        return gather[float](rows, offset)
    return gather[double](rows, offset)


cdef inline vec column(Rows* rows, int index) noexcept nogil:
    return gather_numbers(rows.address, index * float_size(rows.is_float32), rows.is_float32)
