# The area that two rotated rectangles share.

from libc.math cimport cos, sin

cdef struct Rectangle:
    vec x, y, half_width, half_height
    vec cos, sin  # both may be negated: a half turn changes no rectangle
    Size size

# Two rectangles, on the axes of the first, `a`, and with the origin at the centre of the second, `b`. As `a` is
# symmetric, a mirror image brings b's angle into the first quadrant, where it is known which corner is which.
cdef struct Pose:
    vec x, y  # a's centre
    vec cos, sin  # of b's angle

# What the integral needs, in that frame.
cdef struct Placed:
    vec left, right  # a's sides
    vec x, y  # b's rightmost corner; the leftmost is opposite
    vec tangent, cotangent  # of b's angle
    vec y_low, y_high, y_right, y_left  # the heights of b's corners, clamped to a's range


cdef inline vec nearest_integer(vec x) noexcept nogil:
    cdef vec no_fraction_bits = splat(6755399441055744.0)  # 1.5 * 2**52
    return (x + no_fraction_bits) - no_fraction_bits


cdef inline vec alternating_series(vec square, int first, int last) noexcept nogil:
    """The Taylor terms 1/first! - x**2/(first + 2)! + ... up to 1/last!, by Horner's rule."""
    cdef double factorial = 1
    cdef int n
    for n in range(2, last + 1):
        factorial *= n
    cdef vec total = splat(1 / factorial)
    for n in range(last, first, -2):
        factorial /= n * (n - 1)
        total = neg_mul_add(total, square, splat(1 / factorial))
    return total


cdef inline void set_direction(Rectangle* box, vec angle) noexcept nogil:
    cdef vec turns = nearest_integer(angle * splat(0.6366197723675814))  # quarter turns
    # pi / 2 in three parts. The first two have 33 bits, so their products are exact below 2**20 turns.
    cdef vec rest = neg_mul_add(turns, splat(1.5707963267341256), angle)
    rest = neg_mul_add(turns, splat(6.077100506303966e-11), rest)
    rest = neg_mul_add(turns, splat(2.0222662487959506e-21), rest)
    cdef vec square = rest * rest
    cdef vec sine = neg_mul_add(rest * square, alternating_series(square, 3, 17), rest)
    cdef vec cosine = neg_mul_add(square, alternating_series(square, 2, 16), splat(1))
    cdef vec half_turns = turns * splat(0.5)
    cdef vec odd = below(splat(0.25), magnitude(half_turns - nearest_integer(half_turns)))
    box.cos = choose(odd, -sine, cosine)
    box.sin = choose(odd, cosine, sine)

    cdef unsigned huge = lane_bits(below(splat(1e6), magnitude(angle)))
    cdef double angles[LANES]
    cdef int lane
    if huge:
        store(angles, angle)
        for lane in range(LANES):
            if huge >> lane & 1:
                (<double*>&box.cos)[lane] = cos(angles[lane])
                (<double*>&box.sin)[lane] = sin(angles[lane])


cdef inline void prepare_rectangle(Rectangle* box, Rows* rows) noexcept nogil:
    cdef bint is_3d = rows.layout != ROTATED and rows.layout != ROTATED_ANTICLOCKWISE
    cdef vec width = maximum(column(rows, 3 if is_3d else 2), splat(0))
    cdef vec height = maximum(column(rows, 4 if is_3d else 3), splat(0))
    cdef vec angle = column(rows, 6 if is_3d else 4)
    box.x = column(rows, 0)
    box.y = column(rows, 1)
    box.half_width = width * splat(0.5)
    box.half_height = height * splat(0.5)
    box.size.area = width * height
    box.size.diameter = root(mul_add(width, width, height * height))
    set_direction(box, -angle if rows.layout == ROTATED_ANTICLOCKWISE else angle)


cdef inline Bounds rectangle_bounds(const Rectangle* box, vec content) noexcept nogil:
    # Padded far beyond rounding: where two bounds miss, `place_rectangles` finds a gap too, and gives the same 0.
    cdef vec pad = choose(below(splat(0), content), box.size.diameter * splat(1e-12), splat(-INFINITY))
    cdef vec c = magnitude(box.cos), s = magnitude(box.sin)
    cdef vec reach_x = mul_add(c, box.half_width, mul_add(s, box.half_height, pad))
    cdef vec reach_y = mul_add(s, box.half_width, mul_add(c, box.half_height, pad))
    cdef Bounds bounds
    bounds.left = box.x - reach_x
    bounds.right = box.x + reach_x
    bounds.bottom = box.y - reach_y
    bounds.top = box.y + reach_y
    return bounds


