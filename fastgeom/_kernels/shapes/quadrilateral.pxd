# The area that two quadrilaterals share, concave ones too. docs/design.rst derives the formula.

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY

from fastgeom._kernels.shapes.batch cimport BATCH
from fastgeom._kernels.shapes.bounds cimport Bounds, meet
from fastgeom._kernels.shapes.corner_order cimport fix_corner_order
from fastgeom._kernels.shapes.rows cimport Rows, column
from fastgeom._kernels.shapes.snapping cimport Size, snap_area
from fastgeom._kernels.simd.vector cimport *


cdef struct Quadrilateral:
    vec x[4]
    vec y[4]
    vec slope[4]  # of the edge from each corner to the next
    Bounds bounds
    Size size

# The vertical distance between two edges, at both ends of the range of x that they share.
cdef struct Gap:
    vec first, last
    vec width  # of that range; negative if one edge runs leftwards and the other rightwards


cdef inline unsigned clearly_convex(const vec* dx, const vec* dy) noexcept nogil:
    """One bit for each lane whose corners all turn the same way, by more than rounding could explain."""
    cdef unsigned left = ALL_LANES, right = ALL_LANES
    cdef vec plus, minus, error_bound
    cdef int i
    for i in range(4):
        plus = dx[i] * dy[(i + 1) % 4]
        minus = dy[i] * dx[(i + 1) % 4]
        error_bound = (magnitude(plus) + magnitude(minus)) * splat(4 * DBL_EPSILON)
        left &= lane_bits(below(error_bound, plus - minus))
        right &= lane_bits(below(error_bound, minus - plus))
    return left | right


cdef inline void set_sides(vec* sides, const vec* corners) noexcept nogil:
    cdef int i
    for i in range(4):
        sides[i] = corners[(i + 1) % 4] - corners[i]


cdef inline void prepare_quadrilateral(Quadrilateral* quad, Rows* rows) noexcept nogil:
    cdef vec* x = quad.x
    cdef vec* y = quad.y
    cdef vec dx[4]
    cdef vec dy[4]
    cdef int i
    for i in range(4):
        x[i] = column(rows, 2 * i)
        y[i] = column(rows, 2 * i + 1)
    set_sides(dx, x)
    set_sides(dy, y)
    cdef unsigned convex = clearly_convex(dx, dy)
    if convex != ALL_LANES:
        for i in range(LANES):
            if not convex >> i & 1:
                fix_corner_order(x, y, i)
        set_sides(dx, x)
        set_sides(dy, y)

    cdef vec ux = x[2] - x[0], uy = y[2] - y[0], vx = x[3] - x[1], vy = y[3] - y[1]  # the diagonals
    cdef vec longest = maximum(mul_add(ux, ux, uy * uy), mul_add(vx, vx, vy * vy))
    for i in range(4):
        longest = maximum(longest, mul_add(dx[i], dx[i], dy[i] * dy[i]))
        # An all but vertical edge spans too little x to matter. A slope of 0 for it keeps every later product finite.
        quad.slope[i] = keep_where(below(magnitude(dy[i]) * splat(1e-30), magnitude(dx[i])), dy[i] / dx[i])
    quad.size.diameter = root(longest)
    quad.size.area = magnitude(ux * vy - uy * vx) * splat(0.5)

    cdef mask has_area = below(splat(0), quad.size.area)
    quad.bounds.left = choose(has_area, minimum(minimum(x[0], x[1]), minimum(x[2], x[3])), splat(INFINITY))
    quad.bounds.right = choose(has_area, maximum(maximum(x[0], x[1]), maximum(x[2], x[3])), splat(-INFINITY))
    quad.bounds.bottom = minimum(minimum(y[0], y[1]), minimum(y[2], y[3]))
    quad.bounds.top = maximum(maximum(y[0], y[1]), maximum(y[2], y[3]))


cdef inline void compare_edges(Gap* gaps, const Quadrilateral* a, int edge, const Quadrilateral* b) noexcept nogil:
    """One edge of `a` against the four of `b`."""
    cdef vec start = a.x[edge], stop = a.x[(edge + 1) % 4], direction = sign_bit(stop - start)
    cdef vec left = minimum(start, stop), right = maximum(start, stop)
    cdef vec x[4]  # b's corners, clamped to the edge's range
    cdef vec shift[4]  # how far that moved them
    cdef vec above[4]  # the edge's height there, less the corner's
    cdef int i, j
    for i in range(4):
        x[i] = clamp(b.x[i], left, right)
        shift[i] = x[i] - b.x[i]
        above[i] = mul_add(a.slope[edge], x[i] - start, a.y[edge] - b.y[i])
    for i in range(4):
        j = (i + 1) % 4
        gaps[i].width = (x[j] - x[i]) ^ direction
        gaps[i].first = neg_mul_add(b.slope[i], shift[i], above[i])
        gaps[i].last = neg_mul_add(b.slope[i], shift[j], above[j])


cdef inline vec sum_over_gaps(const Gap* gaps) noexcept nogil:
    """The shared area, with rounding noise: half the signed sum of the areas between the 16 pairs of edges."""
    cdef vec trapezoids = splat(0), crossings = splat(0), ends
    cdef int i
    for i in range(16):
        ends = magnitude(gaps[i].first) + magnitude(gaps[i].last)
        trapezoids = mul_add(gaps[i].width, ends, trapezoids)
        # Edges that cross enclose less than the trapezoid. `minimum` drops the NaN of 0 / 0.
        crossings = mul_add(gaps[i].width, minimum(gaps[i].first * gaps[i].last / ends, splat(0)), crossings)
    return magnitude(mul_add(trapezoids, splat(0.25), crossings * splat(0.5)))


cdef inline void intersect_quadrilaterals(
    Quadrilateral** a, Quadrilateral** b, Py_ssize_t count, vec* areas
) noexcept nogil:
    cdef Gap gaps[BATCH][16]
    cdef Py_ssize_t i
    cdef int edge
    for i in range(count):
        for edge in range(4):
            compare_edges(&gaps[i][4 * edge], a[i], edge, b[i])
    for i in range(count):
        areas[i] = keep_where(meet(&a[i].bounds, &b[i].bounds), sum_over_gaps(gaps[i]))
    for i in range(count):
        areas[i] = snap_area(areas[i], &a[i].size, &b[i].size)
