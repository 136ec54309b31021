# Convex hulls, by Andrew's monotone chain.

from fastgeom._kernels.fitting.table cimport Vector2
from fastgeom._kernels.scalar.vectors cimport cross, difference


cdef enum:
    SET_POINTS = 9  # as in RepPoints
    HULL_POINTS = SET_POINTS + 4  # with a quadrilateral's corners

# The hull of a few points, anticlockwise.
cdef struct Hull:
    int size
    int indices[HULL_POINTS]  # of each corner among the points; the lowest, where some coincide
    Vector2 corners[HULL_POINTS]


cdef inline Py_ssize_t extend_chain(Vector2* chain, Py_ssize_t size, Vector2 point, int step) noexcept nogil:
    """Add the next point by x: to the lower chain with a step of 1, or the upper with -1. Return the new length."""
    if size and point.x == chain[size - 1].x:  # of the points with one x, only the outermost counts
        if step * point.y >= step * chain[size - 1].y:
            return size
        size -= 1
    while size > 1 and cross(difference(chain[size - 1], chain[size - 2]), difference(point, chain[size - 1])) <= 0:
        size -= 1
    chain[size] = point
    return size + 1


cdef inline void find_hull(Hull* hull, const Vector2* points, int count) noexcept nogil:
    """It takes 1 to HULL_POINTS finite points."""
    cdef Vector2 by_x[HULL_POINTS]
    cdef Vector2 chains[2 * HULL_POINTS]
    cdef Py_ssize_t lower = 0, upper = 0
    cdef int i, j
    for i in range(count):
        j = i
        while j and by_x[j - 1].x > points[i].x:
            by_x[j], j = by_x[j - 1], j - 1
        by_x[j] = points[i]
    for i in range(count):
        lower = extend_chain(chains, lower, by_x[i], 1)
    for i in range(count):
        upper = extend_chain(chains + lower, upper, by_x[count - 1 - i], -1)
    hull.size = 0
    for i in range(lower + upper):
        j = 0
        while j < count - 1 and not (points[j].x == chains[i].x and points[j].y == chains[i].y):
            j += 1
        # The chains may share their ends.
        if hull.size == 0 or hull.size < count and j != hull.indices[hull.size - 1] and j != hull.indices[0]:
            hull.indices[hull.size], hull.corners[hull.size] = j, points[j]
            hull.size += 1


cdef inline double ring_area(const Vector2* corners, int size) noexcept nogil:
    """It is positive for an anticlockwise ring."""
    cdef double total = 0
    cdef int i
    for i in range(2, size):
        total += cross(difference(corners[i - 1], corners[0]), difference(corners[i], corners[0]))
    return total / 2
