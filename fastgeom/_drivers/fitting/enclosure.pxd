# The minimum-area rectangle round a set of points of any size.

from libc.math cimport INFINITY, fabs
from libc.stdint cimport uint64_t

from fastgeom._drivers.common.buffers cimport Buffer
from fastgeom._drivers.common.sorting cimport Keyed, sort_by_key
from fastgeom._drivers.common.team cimport Worker, is_interrupted
from fastgeom._kernels.compiler cimport read_at
from fastgeom._kernels.fitting.table cimport Vector2
from fastgeom._kernels.scalar.enclosure cimport Enclosure, Reach, enclosure_of, extend_reach, start_reach
from fastgeom._kernels.scalar.hull cimport extend_chain
from fastgeom._kernels.scalar.vectors cimport cross, difference, dot


cdef enum:
    LONG_SET = 1 << 19  # points; a larger set is fitted on the calling thread, which sees Ctrl-C
    STRIDE = 1 << 12  # points between two looks for it

cdef cppclass HullScratch:
    Buffer[Vector2] points, hull
    Buffer[Keyed] order


cdef inline bint should_stop(Worker* worker, Py_ssize_t point) noexcept nogil:
    """For each step of a pass over the points. After Ctrl-C the pass's result is not used."""
    return point & STRIDE - 1 == STRIDE - 1 and is_interrupted(worker, STRIDE)


cdef inline Enclosure enclose_along(
    Vector2 side, Vector2 wanted, const Vector2* points, Py_ssize_t count, Worker* worker
) noexcept nogil:
    """Return the rectangle with a side along `side`, and its width as near as can be to the direction `wanted`."""
    cdef Reach reach = start_reach(points[0], side, wanted)
    cdef Py_ssize_t i
    for i in range(1, count):
        if should_stop(worker, i):
            break
        extend_reach(&reach, points[i])
    return enclosure_of(reach)


cdef inline uint64_t rising_key(double value) noexcept nogil:
    value += 0.0
    cdef uint64_t bits = read_at[uint64_t](<char*>&value), sign = <uint64_t>1 << 63
    return ~bits if bits & sign else bits | sign


cdef inline Py_ssize_t list_outer(
    const Vector2* points, Py_ssize_t count, Keyed* items, Worker* worker
) noexcept nogil:
    """List the points by their x, less those strictly inside the quadrilateral of the four diagonal extremes."""
    cdef Vector2 corners[4]
    cdef Vector2 sides[4]
    cdef Py_ssize_t extremes[4]
    cdef double reach[4]
    cdef double along[4]
    cdef Py_ssize_t i, k, listed = 0
    cdef bint is_inside
    for k in range(4):
        extremes[k], reach[k] = 0, -INFINITY
    for i in range(count):
        if should_stop(worker, i):
            break
        along[0], along[1] = points[i].x + points[i].y, points[i].y - points[i].x
        along[2], along[3] = -along[0], -along[1]
        for k in range(4):
            extremes[k], reach[k] = i if along[k] > reach[k] else extremes[k], max(reach[k], along[k])
    for k in range(4):
        corners[k], sides[k] = points[extremes[k]], difference(points[extremes[(k + 1) % 4]], points[extremes[k]])
    for i in range(count):
        if should_stop(worker, i):
            break
        is_inside = True
        for k in range(4):
            is_inside &= cross(sides[k], difference(points[i], corners[k])) > 0
        items[listed] = Keyed(rising_key(points[i].x), i)
        listed += not is_inside
    return listed


cdef inline Py_ssize_t add_chain(
    Vector2* chain, const Vector2* points, const Keyed* order, Py_ssize_t count, int step, Worker* worker
) noexcept nogil:
    """Andrew's monotone chain: the lower one with a step of 1, the upper with -1. Return its length."""
    cdef Py_ssize_t i, size = 0
    for i in range(count):
        if should_stop(worker, i):
            break
        size = extend_chain(chain, size, points[order[i * step].payload], step)
    return size


cdef inline Vector2 side_by_calipers(const Vector2* hull, Py_ssize_t count, Worker* worker) noexcept nogil:
    """Rotating calipers. The hull is anticlockwise, and is written out twice and a point more."""
    cdef Py_ssize_t i, right = 0, top = 0, left = 0
    cdef Vector2 side, best = Vector2(1, 0)
    cdef double area, min_area = INFINITY
    for i in range(count):
        if should_stop(worker, i):
            break
        side = difference(hull[i + 1], hull[i])
        if not dot(side, side) > 0:
            continue
        right = max(right, i + 1)
        while right < i + count and dot(side, difference(hull[right + 1], hull[right])) >= 0:
            right += 1
        top = max(top, right)
        while top < i + count and cross(side, difference(hull[top + 1], hull[top])) >= 0:
            top += 1
        left = max(left, right)
        while left < i + count and dot(side, difference(hull[left + 1], hull[left])) <= 0:
            left += 1
        area = dot(side, difference(hull[right], hull[left])) / dot(side, side)
        area = area * fabs(cross(side, difference(hull[top], hull[i])))
        if area < min_area:
            best, min_area = side, area
    return best


cdef inline bint enclose(Enclosure* out, HullScratch* scratch, Vector2 wanted, Worker* worker) noexcept nogil:
    """Enclose the scratch's points, of which there is at least one. False means that memory ran out, or Ctrl-C."""
    cdef const Vector2* points = scratch.points.data
    cdef Py_ssize_t count = scratch.points.size, size, i
    if worker.has_raised or not scratch.order.resize(2 * count):
        return False
    cdef Keyed* order = scratch.order.data
    cdef Py_ssize_t outer = list_outer(points, count, order, worker)
    if worker.has_raised or not scratch.hull.resize(4 * outer + 1):
        return False
    cdef Vector2* hull = scratch.hull.data
    sort_by_key(order, order + outer, outer, worker)
    if worker.has_raised:
        return False
    size = add_chain(hull, points, order, outer, 1, worker)
    size += add_chain(hull + size, points, order + outer - 1, outer, -1, worker)
    for i in range(size + 1):
        if should_stop(worker, i):
            break
        hull[size + i] = hull[i]
    if worker.has_raised:
        return False
    out[0] = enclose_along(side_by_calipers(hull, size, worker), wanted, hull, size, worker)
    return not worker.has_raised
