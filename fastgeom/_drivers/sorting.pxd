from libc.stdint cimport int64_t, uint64_t

from fastgeom._drivers.team cimport Worker


cdef struct Keyed:
    uint64_t key
    int64_t payload


# It gives up if the worker is interrupted.
cdef void sort_by_key(Keyed* items, Keyed* spare, Py_ssize_t count, Worker* worker) noexcept nogil


cdef inline int bit_length(uint64_t value) noexcept nogil:
    cdef int length = 0
    while value:
        value >>= 1
        length += 1
    return length
