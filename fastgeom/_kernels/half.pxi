# Element-wise float16 functions, computed in float32.

from libc.math cimport ceilf, fabsf, floorf, rintf, sqrtf


cdef extern from "half.h" nogil:
    void widen(const char* halves, float* floats)
    void narrow(const float* floats, char* halves)

cdef enum:
    PREFETCH_BYTES = 2048  # set on the half benchmark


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
    if function == FLOOR:
        return floorf(x)
    if function == CEIL:
        return ceilf(x)
    return rintf(x)


cdef inline void in_float32(HalfFunction function, HalfBlock block, Py_ssize_t start, char* line) noexcept nogil:
    cdef float x[8]
    cdef float y[8]
    cdef float z[8]
    cdef Py_ssize_t group, i
    cdef bint is_ternary = function == FMA or function == EXACT_FMA
    for group in range(4):
        widen(block.x + start + 16 * group, x)
        if is_ternary:
            widen(block.y + start + 16 * group, y)
            widen(block.z + start + 16 * group, z)
        for i in range(8):
            x[i] = half_value(function, x[i], y[i] if is_ternary else x[i], z[i] if is_ternary else x[i])
        narrow(x, line + 16 * group)


cdef inline void look_up(const char* halves, const uint16_t* table, char* line) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(32):
        (<uint16_t*>line)[i] = table[read_at[uint16_t](halves + 2 * i)]


cdef inline void classify(const char* halves, int least, int most, char* line) noexcept nogil:
    """Whether the bits without the sign lie in a range."""
    cdef Py_ssize_t i
    for i in range(64):
        line[i] = <uint16_t>((read_at[uint16_t](halves + 2 * i) & 0x7fff) - least) <= most - least


cdef inline void map_lines(HalfFunction function, HalfBlock block) noexcept nogil:
    """One cache line of results at a time."""
    cdef uint16_t results[32]
    cdef char* line = <char*>results
    cdef Py_ssize_t i, per_line = 64 if function == IS_NAN or function == IS_INF else 32
    for i in range(block.count // per_line):
        prefetch(block.x + 2 * per_line * i + PREFETCH_BYTES)
        if function == IS_NAN:
            classify(block.x + 128 * i, 0x7c01, 0x7fff, line)
        elif function == IS_INF:
            classify(block.x + 128 * i, 0x7c00, 0x7c00, line)
        elif function == LOOK_UP:
            look_up(block.x + 64 * i, block.table, line)
        else:
            in_float32(function, block, 64 * i, line)
        if block.streams:
            stream_line(block.out + 64 * i, line)
        else:
            memcpy(block.out + 64 * i, line, 64)


cdef void map_halves(HalfFunction function, HalfBlock block) noexcept nogil:
    # Each call has a constant function, so the compiler makes it a loop of its own.
    if function == IS_NAN:
        map_lines(IS_NAN, block)
    elif function == IS_INF:
        map_lines(IS_INF, block)
    elif function == LOOK_UP:
        map_lines(LOOK_UP, block)
    elif function == SQRT:
        map_lines(SQRT, block)
    elif function == FLOOR:
        map_lines(FLOOR, block)
    elif function == RINT:
        map_lines(RINT, block)
    elif function == CEIL:
        map_lines(CEIL, block)
    elif function == FMA:
        map_lines(FMA, block)
    else:
        map_lines(EXACT_FMA, block)