cdef inline vec edge_integral(
    vec x, vec y, vec run, vec rise, vec y_low, vec y_high, vec left, vec right
) noexcept nogil:
    """The integral of clamp(x, left, right) dy from y_low to y_high, on the line through (x, y).

    `run` is the line's dx/dy and `rise` its dy/dx. The clamped x is x_low, then a ramp, then x_high, which
    has the same integral as one step from x_low to x_high at the middle of the ramp.
    """
    cdef vec x_low = clamp(mul_add(y_low - y, run, x), left, right)
    cdef vec x_high = clamp(mul_add(y_high - y, run, x), left, right)
    cdef vec y_step = clamp(mul_add(mul_add(x_low + x_high, splat(0.5), -x), rise, y), y_low, y_high)
    return mul_add(x_high - x_low, y_high - y_step, x_low * (y_high - y_low))


cdef inline Pose pose_of(const Rectangle* a, const Rectangle* b) noexcept nogil:
    cdef vec dx = a.x - b.x, dy = a.y - b.y
    cdef vec c = mul_add(a.cos, b.cos, a.sin * b.sin)
    cdef vec s = neg_mul_add(a.sin, b.cos, a.cos * b.sin)
    cdef Pose pose
    pose.x = mul_add(dx, a.cos, dy * a.sin)
    pose.y = neg_mul_add(dx, a.sin, dy * a.cos) ^ sign_bit(c ^ s)
    pose.cos = maximum(magnitude(c), splat(1e-100))  # so that their ratios are finite
    pose.sin = maximum(magnitude(s), splat(1e-100))
    return pose


cdef inline void place_rectangles(Placed* placed, const Rectangle* a, const Rectangle* b) noexcept nogil:
    cdef Pose pose = pose_of(a, b)
    cdef vec ax = pose.x, ay = pose.y, c = pose.cos, s = pose.sin
    cdef vec x = mul_add(c, b.half_width, s * b.half_height)
    cdef vec y = neg_mul_add(c, b.half_height, s * b.half_width)

    # A gap along one of these three axes leaves no range of y, as a gap along a's height does by itself.
    cdef vec no_gap = (
        below(magnitude(ax), a.half_width + x)
        & below(
            magnitude(mul_add(ax, c, ay * s)),
            mul_add(a.half_width, c, mul_add(a.half_height, s, b.half_width)),
        )
        & below(
            magnitude(neg_mul_add(ax, s, ay * c)),
            mul_add(a.half_width, s, mul_add(a.half_height, c, b.half_height)),
        )
    )
    cdef vec peak = mul_add(c, b.half_height, s * b.half_width)
    cdef vec bottom = (ay - a.half_height) & no_gap, top = (ay + a.half_height) & no_gap
    cdef vec left = ax - a.half_width, right = ax + a.half_width
    placed.left = left
    placed.right = right
    placed.x = x
    placed.y = y
    placed.tangent = s / c
    placed.cotangent = c / s
    placed.y_low = clamp(-peak, bottom, top)
    placed.y_high = clamp(peak, bottom, top)
    placed.y_right = clamp(y, bottom, top)
    placed.y_left = clamp(-y, bottom, top)


cdef inline vec rectangle_overlap(const Placed* p) noexcept nogil:
    """The shared area, with rounding noise: what is left of b's right edges, less what is left of its left ones."""
    return (
        edge_integral(p.x, p.y, p.cotangent, p.tangent, p.y_low, p.y_right, p.left, p.right)
        - edge_integral(-p.x, -p.y, -p.tangent, -p.cotangent, p.y_low, p.y_left, p.left, p.right)
    ) + (
        edge_integral(p.x, p.y, -p.tangent, -p.cotangent, p.y_right, p.y_high, p.left, p.right)
        - edge_integral(-p.x, -p.y, p.cotangent, p.tangent, p.y_left, p.y_high, p.left, p.right)
    )
