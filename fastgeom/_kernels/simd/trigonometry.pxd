# The cosine and sine of a vector of angles.

from libc.math cimport cos, sin

from fastgeom._kernels.simd.vector cimport *


cdef enum:
    LARGEST_ANGLE = 1_000_000  # the range reduction is inexact past 2**20 quarter turns


cdef inline vec nearest_integer(vec x) noexcept nogil:
    cdef vec no_fraction_bits = splat(6755399441055744.0)  # 1.5 * 2**52
    return (x + no_fraction_bits) - no_fraction_bits


cdef inline double factorial(int n) noexcept nogil:
    cdef double product = 1
    cdef int i
    for i in range(2, n + 1):
        product *= i
    return product


cdef inline vec every_other_term(vec fourth_power, int first) noexcept nogil:
    cdef vec total = mul_add(splat(1 / factorial(first + 12)), fourth_power, splat(1 / factorial(first + 8)))
    total = mul_add(total, fourth_power, splat(1 / factorial(first + 4)))
    return mul_add(total, fourth_power, splat(1 / factorial(first)))


cdef inline vec alternating_series(vec square, int first) noexcept nogil:
    """Eight Taylor terms, 1/first! - x**2/(first + 2)! + ..., in two halves that do not wait for each other."""
    cdef vec fourth_power = square * square
    return neg_mul_add(every_other_term(fourth_power, first + 2), square, every_other_term(fourth_power, first))


cdef inline vec nearest_quarter_turns(vec angle) noexcept nogil:
    return nearest_integer(angle * splat(0.6366197723675814))  # the factor is 2 / pi


cdef inline vec less_quarter_turns(vec angle, vec quarter_turns) noexcept nogil:
    # pi / 2 in three parts. The first two have 33 bits, so their products are exact below 2**20 turns.
    cdef vec rest = neg_mul_add(quarter_turns, splat(1.5707963267341256), angle)
    rest = neg_mul_add(quarter_turns, splat(6.077100506303966e-11), rest)
    return neg_mul_add(quarter_turns, splat(2.0222662487959506e-21), rest)


cdef inline void set_direction(vec* cos_out, vec* sin_out, vec angle) noexcept nogil:
    """Return the cosine and sine, or minus both: a half turn changes no rectangle."""
    cdef vec quarter_turns = nearest_quarter_turns(angle), rest = less_quarter_turns(angle, quarter_turns)
    cdef vec square = rest * rest
    cdef vec sine = neg_mul_add(rest * square, alternating_series(square, 3), rest)
    cdef vec cosine = neg_mul_add(square, alternating_series(square, 2), splat(1))
    cdef vec half_turns = quarter_turns * splat(0.5)
    cdef mask odd = below(splat(0.25), magnitude(half_turns - nearest_integer(half_turns)))
    cos_out[0] = choose(odd, -sine, cosine)
    sin_out[0] = choose(odd, cosine, sine)

    cdef unsigned huge = lane_bits(below(splat(LARGEST_ANGLE), magnitude(angle)))  # those go to the C library
    cdef int lane
    if huge:
        for lane in range(LANES):
            if huge >> lane & 1:
                set_lane(cos_out[0], lane, cos(get_lane(angle, lane)))
                set_lane(sin_out[0], lane, sin(get_lane(angle, lane)))
