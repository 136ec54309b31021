"""Find the values that boxes and scores may not hold."""

cimport numpy as cnp
from libc.math cimport isnan

from fastgeom._drivers.common.arguments cimport holds_float32
from fastgeom._drivers.common.dispatch cimport kernels

cnp.import_array()


cpdef Py_ssize_t first_invalid(cnp.ndarray values) noexcept:
    """The flat index of the first NaN, infinity or magnitude above 1e100 in a C-contiguous array, or -1."""
    cdef const char* data = cnp.PyArray_BYTES(values)
    cdef Py_ssize_t count = cnp.PyArray_SIZE(values), found
    cdef bint is_float32 = holds_float32(values)
    if count < 4096:  # quicker than releasing the GIL
        return kernels().shapes.first_invalid(data, count, is_float32)
    with nogil:
        found = kernels().shapes.first_invalid(data, count, is_float32)
    return found


cpdef Py_ssize_t first_nan(cnp.ndarray values) noexcept:
    """The index of the first NaN in a contiguous float32 or float64 array, or -1."""
    cdef const char* data = cnp.PyArray_BYTES(values)
    cdef bint is_float32 = holds_float32(values)
    cdef Py_ssize_t count = values.shape[0], i
    cdef int has_nan = 0
    if is_float32:  # with no exit, these loops are vectorised
        for i in range(count):
            has_nan |= isnan((<const float*>data)[i])
    else:
        for i in range(count):
            has_nan |= isnan((<const double*>data)[i])
    for i in range(count if has_nan else 0):
        if isnan((<const float*>data)[i] if is_float32 else (<const double*>data)[i]):
            return i
    return -1
