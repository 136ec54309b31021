# IoU and GIoU of the convex hull of a point set with a quadrilateral, as RepPoints trains on them.
# The quadrilateral is cut into two triangles, so that it may have a dent.

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs

from fastgeom._kernels.fitting.table cimport Vector2
from fastgeom._kernels.scalar.hull cimport HULL_POINTS, SET_POINTS, Hull, find_hull, ring_area
from fastgeom._kernels.scalar.vectors cimport cross, difference


cdef enum:
    CLIPPED_CORNERS = 28  # however it rounds, a cut adds at most half as many corners again: 9, 13, 19, 28

cdef struct Outlined:
    Vector2 low, high  # the bounds
    double area

cdef struct PointSet:
    Hull hull
    Outlined outline

cdef struct Triangles:
    Vector2 corners[2][3]  # anticlockwise
    Outlined outline


cdef inline double span_of(const Outlined* outline) noexcept nogil:
    return (outline.high.x - outline.low.x) + (outline.high.y - outline.low.y)


cdef inline Outlined outlined(const Vector2* points, int count, double area) noexcept nogil:
    """Points that are in line but for their rounding have no area."""
    cdef Outlined result = Outlined(points[0], points[0], area)
    cdef int i
    for i in range(1, count):
        result.low = Vector2(min(result.low.x, points[i].x), min(result.low.y, points[i].y))
        result.high = Vector2(max(result.high.x, points[i].x), max(result.high.y, points[i].y))
    cdef double farthest = max(-result.low.x, result.high.x, -result.low.y, result.high.y)
    if area <= 4 * DBL_EPSILON * span_of(&result) * (span_of(&result) + farthest):
        result.area = 0
    return result


cdef inline double left_of(Vector2 start, Vector2 stop, Vector2 point) noexcept nogil:
    return cross(difference(stop, start), difference(point, start))


cdef inline void prepare_point_set(PointSet* prepared, const Vector2* points) noexcept nogil:
    find_hull(&prepared.hull, points, SET_POINTS)
    prepared.outline = outlined(points, SET_POINTS, ring_area(prepared.hull.corners, prepared.hull.size))


cdef inline void prepare_triangles(Triangles* prepared, const Vector2* quad) noexcept nogil:
    """Cut between two corners that part the others. If the edges cross, that gives the convex shape on the corners."""
    cdef Vector2 start, stop, one, other
    cdef double first = 0, second = 0
    cdef int i
    for i in range(4):
        start, one, stop, other = quad[i], quad[(i + 1) % 4], quad[(i + 2) % 4], quad[(i + 3) % 4]
        if i >= 2:
            one, stop = stop, one
        first, second = left_of(start, stop, one), left_of(start, stop, other)
        if not (first > 0 and second > 0 or first < 0 and second < 0):
            break
    if first < second:
        one, other = other, one
    prepared.corners[0][0], prepared.corners[0][1], prepared.corners[0][2] = start, stop, one
    prepared.corners[1][0], prepared.corners[1][1], prepared.corners[1][2] = stop, start, other
    prepared.outline = outlined(quad, 4, (fabs(first) + fabs(second)) / 2)


cdef inline int clip(const Vector2* ring, int size, Vector2 start, Vector2 stop, Vector2* out) noexcept nogil:
    """Keep the part of a ring that is left of a line (Sutherland and Hodgman). Return its number of corners."""
    if size == 0:
        return 0
    cdef Vector2 last = ring[size - 1]
    cdef double before = left_of(start, stop, last), side, share
    cdef int i, count = 0
    for i in range(size):
        side = left_of(start, stop, ring[i])
        if (side > 0) != (before > 0):
            share = before / (before - side)
            out[count] = Vector2(last.x + share * (ring[i].x - last.x), last.y + share * (ring[i].y - last.y))
            count += 1
        if side > 0:
            out[count] = ring[i]
            count += 1
        last, before = ring[i], side
    return count


