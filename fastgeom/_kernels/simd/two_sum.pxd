# The exact error of a floating-point addition.

from fastgeom._kernels.simd.vector cimport vec

ctypedef fused Number:
    float
    double
    vec


cdef inline Number rounding_error(Number a, Number b, Number total) noexcept nogil:
    """Return a + b - total exactly, where total is the rounded sum (Knuth's two-sum)."""
    cdef Number b_share = total - a
    return (a - (total - b_share)) + (b - b_share)
