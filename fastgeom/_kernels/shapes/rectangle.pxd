# The area that two rotated rectangles share. docs/design.rst derives the formula.

from fastgeom._kernels.shapes.batch cimport BATCH
from fastgeom._kernels.shapes.bounds cimport Bounds, padded_bounds
from fastgeom._kernels.shapes.rows cimport Rows, column
from fastgeom._kernels.shapes.snapping cimport Size, snap_area
from fastgeom._kernels.simd.trigonometry cimport set_direction
from fastgeom._kernels.simd.vector cimport *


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


cdef inline void prepare_rectangle(Rectangle* box, Rows* rows) noexcept nogil:
    cdef vec width = maximum(column(rows, rows.format.width_column), splat(0))
    cdef vec height = maximum(column(rows, rows.format.width_column + 1), splat(0))
    cdef vec angle = column(rows, rows.format.angle_column)
    box.x = column(rows, 0)
    box.y = column(rows, 1)
    box.half_width = width * splat(0.5)
    box.half_height = height * splat(0.5)
    box.size.area = width * height
    box.size.diameter = root(mul_add(width, width, height * height))
    set_direction(&box.cos, &box.sin, -angle if rows.format.negates_angle else angle)


cdef inline Bounds rectangle_bounds(const Rectangle* box, vec content) noexcept nogil:
    """`content` is the area, or the volume of a prism on this footprint. Where it is 0 the shape is empty."""
    return padded_bounds(
        box.x, box.y, box.cos, box.sin, box.half_width, box.half_height, box.size.diameter, below(splat(0), content)
    )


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

    # The separating-axis test on a's x axis and both of b's. A gap empties the range of y, so the area is exactly 0.
    # The fourth axis, a's y, needs no test: clamping to a's range of y covers it.
    cdef mask no_gap = (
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
    cdef vec bottom = keep_where(no_gap, ay - a.half_height), top = keep_where(no_gap, ay + a.half_height)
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


cdef inline vec outline_integral(const Placed* p) noexcept nogil:
    """The shared area, with rounding noise: the integral up b's right edges, less that up its left ones."""
    return (
        edge_integral(p.x, p.y, p.cotangent, p.tangent, p.y_low, p.y_right, p.left, p.right)
        - edge_integral(-p.x, -p.y, -p.tangent, -p.cotangent, p.y_low, p.y_left, p.left, p.right)
    ) + (
        edge_integral(p.x, p.y, -p.tangent, -p.cotangent, p.y_right, p.y_high, p.left, p.right)
        - edge_integral(-p.x, -p.y, p.cotangent, p.tangent, p.y_left, p.y_high, p.left, p.right)
    )


cdef inline void intersect_rectangles(Rectangle** a, Rectangle** b, Py_ssize_t count, vec* areas) noexcept nogil:
    cdef Placed placed[BATCH]
    cdef Py_ssize_t i
    for i in range(count):
        place_rectangles(&placed[i], a[i], b[i])
    for i in range(count):
        areas[i] = outline_integral(&placed[i])
    for i in range(count):
        areas[i] = snap_area(areas[i], &a[i].size, &b[i].size)
