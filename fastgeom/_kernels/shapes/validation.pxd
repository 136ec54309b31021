# Finding numbers that no shape may hold.

from libc.float cimport FLT_MAX
from libc.math cimport fabs
from libc.stdint cimport int32_t

from fastgeom._kernels.shapes.table cimport real


cdef inline Py_ssize_t first_beyond(const real* values, Py_ssize_t count, real limit) noexcept nogil:
    cdef Py_ssize_t block, i
    cdef int32_t any_beyond
    for block in range(0, count, 4096):
        # As it has no early exit, the compiler vectorises this loop.
        any_beyond = 0
        for i in range(block, min(block + 4096, count)):
            any_beyond |= not (<real>fabs(values[i]) <= limit)
        if any_beyond:
            for i in range(block, count):
                if not fabs(values[i]) <= limit:
                    return i
    return -1


cdef inline Py_ssize_t first_invalid(const char* values, Py_ssize_t count, bint is_float32) noexcept nogil:
    if is_float32:
        return first_beyond(<const float*>values, count, <float>FLT_MAX)
    return first_beyond(<const double*>values, count, 1e100)
