# IoU and GIoU of the convex hull of a point set with a quadrilateral, as RepPoints trains on them.
# For the gradient the quadrilateral is cut into two triangles, so that it may have a dent.

from libc.float cimport DBL_EPSILON, DBL_MIN
from libc.math cimport fabs

from fastgeom._kernels.fitting.table cimport Vector2
from fastgeom._kernels.scalar.hull cimport HULL_POINTS, SET_POINTS, Hull, find_hull, ring_area
from fastgeom._kernels.scalar.vectors cimport cross, difference


# The edges of an anticlockwise ring as functions of x. `sign` is 1 for an edge that runs to the right, or else -1.
cdef struct Edges:
    double start[SET_POINTS]
    double stop[SET_POINTS]
    double height[SET_POINTS]  # at the start
    double slope[SET_POINTS]
    double sign[SET_POINTS]

cdef struct Outlined:
    Vector2 low, high  # the bounds
    double area

cdef struct PointSet:
    Hull hull
    Edges edges
    Outlined outline

cdef struct Triangles:
    Vector2 corners[2][3]  # anticlockwise
    Edges edges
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


cdef inline void prepare_edges(Edges* edges, const Vector2* ring, int size) noexcept nogil:
    cdef Vector2 start, stop
    cdef int i
    for i in range(size):
        start, stop = ring[i], ring[i + 1 if i + 1 < size else 0]
        edges.sign[i] = 1 if start.x < stop.x else -1
        if stop.x < start.x:
            start, stop = stop, start
        edges.start[i], edges.stop[i], edges.height[i] = start.x, stop.x, start.y
        edges.slope[i] = (stop.y - start.y) / (stop.x - start.x) if stop.x - start.x > 1e-150 else 0


cdef inline void prepare_point_set(PointSet* prepared, const Vector2* points) noexcept nogil:
    find_hull(&prepared.hull, points, SET_POINTS)
    prepare_edges(&prepared.edges, prepared.hull.corners, prepared.hull.size)
    prepared.outline = outlined(points, SET_POINTS, ring_area(prepared.hull.corners, prepared.hull.size))


cdef inline void prepare_triangles(Triangles* prepared, const Vector2* quad) noexcept nogil:
    """Cut between two corners that part the others. If the edges cross, that gives the convex shape on the corners."""
    cdef Vector2 ring[4]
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
    ring[0], ring[1], ring[2], ring[3] = start, other, stop, one
    prepare_edges(&prepared.edges, ring, 4)
    prepared.outline = outlined(quad, 4, (fabs(first) + fabs(second)) / 2)


cdef inline double shared_area(const PointSet* points, const Triangles* quad) noexcept nogil:
    """The sum over pairs of edges that docs/design.rst gives for quadrilaterals."""
    cdef const Outlined* a = &points.outline
    cdef const Outlined* b = &quad.outline
    if not (a.low.x < b.high.x and b.low.x < a.high.x and a.low.y < b.high.y and b.low.y < a.high.y):
        return 0
    cdef const Edges* own = &points.edges
    cdef const Edges* other = &quad.edges
    cdef double sums[4]
    cdef double left, width, first, last, ends
    cdef int i, k
    sums[:] = [0, 0, 0, 0]
    for i in range(points.hull.size):
        for k in range(4):  # the compiler takes these together
            left = max(own.start[i], other.start[k])
            width = min(own.stop[i], other.stop[k]) - left
            first = (own.height[i] - other.height[k]) + own.slope[i] * (left - own.start[i])
            first -= other.slope[k] * (left - other.start[k])
            last = first + (own.slope[i] - other.slope[k]) * width
            ends = fabs(first) + fabs(last)
            ends += 2 * min(first * last, 0.0) / (ends + DBL_MIN)  # edges that cross enclose less than the trapezoid
            ends *= own.sign[i] * other.sign[k] * width
            sums[k] += ends if width > 0 else 0
    cdef double total = -0.25 * ((sums[0] + sums[1]) + (sums[2] + sums[3])), max_area = min(a.area, b.area)
    cdef double noise = min(16 * DBL_EPSILON * span_of(a) * span_of(b), max_area / 2)
    return 0 if total <= noise else max_area if total >= max_area - noise else total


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
