cimport cython
cimport numpy as cnp

from fastgeom._drivers.common.arguments cimport first_frame
from fastgeom._drivers.common.team cimport Team
from fastgeom._kernels.shapes.table cimport POLYGON, RowFormat, Shapes


@cython.final
cdef class Boxes:
    cdef readonly cnp.ndarray rows
    cdef readonly object spec
    cdef readonly object source
    cdef RowFormat format


cpdef Boxes clean_boxes(value, spec, Py_ssize_t max_rows=*)


cdef inline Shapes shapes_of(Boxes boxes) noexcept:
    return first_frame(boxes.rows, boxes.format)


cdef inline Team team_to_measure(Boxes boxes, Team team):
    """One pair of polygons may take any time."""
    return team.with_long_steps() if boxes.format.geometry == POLYGON else team
