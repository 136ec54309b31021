"""MurmurHash3_x86_32 as CANN's tiling cache has it."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport uint8_t, uint32_t


cdef inline uint32_t rotate(uint32_t word, int bits) noexcept nogil:
    return word << bits | word >> (32 - bits)


cdef inline uint32_t scrambled(const uint8_t* data, int count) noexcept nogil:
    """Mix up to four bytes, read as a little-endian word."""
    cdef uint32_t word = 0
    cdef int i
    for i in range(count):
        word |= <uint32_t>data[i] << 8 * i
    return rotate(word * 0xcc9e2d51U, 15) * 0x1b873593U


def hash_bytes(data, uint32_t state):
    cdef Py_buffer view
    cdef Py_ssize_t i
    PyObject_GetBuffer(data, &view, PyBUF_SIMPLE)
    with nogil:
        for i in range(view.len // 4):
            state = rotate(state ^ scrambled(<const uint8_t*>view.buf + 4 * i, 4), 13) * 5 + 0xe6546b64U
    # The quirk: the standard hash takes its last bytes from the end of the data, and this one from the start.
    state ^= scrambled(<const uint8_t*>view.buf, view.len % 4) ^ <uint32_t>view.len
    PyBuffer_Release(&view)
    state = (state ^ state >> 16) * 0x85ebca6bU
    state = (state ^ state >> 13) * 0xc2b2ae35U
    return <uint32_t>(state ^ state >> 16)  # Cython types the expression as long, which has 32 bits on Windows
