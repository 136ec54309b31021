# The steps that fit a rectangle round some points, once the direction of a side is known.

from libc.math cimport atan2, fabs, sqrt

from fastgeom._kernels.fitting.table cimport Vector2
from fastgeom._kernels.scalar.vectors cimport cross, difference, dot


cdef struct Enclosure:
    Vector2 centre, direction  # of the width; it has length 1
    double width, height

# How far the points reach from the first, along `direction` and across it.
cdef struct Reach:
    Vector2 origin, direction
    double left, right, bottom, top


cdef inline Reach start_reach(Vector2 origin, Vector2 side, Vector2 wanted) noexcept nogil:
    """One side lies along `side`, and the width as near as can be to the direction `wanted`."""
    cdef double length = sqrt(dot(side, side))
    cdef Vector2 unit = Vector2(side.x / length, side.y / length)
    if fabs(cross(unit, wanted)) > fabs(dot(unit, wanted)):
        unit = Vector2(-unit.y, unit.x)
    if dot(unit, wanted) < 0:
        unit = Vector2(-unit.x, -unit.y)
    return Reach(origin, unit, 0, 0, 0, 0)


cdef inline void extend_reach(Reach* reach, Vector2 point) noexcept nogil:
    cdef Vector2 offset = difference(point, reach.origin)
    cdef double x = dot(reach.direction, offset), y = cross(reach.direction, offset)
    reach.left, reach.right = min(reach.left, x), max(reach.right, x)
    reach.bottom, reach.top = min(reach.bottom, y), max(reach.top, y)


cdef inline Enclosure enclosure_of(Reach reach) noexcept nogil:
    cdef double x = (reach.left + reach.right) / 2, y = (reach.bottom + reach.top) / 2
    cdef Vector2 unit = reach.direction
    cdef Vector2 centre = Vector2(
        reach.origin.x + (x * unit.x - y * unit.y), reach.origin.y + (x * unit.y + y * unit.x)
    )
    return Enclosure(centre, unit, reach.right - reach.left, reach.top - reach.bottom)


cdef inline double angle_of(Enclosure box) noexcept nogil:
    return atan2(box.direction.y + 0.0, box.direction.x)  # adding 0 turns -0 into 0
