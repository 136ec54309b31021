# Python's arguments, as the structs that the kernels take. The public functions have checked them already.

cimport numpy as cnp
from libcpp.vector cimport vector

from fastgeom._kernels.ranges cimport Range
from fastgeom._kernels.shapes.table cimport RowFormat, Shapes


cdef inline int read_ranges(vector[Range]& ranges, object pairs) except -1:
    """Append a plan's ranges, less the empty ones."""
    cdef Range one
    for one.start, one.stop in pairs:
        if one.start < one.stop:
            ranges.push_back(one)
    return 0


cdef inline bint holds_float32(cnp.ndarray array) noexcept:
    return cnp.PyArray_TYPE(array) == cnp.NPY_FLOAT32


cdef inline Shapes first_frame(cnp.ndarray rows, RowFormat format) noexcept:
    """The rows of an array of shape (..., n, columns), at index 0 of every batch axis."""
    cdef Shapes shapes
    shapes.data = cnp.PyArray_BYTES(rows)
    shapes.count = rows.shape[rows.ndim - 2]
    shapes.stride = rows.strides[rows.ndim - 2]
    shapes.is_float32 = holds_float32(rows)
    shapes.format = format
    return shapes


cdef inline void* data_of(cnp.ndarray array) noexcept:
    """NULL for None."""
    return NULL if array is None else cnp.PyArray_DATA(array)
