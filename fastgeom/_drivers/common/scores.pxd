# Each row's score, as an unsigned key that falls as the score rises.

cimport numpy as cnp
from libc.stdint cimport uint32_t, uint64_t

from fastgeom._kernels.compiler cimport read_at


cdef struct Scores:
    const char* data
    Py_ssize_t item_size
    bint is_float, is_signed  # an integer has 64 bits


cdef inline Scores scores_of(cnp.ndarray scores) noexcept:
    cdef Scores result
    result.data, result.item_size = cnp.PyArray_BYTES(scores), cnp.PyArray_ITEMSIZE(scores)
    result.is_float, result.is_signed = cnp.PyArray_ISFLOAT(scores), cnp.PyArray_ISSIGNED(scores)
    return result


cdef inline uint64_t falling_key(Scores scores, Py_ssize_t row) noexcept nogil:
    """Both zeros get the same key. For a float32 the key's low half is zero, which the radix sort skips."""
    cdef const char* address = scores.data + row * scores.item_size
    cdef uint64_t sign = <uint64_t>1 << 63
    cdef uint64_t bits = read_at[uint64_t](address) if scores.item_size == 8 else (
        <uint64_t>read_at[uint32_t](address) << 32
    )
    if scores.is_float:
        return bits if bits & sign else sign - bits
    return ~(bits ^ sign) if scores.is_signed else ~bits
