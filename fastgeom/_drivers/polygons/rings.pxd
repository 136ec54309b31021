# Polygons as they are stored: rings of corners.

from libc.stdint cimport int64_t, uint8_t

from fastgeom._kernels.fitting.table cimport Vector2


cdef struct Rings:
    const char* points  # contiguous pairs
    bint is_float32
    const int64_t* starts  # of each ring, and the end of the last
    const uint8_t* starts_part  # whether each ring starts another part of its polygon; NULL if none does
    Py_ssize_t count


cdef inline Vector2 corner_at(const Rings* rings, Py_ssize_t i) noexcept nogil:
    if rings.is_float32:
        return Vector2((<const float*>rings.points)[2 * i], (<const float*>rings.points)[2 * i + 1])
    return (<const Vector2*>rings.points)[i]


cdef inline bint is_ring(const Rings* rings, Py_ssize_t ring) noexcept nogil:
    return rings.starts[ring + 1] - rings.starts[ring] >= 3


cdef inline Py_ssize_t corner_count(const Rings* rings) noexcept nogil:
    return rings.starts[rings.count] - rings.starts[0]


cdef inline bint starts_part(const Rings* rings, Py_ssize_t ring) noexcept nogil:
    return rings.starts_part and rings.starts_part[ring]


cdef inline Py_ssize_t part_count(const Rings* rings) noexcept nogil:
    cdef Py_ssize_t ring, count = 1
    for ring in range(rings.count if rings.starts_part else 0):
        count += starts_part(rings, ring)
    return count
