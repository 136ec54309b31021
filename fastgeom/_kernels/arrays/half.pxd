# Element-wise float16 functions, computed in float32.

from libc.math cimport INFINITY, ceilf, fabsf, floorf, fmaf, rintf, sqrtf
from libc.stdint cimport int32_t, uint16_t, uint32_t
from libc.string cimport memcpy

from fastgeom._kernels.arrays.table cimport HalfBlock
from fastgeom._kernels.compiler cimport flattened_void, prefetch, read_at
from fastgeom._kernels.enums cimport HalfFunction
from fastgeom._kernels.simd.half cimport COMPUTES_HALF_EXP, HALF_LANES, narrow, widen
from fastgeom._kernels.simd.shuffle cimport stream_line
from fastgeom._kernels.simd.two_sum cimport rounding_error


cdef enum:
    PREFETCH_BYTES = 2048  # tuned on the float16 benchmark


cdef inline float sum_rounded_to_odd(float a, float b) noexcept nogil:
    """Add with round-to-odd, so that the later rounding to float16 has no double-rounding error."""
    cdef float total = a + b, error = rounding_error(a, b, total)
    cdef int32_t bits = read_at[int32_t](<const char*>&total)
    cdef int32_t is_inexact = fabsf(error) > 0, overshot = is_inexact & ((error < 0) != (total < 0))
    bits = (bits - overshot) | is_inexact
    return read_at[float](<const char*>&bits)


cdef inline float exponential(float x) noexcept nogil:
    """2**n times a polynomial. For every half it rounds to the table's value, which a test holds it to."""
    cdef float shift = 12583039  # adding 1.5 * 2**23 + 127 rounds to n, and leaves 2**n's exponent in the low bits
    cdef float shifted = fmaf(x, 1.442695, shift), rest = fmaf(shifted - shift, -0.6931472, x), square = rest * rest
    cdef uint32_t bits = read_at[uint32_t](<const char*>&shifted) << 23
    cdef float power = read_at[float](<const char*>&bits)
    cdef float series = fmaf(fmaf(0.00833701, rest, 0.041897308), square, fmaf(0.16667096, rest, 0.4999924))
    cdef float result = fmaf(fmaf(series, square, rest), power, power)
    return <float>INFINITY if x > <float>12 else <float>0 if x < <float>-18 else result


cdef inline float half_value(HalfFunction function, float x, float y, float z) noexcept nogil:
    if function == HalfFunction.EXP:
        return exponential(x)
    if function == HalfFunction.SQRT:
        return sqrtf(x)
    if function == HalfFunction.FMA:
        return x * y + z  # the product of two halves is exact
    if function == HalfFunction.EXACT_FMA:
        return sum_rounded_to_odd(x * y, z)
    if function == HalfFunction.FLOOR:
        return floorf(x)
    if function == HalfFunction.CEIL:
        return ceilf(x)
    return rintf(x)


cdef inline void in_float32(HalfFunction function, HalfBlock block, Py_ssize_t start, char* line) noexcept nogil:
    cdef float x[HALF_LANES]
    cdef float y[HALF_LANES]
    cdef float z[HALF_LANES]
    cdef Py_ssize_t group, offset, i
    cdef bint is_ternary = function == HalfFunction.FMA or function == HalfFunction.EXACT_FMA
    for group in range(32 // HALF_LANES):
        offset = 2 * HALF_LANES * group
        widen(block.x + start + offset, x)
        if is_ternary:
            widen(block.y + start + offset, y)
            widen(block.z + start + offset, z)
        for i in range(HALF_LANES):
            x[i] = half_value(function, x[i], y[i] if is_ternary else x[i], z[i] if is_ternary else x[i])
        narrow(x, line + offset)


cdef inline void look_up(const char* halves, const uint16_t* table, char* line) noexcept nogil:
    """Eight at a time: the compiler builds its vectors lane by lane, and wider ones take longer."""
    cdef uint16_t indices[8]
    cdef Py_ssize_t group, i
    for group in range(4):
        memcpy(indices, halves + 16 * group, 16)
        for i in range(8):
            (<uint16_t*>line)[8 * group + i] = table[indices[i]]


cdef inline void classify(const char* halves, int low, int high, char* line) noexcept nogil:
    """Test whether each half's bits, less the sign, lie from `low` to `high`."""
    cdef Py_ssize_t i
    for i in range(64):
        line[i] = <uint16_t>((read_at[uint16_t](halves + 2 * i) & 0x7fff) - low) <= high - low


cdef inline void map_lines(HalfFunction function, HalfBlock block) noexcept nogil:
    """One cache line of results at a time."""
    cdef uint16_t results[32]
    cdef char* line = <char*>results
    cdef Py_ssize_t i, per_line = 64 if function == HalfFunction.IS_NAN or function == HalfFunction.IS_INF else 32
    for i in range(block.count // per_line):
        prefetch(block.x + 2 * per_line * i + PREFETCH_BYTES)
        if function == HalfFunction.IS_NAN:
            classify(block.x + 128 * i, 0x7c01, 0x7fff, line)
        elif function == HalfFunction.IS_INF:
            classify(block.x + 128 * i, 0x7c00, 0x7c00, line)
        elif function == HalfFunction.LOOK_UP:
            look_up(block.x + 64 * i, block.table, line)
        else:
            in_float32(function, block, 64 * i, line)
        if block.streams:
            stream_line(block.out + 64 * i, line)
        else:
            memcpy(block.out + 64 * i, line, 64)


cdef inline flattened_void map_halves(HalfFunction function, HalfBlock block) noexcept nogil:
    # Passing the function as a constant lets the compiler make a separate loop for each, with no branches in it.
    if function == HalfFunction.IS_NAN:
        map_lines(HalfFunction.IS_NAN, block)
    elif function == HalfFunction.IS_INF:
        map_lines(HalfFunction.IS_INF, block)
    elif function == HalfFunction.EXP and COMPUTES_HALF_EXP:
        map_lines(HalfFunction.EXP, block)
    elif function == HalfFunction.LOOK_UP or function == HalfFunction.EXP:
        map_lines(HalfFunction.LOOK_UP, block)
    elif function == HalfFunction.SQRT:
        map_lines(HalfFunction.SQRT, block)
    elif function == HalfFunction.FLOOR:
        map_lines(HalfFunction.FLOOR, block)
    elif function == HalfFunction.RINT:
        map_lines(HalfFunction.RINT, block)
    elif function == HalfFunction.CEIL:
        map_lines(HalfFunction.CEIL, block)
    elif function == HalfFunction.FMA:
        map_lines(HalfFunction.FMA, block)
    else:
        map_lines(HalfFunction.EXACT_FMA, block)
