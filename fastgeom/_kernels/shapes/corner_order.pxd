# Putting the corners of a self-crossing quadrilateral in order. Crossing or not changes the area by a whole
# triangle, so it is decided exactly.

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, fma

from fastgeom._kernels.simd.two_sum cimport rounding_error
from fastgeom._kernels.simd.vector cimport get_lane, set_lane, vec


cdef inline int exact_turn(const double* x, const double* y, int a, int b, int c) noexcept nogil:
    """The exact sign of the triangle's area. Its six products are summed as one of Shewchuk's expansions."""
    cdef double factors[6]
    cdef double cofactors[6]
    factors[:] = [x[a], -x[a], x[b], -x[b], x[c], -x[c]]
    cofactors[:] = [y[b], y[c], y[c], y[a], y[a], y[b]]
    cdef double parts[12]  # by rising magnitude, with zeros anywhere
    cdef double carry, total
    cdef int i, j
    for i in range(12):
        carry = factors[i // 2] * cofactors[i // 2]
        if i % 2:
            carry = fma(factors[i // 2], cofactors[i // 2], -carry)
        for j in range(i):
            total = carry + parts[j]
            parts[j] = rounding_error(carry, parts[j], total)
            carry = total
        parts[i] = carry
    for i in range(11, -1, -1):
        if parts[i] != 0:
            return 1 if parts[i] > 0 else -1
    return 0


cdef inline int turn_at(const double* x, const double* y, int corner) noexcept nogil:
    """1 where the outline turns left, -1 where it turns right, and 0 where it does neither."""
    cdef int before = (corner + 3) % 4, after = (corner + 1) % 4
    cdef double plus = (x[corner] - x[before]) * (y[after] - y[corner])
    cdef double minus = (y[corner] - y[before]) * (x[after] - x[corner])
    if fabs(plus - minus) < 4 * DBL_EPSILON * (fabs(plus) + fabs(minus)):
        return exact_turn(x, y, before, corner, after)
    return (plus > minus) - (plus < minus)


cdef inline int untangle(double* x, double* y) noexcept nogil:
    """Reorder four corners if their edges cross, and collapse them to a point if they are all in line.

    Give the corner that changed places with the next, or 0.
    """
    cdef int turns[4]
    cdef int i
    for i in range(4):
        turns[i] = turn_at(x, y, i)
    # Two left turns and then two right ones, from whichever corner, make a figure of eight.
    if turns[0] * turns[2] < 0 and turns[1] * turns[3] < 0:
        i = 2 if turns[0] == turns[1] else 1
        x[i], y[i], x[i + 1], y[i + 1] = x[i + 1], y[i + 1], x[i], y[i]
        return i
    if turns[0] == turns[1] == turns[2] == turns[3] == 0:
        for i in range(1, 4):
            x[i], y[i] = x[0], y[0]
    return 0


cdef inline int untangle_lane(vec* xs, vec* ys, int lane) noexcept nogil:
    cdef double x[4]
    cdef double y[4]
    cdef int i
    for i in range(4):
        x[i], y[i] = get_lane(xs[i], lane), get_lane(ys[i], lane)
    cdef int swapped = untangle(x, y)
    for i in range(4):
        set_lane(xs[i], lane, x[i])
        set_lane(ys[i], lane, y[i])
    return swapped
