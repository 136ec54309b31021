# Element-wise float16 functions, computed in float32.

from libc.math cimport copysignf, fabsf, sqrtf


cdef extern from "half.h" nogil:
    void widen(const char* halves, float* floats)
    void narrow(const float* floats, char* halves)


cdef inline float nearest_even(float x) noexcept nogil:
    cdef float no_fraction_bits = 8388608  # 2**23
    return copysignf((fabsf(x) + no_fraction_bits) - no_fraction_bits, x)


cdef inline float sum_rounded_to_odd(float a, float b) noexcept nogil:
    """An inexact sum gets an odd last bit, so that rounding it again, to a half, is as good as rounding once."""
    cdef float total = a + b, b_share = total - a
    cdef float error = (a - (total - b_share)) + (b - b_share)
    cdef int32_t bits = read_at[int32_t](<const char*>&total)
    cdef int32_t is_inexact = fabsf(error) > 0, overshot = is_inexact & ((error < 0) != (total < 0))
    bits = (bits - overshot) | is_inexact
    return read_at[float](<const char*>&bits)


cdef inline float half_value(HalfFunction function, float x, float y, float z) noexcept nogil:
    if function == SQRT:
        return sqrtf(x)
    if function == FMA:
        return x * y + z  # the product of two halves is exact
    if function == EXACT_FMA:
        return sum_rounded_to_odd(x * y, z)
    cdef float whole = nearest_even(x), one = 1, zero = 0
    if function == FLOOR:
        return whole - (one if whole > x else zero)
    if function == CEIL:
        return -(-whole - (one if whole < x else zero))  # so that -0.7 gives -0
    return whole


cdef inline void in_float32(HalfFunction function, HalfBlock block) noexcept nogil:
    cdef float x[8]
    cdef float y[8]
    cdef float z[8]
    cdef Py_ssize_t group, i
    cdef bint is_ternary = function == FMA or function == EXACT_FMA
    for group in range(block.count // 8):
        widen(block.x + 16 * group, x)
        if is_ternary:
            widen(block.y + 16 * group, y)
            widen(block.z + 16 * group, z)
        for i in range(8):
            x[i] = half_value(function, x[i], y[i] if is_ternary else x[i], z[i] if is_ternary else x[i])
        narrow(x, block.out + 16 * group)


cdef inline void look_up(HalfBlock block) noexcept nogil:
    cdef uint16_t results[4]
    cdef Py_ssize_t group, i
    for group in range(block.count // 4):
        for i in range(4):
            results[i] = block.table[read_at[uint16_t](block.x + 8 * group + 2 * i)]
        memcpy(block.out + 8 * group, results, 8)


cdef inline void classify(HalfBlock block, int least, int most) noexcept nogil:
    """Whether the bits without the sign lie in a range."""
    cdef Py_ssize_t i
    for i in range(block.count):
        block.out[i] = <uint16_t>((read_at[uint16_t](block.x + 2 * i) & 0x7fff) - least) <= most - least


cdef void map_halves(HalfFunction function, HalfBlock block) noexcept nogil:
    # Each call has a constant function, so the compiler makes it a loop of its own.
    if function == IS_NAN:
        classify(block, 0x7c01, 0x7fff)
    elif function == IS_INF:
        classify(block, 0x7c00, 0x7c00)
    elif function == LOOK_UP:
        look_up(block)
    elif function == SQRT:
        in_float32(SQRT, block)
    elif function == FLOOR:
        in_float32(FLOOR, block)
    elif function == RINT:
        in_float32(RINT, block)
    elif function == CEIL:
        in_float32(CEIL, block)
    elif function == FMA:
        in_float32(FMA, block)
    else:
        in_float32(EXACT_FMA, block)
