"""Find the values that boxes and scores may not hold."""

cimport numpy as cnp
from cpython.pyport cimport PY_SSIZE_T_MAX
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


cdef inline bint is_plain_floats(value) noexcept:
    if not cnp.PyArray_CheckExact(value):
        return False
    cdef cnp.ndarray array = <cnp.ndarray>value
    return (
        (holds_float32(array) or cnp.PyArray_TYPE(array) == cnp.NPY_FLOAT64)
        and cnp.PyArray_ISCARRAY_RO(array)  # contiguous, aligned and in native byte order
    )


cpdef bint is_clean(value, Py_ssize_t columns, Py_ssize_t max_rows=PY_SSIZE_T_MAX) noexcept:
    """Whether it is an array of valid rows that the kernels can read as it is."""
    if not is_plain_floats(value):
        return False
    cdef cnp.ndarray rows = <cnp.ndarray>value
    return (
        rows.ndim > 0 and rows.shape[rows.ndim - 1] == columns
        and (rows.ndim == 1 or rows.shape[rows.ndim - 2] <= max_rows)
        and first_invalid(rows) < 0
    )


cpdef Py_ssize_t first_nan(cnp.ndarray values) noexcept:
    """The index of the first NaN in a contiguous float32 or float64 array, or -1."""
    cdef const char* data = cnp.PyArray_BYTES(values)
    cdef bint is_float32 = holds_float32(values)
    cdef Py_ssize_t i
    for i in range(values.shape[0]):
        if isnan((<const float*>data)[i] if is_float32 else (<const double*>data)[i]):
            return i
    return -1


def are_clean_detections(boxes, Py_ssize_t columns, Py_ssize_t max_rows, scores, threshold):
    """Whether one set of boxes, its scores and a threshold are all valid, and need no conversion."""
    return (
        type(threshold) is float and 0 <= <double>threshold <= 1
        and is_clean(boxes, columns, max_rows) and (<cnp.ndarray>boxes).ndim == 2
        and is_plain_floats(scores) and (<cnp.ndarray>scores).ndim == 1
        and (<cnp.ndarray>scores).shape[0] == (<cnp.ndarray>boxes).shape[0]
        and first_nan(scores) < 0
    )
