# NumPy arrays and plans, as the kernels want them. The callers have checked them already.

cimport numpy as cnp
from libcpp.vector cimport vector

from fastgeom._kernels.table cimport Layout, Range, Shapes


cdef inline int read_ranges(vector[Range]& ranges, object pairs) except -1:
    cdef Range one
    for one.start, one.stop in pairs:
        if one.start < one.stop:
            ranges.push_back(one)
    return 0


cdef inline bint holds_float32(cnp.ndarray array) noexcept:
    return cnp.PyArray_TYPE(array) == cnp.NPY_FLOAT32


cdef inline Shapes first_frame(cnp.ndarray rows, Layout layout) noexcept:
    """The shapes along the last axis but one."""
    cdef Shapes shapes
    shapes.data = cnp.PyArray_BYTES(rows)
    shapes.count = rows.shape[rows.ndim - 2]
    shapes.stride = rows.strides[rows.ndim - 2]
    shapes.is_float32 = holds_float32(rows)
    shapes.layout = layout
    return shapes


cdef inline double number_at(Shapes shapes, Py_ssize_t row, int column) noexcept nogil:
    cdef const char* address = shapes.data + row * shapes.stride
    return (<const float*>address)[column] if shapes.is_float32 else (<const double*>address)[column]


cdef inline object new_memory(Py_ssize_t size, char** free):
    """Room for up to eight `carve`s. It is an array because NumPy asks for huge pages, which fault far less often."""
    cdef cnp.npy_intp length = size + 8 * 64
    cdef cnp.ndarray memory = cnp.PyArray_EMPTY(1, &length, cnp.NPY_UINT8, 0)
    free[0] = cnp.PyArray_BYTES(memory)
    return memory


cdef inline char* carve(char** free, Py_ssize_t size) noexcept nogil:
    cdef char* start = free[0] + -<size_t>free[0] % 64
    free[0] = start + size
    return start
