cimport numpy as cnp

from fastgeom._drivers.common.arguments cimport holds_float32


cpdef Py_ssize_t first_invalid(cnp.ndarray values) noexcept
cpdef Py_ssize_t first_nan(cnp.ndarray values) noexcept


cdef inline bint is_plain_floats(value) noexcept:
    if not cnp.PyArray_CheckExact(value):
        return False
    cdef cnp.ndarray array = <cnp.ndarray>value
    return (
        (holds_float32(array) or cnp.PyArray_TYPE(array) == cnp.NPY_FLOAT64)
        and cnp.PyArray_ISCARRAY_RO(array)  # contiguous, aligned and in native byte order
    )
