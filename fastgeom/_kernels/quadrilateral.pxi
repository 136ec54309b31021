# The area that two quadrilaterals share, concave ones too.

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
    """The lanes whose four turns are the same way, beyond all rounding."""
    cdef unsigned left = (1 << LANES) - 1, right = (1 << LANES) - 1
    cdef vec plus, minus, doubt
    cdef int i
    for i in range(4):
        plus = dx[i] * dy[(i + 1) % 4]
        minus = dy[i] * dx[(i + 1) % 4]
        doubt = (magnitude(plus) + magnitude(minus)) * splat(4 * DBL_EPSILON)
        left &= lane_bits(below(doubt, plus - minus))
        right &= lane_bits(below(doubt, minus - plus))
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
    if convex != (1 << LANES) - 1:
        for i in range(LANES):
            if not convex >> i & 1:
                untangle(x, y, i)
        set_sides(dx, x)
        set_sides(dy, y)

    cdef vec ux = x[2] - x[0], uy = y[2] - y[0], vx = x[3] - x[1], vy = y[3] - y[1]  # the diagonals
    cdef vec longest = maximum(mul_add(ux, ux, uy * uy), mul_add(vx, vx, vy * vy))
    for i in range(4):
        longest = maximum(longest, mul_add(dx[i], dx[i], dy[i] * dy[i]))
        # The steepest edges are too narrow to matter. Without their slope, every later product is finite.
        quad.slope[i] = (dy[i] / dx[i]) & below(magnitude(dy[i]) * splat(1e-30), magnitude(dx[i]))
    quad.size.diameter = root(longest)
    quad.size.area = magnitude(ux * vy - uy * vx) * splat(0.5)

    cdef vec has_area = below(splat(0), quad.size.area)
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


cdef inline vec quadrilateral_overlap(const Gap* gaps) noexcept nogil:
    """The shared area, with rounding noise: half the signed sum of the areas between the 16 pairs of edges."""
    cdef vec trapezoids = splat(0), crossings = splat(0), ends
    cdef int i
    for i in range(16):
        ends = magnitude(gaps[i].first) + magnitude(gaps[i].last)
        trapezoids = mul_add(gaps[i].width, ends, trapezoids)
        # Edges that cross enclose less than the trapezoid. `minimum` drops the NaN of 0 / 0.
        crossings = mul_add(gaps[i].width, minimum(gaps[i].first * gaps[i].last / ends, splat(0)), crossings)
    return magnitude(mul_add(trapezoids, splat(0.25), crossings * splat(0.5)))
