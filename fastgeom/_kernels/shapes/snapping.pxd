# Removing rounding noise from a shared area, so that touching shapes give exactly 0 and identical ones exactly 1.

from libc.float cimport DBL_EPSILON

from fastgeom._kernels.simd.vector cimport *


cdef struct Size:
    vec area, diameter


cdef inline vec snap(vec shared, vec limit, vec tolerance) noexcept nogil:
    """Round a value to 0 or to `limit` if it is within the tolerance of that end, or beyond it."""
    cdef vec margin = minimum(tolerance, limit * splat(0.5))
    return keep_where(below(margin, shared), choose(below(shared, limit - margin), shared, limit))


cdef inline vec area_tolerance(const Size* a, const Size* b) noexcept nogil:
    """Well above the rounding error of the area formulas, and under half of the documented error bound."""
    return a.diameter * b.diameter * splat(16 * DBL_EPSILON)


cdef inline vec snap_area(vec shared, const Size* a, const Size* b) noexcept nogil:
    return snap(shared, minimum(a.area, b.area), area_tolerance(a, b))
