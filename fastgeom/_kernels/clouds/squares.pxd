# Squared distances. Nothing is fused, so every instruction set gives the same bits, and a child's square is never
# above that of a point in it.

from fastgeom._kernels.clouds.table cimport Branch, Leaf
from fastgeom._kernels.simd.vector cimport *


cdef struct Place:
    vec x, y, z


cdef inline Place in_every_lane(const double* place) noexcept nogil:
    cdef Place result
    result.x, result.y, result.z = splat(place[0]), splat(place[1]), splat(place[2])
    return result


cdef inline vec to_points(const Place* place, const Leaf* leaf, int slot) noexcept nogil:
    cdef vec x = load(&leaf.place[0][slot]) - place.x
    cdef vec y = load(&leaf.place[1][slot]) - place.y
    cdef vec z = load(&leaf.place[2][slot]) - place.z
    return x * x + y * y + z * z


cdef inline vec to_range(vec at, const Branch* branch, int axis, int slot) noexcept nogil:
    return minimum(maximum(at, load(&branch.low[axis][slot])), load(&branch.high[axis][slot])) - at


cdef inline vec to_children(const Place* place, const Branch* branch, int slot) noexcept nogil:
    cdef vec x = to_range(place.x, branch, 0, slot)
    cdef vec y = to_range(place.y, branch, 1, slot)
    cdef vec z = to_range(place.z, branch, 2, slot)
    return x * x + y * y + z * z
