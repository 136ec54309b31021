# The area that two quadrilaterals share, concave ones too. docs/design.rst derives the formula.

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY

from fastgeom._kernels.shapes.batch cimport BATCH
from fastgeom._kernels.shapes.bounds cimport Bounds, meet
from fastgeom._kernels.shapes.corner_order cimport untangle_lane
from fastgeom._kernels.shapes.rows cimport Rows, column
from fastgeom._kernels.shapes.snapping cimport Size, snap_area
from fastgeom._kernels.simd.vector cimport *


cdef struct Quadrilateral:
    vec x[4]
    vec y[4]
    vec slope[4]  # of the edge from each corner to the next
    Bounds bounds
    Size size
    vec swapped  # the corner that changed places with the next, to untangle the outline; 0 for none

# One edge of `a` against the four edges of `b`. For each pair, `first` and `last` are the vertical gaps between the two
# edges at the ends of the range of x that they share.
cdef struct EdgeSums:
    vec width[4]  # of that range; negative where b's edge runs leftwards
    vec crossing[4]  # first * last / (abs(first) + abs(last)), which is negative where the edges cross
    vec trapezoids  # the sum of width * (abs(first) + abs(last))
    vec direction  # the sign bit of the run of a's edge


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


cdef inline void read_quadrilateral(Quadrilateral* quad, Rows* rows) noexcept nogil:
    cdef int i
    for i in range(4):
        quad.x[i] = column(rows, 2 * i)
        quad.y[i] = column(rows, 2 * i + 1)


cdef inline void complete_quadrilateral(Quadrilateral* quad) noexcept nogil:
    cdef vec* x = quad.x
    cdef vec* y = quad.y
    cdef vec dx[4]
    cdef vec dy[4]
    cdef int i
    set_sides(dx, x)
    set_sides(dy, y)
    cdef unsigned convex = clearly_convex(dx, dy)
    quad.swapped = splat(0)
    if convex != ALL_LANES:
        for i in range(LANES):
            if not convex >> i & 1:
                set_lane(quad.swapped, i, untangle_lane(x, y, i))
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


cdef inline void compare_edges(
    EdgeSums* sums, const Quadrilateral* a, int edge, const Quadrilateral* b
) noexcept nogil:
    cdef vec start = a.x[edge], stop = a.x[(edge + 1) % 4]
    cdef vec left = minimum(start, stop), right = maximum(start, stop)
    cdef vec x[4]  # b's corners, clamped to the edge's range
    cdef vec shift[4]  # how far that moved them
    cdef vec above[4]  # the edge's height there, less the corner's
    cdef vec width, first, last, ends, trapezoids
    cdef int i, j
    for i in range(4):
        x[i] = clamp(b.x[i], left, right)
        shift[i] = x[i] - b.x[i]
        above[i] = mul_add(a.slope[edge], x[i] - start, a.y[edge] - b.y[i])
    for i in range(4):
        j = (i + 1) % 4
        first = neg_mul_add(b.slope[i], shift[i], above[i])
        last = neg_mul_add(b.slope[i], shift[j], above[j])
        width, ends = x[j] - x[i], magnitude(first) + magnitude(last)
        sums.width[i], sums.crossing[i] = width, first * last / ends
        trapezoids = mul_add(width, ends, trapezoids) if i else width * ends
    sums.trapezoids, sums.direction = trapezoids, sign_bit(stop - start)


cdef inline vec twice_area_between(const EdgeSums* sums) noexcept nogil:
    """Edges that cross enclose less than the trapezoid. `minimum` also drops the NaN of 0 / 0."""
    cdef vec zero = splat(0)
    cdef vec crossings = (
        mul_add(sums.width[0], minimum(sums.crossing[0], zero), sums.width[1] * minimum(sums.crossing[1], zero))
        + mul_add(sums.width[2], minimum(sums.crossing[2], zero), sums.width[3] * minimum(sums.crossing[3], zero))
    )
    return mul_add(crossings, splat(2), sums.trapezoids) ^ sums.direction


cdef inline vec over_two_edges(const Quadrilateral* a, int edge, const Quadrilateral* b) noexcept nogil:
    cdef EdgeSums first, second
    compare_edges(&first, a, edge, b)
    compare_edges(&second, a, edge + 1, b)
    return twice_area_between(&first) + twice_area_between(&second)


cdef inline void intersect_quadrilaterals(
    Quadrilateral** a, Quadrilateral** b, Py_ssize_t count, vec* areas
) noexcept nogil:
    """Half the signed sum of the areas between the 16 pairs of edges. Two of a's edges to a pass is the fastest."""
    cdef vec rest[BATCH]
    cdef Py_ssize_t i
    for i in range(count):
        areas[i] = over_two_edges(a[i], 0, b[i])
    for i in range(count):
        rest[i] = over_two_edges(a[i], 2, b[i])
    for i in range(count):
        areas[i] = keep_where(meet(&a[i].bounds, &b[i].bounds), splat(0.25) * magnitude(areas[i] + rest[i]))
    for i in range(count):
        areas[i] = snap_area(areas[i], &a[i].size, &b[i].size)
