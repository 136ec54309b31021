# What each geometry works out about a pair, and from which the gradient of every measure follows.

from fastgeom._kernels.simd.vector cimport *


cdef enum:
    MAX_FIELDS = 8

# The order of the derivatives of a box with an angle. A rectangle has the first five. Others follow their row.
cdef enum:
    X, Y, WIDTH, HEIGHT, ANGLE, Z, TALLNESS

# The derivatives of one quantity, by each field of `a` and of `b`.
cdef struct Gradient:
    vec a[MAX_FIELDS]
    vec b[MAX_FIELDS]

cdef struct Terms:
    vec shared, enclosing  # contents; the second only for GIoU
    Gradient of_shared, of_enclosing
    Gradient of_content  # each shape's own


cdef inline vec step(vec gap, vec tolerance) noexcept nogil:
    """1 above zero, 0 below it, and a half within the tolerance: what lies on the other's outline counts half."""
    return splat(0.5) + keep_where(below(tolerance, magnitude(gap)), splat(0.5) ^ sign_bit(gap))
