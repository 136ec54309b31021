# Two rectangles on common axes, so precisely that nearly coinciding sides cross in the right place.

from libc.float cimport DBL_EPSILON

from fastgeom._kernels.gradients.terms cimport ANGLE, HEIGHT, WIDTH, X, Y, Gradient
from fastgeom._kernels.shapes.rectangle cimport Rectangle
from fastgeom._kernels.simd.trigonometry cimport LARGEST_ANGLE, less_quarter_turns, nearest_quarter_turns
from fastgeom._kernels.simd.two_sum cimport rounding_error
from fastgeom._kernels.simd.vector cimport *


# On a's axes. Quarter turns of `b` and a mirror image bring the angle between the two into [0, pi / 4].
cdef struct Alignment:
    vec x, y  # b's centre, from a's
    vec cos, sin, versine  # of that angle; the versine is 1 - cos
    vec secant, cosecant
    vec half_width, half_height  # b's, after its quarter turns
    vec tolerance  # a distance that may be mere rounding
    vec mirror  # a sign bit, set where y is mirrored
    mask is_swapped  # b's width and height
    mask is_parallel


cdef inline vec precise_sine(vec rough, vec angle_a, vec angle_b) noexcept nogil:
    """A small sine has few right digits when it comes from two directions, so take it from the angles' difference."""
    cdef vec turn = angle_b - angle_a
    cdef vec rest = less_quarter_turns(turn, nearest_quarter_turns(turn)) + rounding_error(angle_b, -angle_a, turn)
    cdef mask is_small = below(magnitude(rough), splat(1e-4)) & below(magnitude(turn), splat(LARGEST_ANGLE))
    return choose(is_small, neg_mul_add(rest * rest, rest * splat(1.0 / 6), rest), rough)


cdef inline void align(Alignment* out, const Rectangle* a, const Rectangle* b, vec angle_a, vec angle_b) noexcept nogil:
    cdef vec c = mul_add(a.cos, b.cos, a.sin * b.sin), s = neg_mul_add(a.sin, b.cos, a.cos * b.sin)
    out.is_swapped = below(magnitude(c), magnitude(s))
    cdef vec sine = precise_sine(choose(out.is_swapped, -c ^ sign_bit(s), s ^ sign_bit(c)), angle_a, angle_b)
    out.mirror = sign_bit(sine)
    out.is_parallel = at_most(magnitude(sine), splat(32 * DBL_EPSILON))
    out.sin = choose(out.is_parallel, splat(0), magnitude(sine))
    out.versine = out.sin * out.sin / (splat(1) + maximum(magnitude(c), magnitude(s)))
    out.cos = splat(1) - out.versine
    out.cosecant = splat(1) / out.sin
    out.secant = choose(out.is_parallel, splat(1), splat(1) / maximum(magnitude(c), magnitude(s)))

    cdef vec dx = b.x - a.x, dy = b.y - a.y
    out.x = mul_add(dx, a.cos, dy * a.sin)
    out.y = neg_mul_add(dx, a.sin, dy * a.cos) ^ out.mirror
    out.half_width = choose(out.is_swapped, b.half_height, b.half_width)
    out.half_height = choose(out.is_swapped, b.half_width, b.half_height)
    cdef vec thinnest = minimum(minimum(a.half_width, a.half_height), minimum(b.half_width, b.half_height))
    out.tolerance = minimum((a.size.diameter + b.size.diameter) * splat(8 * DBL_EPSILON), thinnest * splat(0.5))


cdef inline void undo_alignment(Gradient* gradient, const Alignment* alignment, const Rectangle* a) noexcept nogil:
    """Turn derivatives on the common axes into those by the rows. b's X and Y follow from a's."""
    cdef vec x = gradient.a[X], y = gradient.a[Y] ^ alignment.mirror
    cdef vec width = gradient.b[WIDTH], height = gradient.b[HEIGHT]
    gradient.a[X], gradient.a[Y] = neg_mul_add(y, a.sin, x * a.cos), mul_add(y, a.cos, x * a.sin)
    gradient.b[X], gradient.b[Y] = -gradient.a[X], -gradient.a[Y]
    gradient.b[WIDTH] = choose(alignment.is_swapped, height, width)
    gradient.b[HEIGHT] = choose(alignment.is_swapped, width, height)
    gradient.a[ANGLE], gradient.b[ANGLE] = gradient.a[ANGLE] ^ alignment.mirror, gradient.b[ANGLE] ^ alignment.mirror
