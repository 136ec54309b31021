# Reading the user's rows into vectors, one row to a lane.

from libc.float cimport DBL_EPSILON, DBL_MIN, FLT_MAX
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t

ctypedef fused real:
    float
    double

cdef struct Rows:
    const char* address[LANES]
    bint is_float32
    Layout layout

# An upright envelope. An empty shape's is inside out, and meets nothing.
cdef struct Bounds:
    vec left, right, bottom, top


cdef inline Rows rows_at(
    const Shapes* shapes, const int64_t* indices, Py_ssize_t start, Py_ssize_t count
) noexcept nogil:
    """Rows start, start + 1... of `count`, or those that `indices` names there. Spare lanes repeat the last."""
    cdef Rows rows
    cdef Py_ssize_t lane, position
    for lane in range(LANES):
        position = min(start + lane, count - 1)
        rows.address[lane] = shapes.data + (indices[position] if indices else position) * shapes.stride
    rows.is_float32 = shapes.is_float32
    rows.layout = shapes.layout
    return rows


cdef inline vec gather_numbers(const char** rows, Py_ssize_t offset, bint is_float32) noexcept nogil:
    if is_float32:
        return gather[float](rows, offset)
    return gather[double](rows, offset)


cdef inline vec column(Rows* rows, int index) noexcept nogil:
    return gather_numbers(rows.address, index * float_size(rows.is_float32), rows.is_float32)


cdef inline vec meet(const Bounds* a, const Bounds* b) noexcept nogil:
    return (
        at_most(a.left, b.right) & at_most(b.left, a.right)
        & at_most(a.bottom, b.top) & at_most(b.bottom, a.top)
    )


cdef inline Py_ssize_t first_beyond(const real* values, Py_ssize_t count, real limit) noexcept nogil:
    cdef Py_ssize_t block, i
    cdef int32_t any_beyond
    for block in range(0, count, 4096):
        # With no exit, the compiler vectorises this loop.
        any_beyond = 0
        for i in range(block, min(block + 4096, count)):
            any_beyond |= not (<real>fabs(values[i]) <= limit)
        if any_beyond:
            for i in range(block, count):
                if not fabs(values[i]) <= limit:
                    return i
    return -1


cdef Py_ssize_t first_invalid(const char* values, Py_ssize_t count, bint is_float32) noexcept nogil:
    if is_float32:
        return first_beyond[float](<const float*>values, count, FLT_MAX)
    return first_beyond[double](<const double*>values, count, 1e100)
