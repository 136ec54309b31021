# Several working arrays in one allocation: `reserve` each, `allocate` once, and add each offset to the base.

cimport numpy as cnp

from fastgeom._kernels.compiler cimport CACHE_LINE, ceil_div


cdef inline Py_ssize_t reserve(Py_ssize_t* total, Py_ssize_t size) noexcept nogil:
    """Add room for `size` bytes to the total, and return their offset, which is on a cache line."""
    cdef Py_ssize_t offset = total[0]
    total[0] += ceil_div(size, CACHE_LINE) * CACHE_LINE
    return offset


cdef inline object allocate(Py_ssize_t total, char** base):
    """Return the object that owns the memory. NumPy allocates it, as its huge pages mean fewer page faults."""
    cdef cnp.npy_intp length = total + CACHE_LINE
    cdef cnp.ndarray memory = cnp.PyArray_EMPTY(1, &length, cnp.NPY_UINT8, 0)
    base[0] = cnp.PyArray_BYTES(memory) + -<size_t>cnp.PyArray_BYTES(memory) % CACHE_LINE
    return memory
