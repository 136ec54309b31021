# A point or a direction in the plane.

from fastgeom._kernels.simd.vector cimport *


cdef struct Point:
    vec x, y


cdef inline Point point(vec x, vec y) noexcept nogil:
    cdef Point result
    result.x = x
    result.y = y
    return result


cdef inline Point choose_point(mask condition, Point if_true, Point if_false) noexcept nogil:
    return point(choose(condition, if_true.x, if_false.x), choose(condition, if_true.y, if_false.y))


cdef inline Point added(Point p, Point q) noexcept nogil:
    return point(p.x + q.x, p.y + q.y)


cdef inline Point turned(Point p, vec cos, vec sin) noexcept nogil:
    return point(neg_mul_add(p.y, sin, p.x * cos), mul_add(p.y, cos, p.x * sin))