cdef inline double shared_area(const PointSet* points, const Triangles* quad) noexcept nogil:
    cdef const Outlined* a = &points.outline
    cdef const Outlined* b = &quad.outline
    if not (a.low.x < b.high.x and b.low.x < a.high.x and a.low.y < b.high.y and b.low.y < a.high.y):
        return 0
    cdef Vector2 rings[2][CLIPPED_CORNERS]
    cdef Vector2 origin = a.low  # so that map coordinates cost no digits
    cdef double total = 0, most = min(a.area, b.area)
    cdef int half, i, size
    for half in range(2):
        size = points.hull.size
        for i in range(size):
            rings[0][i] = difference(points.hull.corners[i], origin)
        for i in range(3):
            size = clip(
                rings[i % 2], size, difference(quad.corners[half][i], origin),
                difference(quad.corners[half][(i + 1) % 3], origin), rings[1 - i % 2],
            )
        total += ring_area(rings[1], size)
    cdef double noise = min(8 * DBL_EPSILON * span_of(a) * span_of(b), most / 2)
    return 0 if total <= noise else most if total >= most - noise else total


cdef inline double hull_iou(const PointSet* points, const Triangles* quad) noexcept nogil:
    cdef double shared = shared_area(points, quad)
    return shared / ((points.outline.area + quad.outline.area) - shared) if shared > 0 else 0


cdef inline void push_edge(
    Vector2* gradient, const Hull* hull, int edge, double start, double stop, double weight
) noexcept nogil:
    """Add the area that the stretch from `start` to `stop` of an edge sweeps, as each end of the edge moves."""
    cdef int following = edge + 1 if edge + 1 < hull.size else 0
    cdef Vector2 side = difference(hull.corners[following], hull.corners[edge])
    cdef double at_end = weight * (stop - start) * (stop + start) / 2, at_start = weight * (stop - start) - at_end
    cdef Vector2* first = &gradient[hull.indices[edge]]
    cdef Vector2* last = &gradient[hull.indices[following]]
    first.x, first.y = first.x + side.y * at_start, first.y - side.x * at_start
    last.x, last.y = last.x + side.y * at_end, last.y - side.x * at_end


cdef inline void push_edge_within(
    Vector2* gradient, const Hull* hull, int edge, const Vector2* triangle, double weight, double tolerance
) noexcept nogil:
    """Push the stretch of an edge that is inside a triangle. One that lies on its side counts half."""
    cdef double start = 0, stop = 1, first, last
    cdef Vector2 corner, following
    cdef int i
    if not left_of(triangle[0], triangle[1], triangle[2]) > 0:
        return
    for i in range(3):
        corner, following = triangle[i], triangle[(i + 1) % 3]
        first = left_of(corner, following, hull.corners[edge])
        last = left_of(corner, following, hull.corners[edge + 1 if edge + 1 < hull.size else 0])
        if max(fabs(first), fabs(last)) <= tolerance * (fabs(following.x - corner.x) + fabs(following.y - corner.y)):
            weight /= 2
        elif first <= 0 and last <= 0:
            return
        elif first < 0:
            start = max(start, first / (first - last))
        elif last < 0:
            stop = min(stop, first / (first - last))
    if start < stop:
        push_edge(gradient, hull, edge, start, stop, weight)


cdef inline double hull_giou(const Vector2* points, Vector2* gradient) noexcept nogil:
    """`points` holds the set, and then the quadrilateral. `gradient` is as long, and only the set's part counts."""
    cdef PointSet own
    cdef Triangles quad
    cdef Hull joint
    cdef int i, half
    prepare_point_set(&own, points)
    prepare_triangles(&quad, points + SET_POINTS)
    find_hull(&joint, points, HULL_POINTS)
    cdef double shared = shared_area(&own, &quad), whole = (own.outline.area + quad.outline.area) - shared
    cdef double enclosing = outlined(points, HULL_POINTS, ring_area(joint.corners, joint.size)).area
    cdef double by_whole = 1 / whole if whole > 0 else 0, by_enclosing = 1 / enclosing if enclosing > 0 else 0
    cdef double iou = shared * by_whole, filled = min(whole * by_enclosing, 1.0), by_own = by_enclosing - iou * by_whole
    cdef double tolerance = 4 * DBL_EPSILON * (span_of(&own.outline) + span_of(&quad.outline))
    for i in range(HULL_POINTS):
        gradient[i] = Vector2(0, 0)
    for i in range(own.hull.size if own.outline.area > 0 else 0):
        push_edge(gradient, &own.hull, i, 0, 1, by_own)
        for half in range(2 if quad.outline.area > 0 else 0):
            push_edge_within(gradient, &own.hull, i, quad.corners[half], by_whole - by_own, tolerance)
    for i in range(joint.size):
        push_edge(gradient, &joint, i, 0, 1, -filled * by_enclosing)
    return iou + filled - 1
