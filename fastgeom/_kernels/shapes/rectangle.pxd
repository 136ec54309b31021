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

# The right or the left half of b's outline, clamped to `a`: two edges, from b's lowest corner to its highest.
cdef struct Chain:
    vec x_low, x_middle, x_high
    vec y_middle


cdef inline vec angle_of(Rows* rows) noexcept nogil:
    cdef vec angle = column(rows, rows.format.angle_column)
    return -angle if rows.format.negates_angle else angle


cdef inline void read_rectangle(Rectangle* box, Rows* rows) noexcept nogil:
    box.x = column(rows, 0)
    box.y = column(rows, 1)
    cdef vec width = maximum(column(rows, rows.format.width_column), splat(0))
    cdef vec height = maximum(column(rows, rows.format.width_column + 1), splat(0))
    box.half_width = width * splat(0.5)
    box.half_height = height * splat(0.5)
    box.size.area = width * height
    box.size.diameter = mul_add(width, width, height * height)
    box.sin = angle_of(rows)


cdef inline void complete_rectangle(Rectangle* box) noexcept nogil:
    """`read_rectangle` has left the angle in `sin`, and the diameter squared."""
    box.size.diameter = root(box.size.diameter)
    set_direction(&box.cos, &box.sin, box.sin)


cdef inline Bounds rectangle_bounds(const Rectangle* box, vec content) noexcept nogil:
    """`content` is the area, or the volume of a prism on this footprint. Where it is 0 the shape is empty."""
    return padded_bounds(
        box.x, box.y, box.cos, box.sin, box.half_width, box.half_height, box.size.diameter, below(splat(0), content)
    )


cdef inline Pose pose_of(const Rectangle* a, const Rectangle* b) noexcept nogil:
    cdef vec dx = a.x - b.x, dy = a.y - b.y
    cdef vec c = mul_add(a.cos, b.cos, a.sin * b.sin)
    cdef vec s = neg_mul_add(a.sin, b.cos, a.cos * b.sin)
    cdef Pose pose
    pose.x = mul_add(dx, a.cos, dy * a.sin)
    pose.y = neg_mul_add(dx, a.sin, dy * a.cos) ^ sign_bit(c ^ s)
    pose.cos = maximum(magnitude(c), splat(1e-100))  # so that their reciprocals are finite
    pose.sin = maximum(magnitude(s), splat(1e-100))
    return pose


cdef inline vec chain_integral(Chain chain, vec y_low, vec y_high, vec lower_step, vec upper_step) noexcept nogil:
    """The integral of the clamped x along a chain, dy.

    On each edge the clamped x is a constant, a ramp and another constant. That has the same integral as one step at the
    middle of the ramp. `lower_step` and `upper_step` are the heights of those middles on the two edges' lines.
    """
    lower_step = clamp(lower_step, y_low, chain.y_middle)
    upper_step = clamp(upper_step, chain.y_middle, y_high)
    return mul_add(
        chain.x_middle, upper_step - lower_step,
        mul_add(chain.x_high, y_high - upper_step, chain.x_low * (lower_step - y_low)),
    )


cdef inline vec outline_integral(
    const Pose* pose, vec secant, vec cosecant, const Rectangle* a, const Rectangle* b
) noexcept nogil:
    """The shared area, with rounding noise: the integral up b's right chain, less that up its left one."""
    cdef vec c = pose.cos, s = pose.sin, tangent = s * secant, cotangent = c * cosecant
    cdef vec left = pose.x - a.half_width, right = pose.x + a.half_width
    cdef vec bottom = pose.y - a.half_height, top = pose.y + a.half_height

    # b's rightmost corner is (x, y), and its highest has the height `peak`. The other two are opposite.
    cdef vec x = mul_add(c, b.half_width, s * b.half_height)
    cdef vec y = neg_mul_add(c, b.half_height, s * b.half_width), peak = mul_add(c, b.half_height, s * b.half_width)
    cdef vec y_low = maximum(-peak, bottom), y_high = minimum(peak, top)
    cdef Chain east, west
    east.y_middle, west.y_middle = clamp(y, bottom, top), clamp(-y, bottom, top)

    # How far right and left `b` reaches within a's range of y. Unless that meets a's range of x, they are apart.
    cdef vec east_shift = east.y_middle - y, west_shift = west.y_middle + y
    cdef vec rightmost = minimum(mul_add(east_shift, cotangent, x), neg_mul_add(east_shift, tangent, x))
    cdef vec leftmost = maximum(mul_add(west_shift, cotangent, -x), neg_mul_add(west_shift, tangent, -x))
    cdef mask no_gap = below(left, rightmost) & below(leftmost, right) & below(y_low, y_high)
    east.x_middle, west.x_middle = minimum(rightmost, right), maximum(leftmost, left)

    # The edges' lines cross the x axis at +-`x_cut`, and the y axis at +-`y_cut`.
    cdef vec rising_x_cut = b.half_height * cosecant, falling_x_cut = b.half_width * secant
    cdef vec rising_y_cut = b.half_height * secant, falling_y_cut = b.half_width * cosecant
    east.x_low = clamp(mul_add(y_low, cotangent, rising_x_cut), left, right)
    east.x_high = clamp(neg_mul_add(y_high, tangent, falling_x_cut), left, right)
    west.x_low = clamp(neg_mul_add(y_low, tangent, -falling_x_cut), left, right)
    west.x_high = clamp(mul_add(y_high, cotangent, -rising_x_cut), left, right)

    cdef vec half_tangent = tangent * splat(0.5), half_cotangent = cotangent * splat(0.5)
    cdef vec up_east = chain_integral(
        east, y_low, y_high, mul_add(east.x_low + east.x_middle, half_tangent, -rising_y_cut),
        neg_mul_add(east.x_middle + east.x_high, half_cotangent, falling_y_cut),
    )
    cdef vec up_west = chain_integral(
        west, y_low, y_high, neg_mul_add(west.x_low + west.x_middle, half_cotangent, -falling_y_cut),
        mul_add(west.x_middle + west.x_high, half_tangent, rising_y_cut),
    )
    return keep_where(no_gap, up_east - up_west)


cdef inline void intersect_rectangles(Rectangle** a, Rectangle** b, Py_ssize_t count, vec* areas) noexcept nogil:
    cdef Pose poses[BATCH]
    cdef vec secants[BATCH]
    cdef vec cosecants[BATCH]
    cdef Py_ssize_t i
    for i in range(count):
        poses[i] = pose_of(a[i], b[i])
        secants[i], cosecants[i] = splat(1) / poses[i].cos, splat(1) / poses[i].sin
    for i in range(count):
        areas[i] = outline_integral(&poses[i], secants[i], cosecants[i], a[i], b[i])
    for i in range(count):
        areas[i] = snap_area(areas[i], &a[i].size, &b[i].size)
