"""Find numbers that no box may hold."""

cimport numpy as cnp

from fastgeom._drivers.arrays cimport holds_float32
from fastgeom._drivers.dispatch cimport kernels

cnp.import_array()


def first_invalid(cnp.ndarray values):
    """The flat index of the first NaN, infinity or magnitude above 1e100 in a C-contiguous array, or -1."""
    cdef const char* data = cnp.PyArray_BYTES(values)
    cdef Py_ssize_t count = cnp.PyArray_SIZE(values), found
    cdef bint is_float32 = holds_float32(values)
    with nogil:
        found = kernels().first_invalid(data, count, is_float32)
    return found
