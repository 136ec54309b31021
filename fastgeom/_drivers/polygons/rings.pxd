# Polygons as they are stored: rings of corners.

from libc.stdint cimport int64_t

from fastgeom._kernels.fitting.table cimport Vector2


cdef struct Rings:
    const char* points  # contiguous pairs
    bint is_float32
    const int64_t* starts  # of each ring, and the end of the last
    Py_ssize_t count


cdef inline Vector2 corner_at(const Rings* rings, Py_ssize_t i) noexcept nogil:
    if rings.is_float32:
        return Vector2((<const float*>rings.points)[2 * i], (<const float*>rings.points)[2 * i + 1])
    return (<const Vector2*>rings.points)[i]


cdef inline bint is_ring(const Rings* rings, Py_ssize_t ring) noexcept nogil:
    return rings.starts[ring + 1] - rings.starts[ring] >= 3


cdef inline Py_ssize_t corner_count(const Rings* rings) noexcept nogil:
    return rings.starts[rings.count] - rings.starts[0]
