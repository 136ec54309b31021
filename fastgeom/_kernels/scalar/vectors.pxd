# Vectors in the plane.

from fastgeom._kernels.fitting.table cimport Vector2


cdef inline Vector2 difference(Vector2 a, Vector2 b) noexcept nogil:
    return Vector2(a.x - b.x, a.y - b.y)


cdef inline double dot(Vector2 a, Vector2 b) noexcept nogil:
    return a.x * b.x + a.y * b.y


cdef inline double cross(Vector2 a, Vector2 b) noexcept nogil:
    return a.x * b.y - a.y * b.x
