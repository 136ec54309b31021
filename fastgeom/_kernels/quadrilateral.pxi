# The area that two quadrilaterals share, concave ones too.

# A linear function of x. A vertical edge has no range, and so no effect.
cdef struct Edge:
    vec left, right, y_left, slope
    vec direction  # the sign bit is set if it runs leftwards

cdef struct Quadrilateral:
    Edge edges[4]
    Bounds bounds
    vec area, diameter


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
    cdef vec x[4]
    cdef vec y[4]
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
    cdef vec slanted
    cdef Edge* edge
    for i in range(4):
        longest = maximum(longest, mul_add(dx[i], dx[i], dy[i] * dy[i]))
        # Treating the steepest edges as vertical keeps every later product finite.
        slanted = below(magnitude(dy[i]) * splat(1e-30), magnitude(dx[i]))
        edge = &quad.edges[i]
        edge.left = minimum(x[i], x[(i + 1) % 4])
        edge.right = choose(slanted, maximum(x[i], x[(i + 1) % 4]), edge.left)
        edge.y_left = choose(below(dx[i], splat(0)), y[(i + 1) % 4], y[i])
        edge.slope = (dy[i] / dx[i]) & slanted
        edge.direction = sign_bit(dx[i])
    quad.diameter = root(longest)
    quad.area = magnitude(ux * vy - uy * vx) * splat(0.5)

    cdef vec has_area = below(splat(0), quad.area)
    quad.bounds.left = choose(has_area, minimum(quad.edges[0].left, quad.edges[2].left), splat(INFINITY))
    quad.bounds.right = choose(has_area, maximum(maximum(x[0], x[1]), maximum(x[2], x[3])), splat(-INFINITY))
    quad.bounds.bottom = minimum(minimum(y[0], y[1]), minimum(y[2], y[3]))
    quad.bounds.top = maximum(maximum(y[0], y[1]), maximum(y[2], y[3]))


cdef inline vec add_excess(vec total, const Edge* f, const Edge* g) noexcept nogil:
    """Add twice the integral of max(f - g, 0) over the x that both cover, with g's direction as its sign."""
    cdef vec start = maximum(f.left, g.left)
    cdef vec width = maximum(minimum(f.right, g.right) - start, splat(0))
    cdef vec first = neg_mul_add(
        g.slope, start - g.left, mul_add(f.slope, start - f.left, f.y_left - g.y_left)
    )
    cdef vec last = mul_add(f.slope - g.slope, width, first)
    cdef vec positive = maximum(first, splat(0)) + maximum(last, splat(0))
    # The share of the width on which f is above g.
    cdef vec share = positive / maximum(magnitude(first) + magnitude(last), splat(DBL_MIN))
    return mul_add((width ^ g.direction) * positive, share, total)


cdef inline vec quadrilateral_overlap(const Quadrilateral* a, const Quadrilateral* b) noexcept nogil:
    """The shared area, with rounding noise."""
    cdef vec total = splat(0), of_edge
    cdef int i, j
    for i in range(4):
        of_edge = splat(0)
        for j in range(4):
            of_edge = add_excess(of_edge, &a.edges[i], &b.edges[j])
        total = total + (of_edge ^ a.edges[i].direction)
    return (magnitude(total) * splat(0.5)) & meet(&a.bounds, &b.bounds)
