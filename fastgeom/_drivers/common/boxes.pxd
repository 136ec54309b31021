cimport cython
cimport numpy as cnp

from fastgeom._drivers.common.arguments cimport first_frame
from fastgeom._kernels.shapes.table cimport RowFormat, Shapes


@cython.final
cdef class Boxes:
    cdef readonly cnp.ndarray rows
    cdef readonly object reading
    cdef RowFormat format


cpdef Boxes clean_boxes(value, reading, Py_ssize_t max_rows=*)


cdef inline Shapes shapes_of(Boxes boxes) noexcept:
    return first_frame(boxes.rows, boxes.format)
