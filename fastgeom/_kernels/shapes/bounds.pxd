# Axis-aligned bounding boxes.

from libc.math cimport INFINITY

from fastgeom._kernels.simd.vector cimport *


# An empty shape's bounds are inside out (left > right), so they meet nothing.
cdef struct Bounds:
    vec left, right, bottom, top


cdef inline mask meet(const Bounds* a, const Bounds* b) noexcept nogil:
    return (
        at_most(a.left, b.right) & at_most(b.left, a.right)
        & at_most(a.bottom, b.top) & at_most(b.bottom, a.top)
    )


cdef inline Bounds common_part(const Bounds* a, const Bounds* b) noexcept nogil:
    """It may be inside out. Even then, whatever meets it meets both."""
    cdef Bounds common
    common.left, common.right = maximum(a.left, b.left), minimum(a.right, b.right)
    common.bottom, common.top = maximum(a.bottom, b.bottom), minimum(a.top, b.top)
    return common


cdef inline Bounds padded_bounds(
    vec x, vec y, vec cos, vec sin, vec half_width, vec half_height, vec diameter, mask is_filled
) noexcept nogil:
    """A rotated rectangle's bounds, padded well past rounding error so that they never reject a true overlap."""
    cdef vec pad = choose(is_filled, diameter * splat(1e-12), splat(-INFINITY))
    cdef vec c = magnitude(cos), s = magnitude(sin)
    cdef vec reach_x = mul_add(c, half_width, mul_add(s, half_height, pad))
    cdef vec reach_y = mul_add(s, half_width, mul_add(c, half_height, pad))
    cdef Bounds bounds
    bounds.left = x - reach_x
    bounds.right = x + reach_x
    bounds.bottom = y - reach_y
    bounds.top = y + reach_y
    return bounds
