from libc.stdint cimport int32_t

from fastgeom._drivers.common.buffers cimport Buffer
from fastgeom._drivers.common.team cimport Worker
from fastgeom._kernels.points.table cimport BoxGrid, Detail, Grid, Link, PreparedBox
from fastgeom._kernels.shapes.table cimport Geometry, Shapes


# The memory behind a BoxGrid.
cdef cppclass OwnedGrid:
    Geometry geometry
    Buffer[PreparedBox] boxes
    Buffer[Detail] details
    Buffer[Grid] grids
    Buffer[int32_t] cells
    Buffer[Link] links


cdef bint build_grid(
    OwnedGrid* grid, Shapes boxes, const double* margin, Py_ssize_t points, Worker* worker
) noexcept nogil


cdef inline BoxGrid view_of(OwnedGrid* grid) noexcept nogil:
    cdef BoxGrid view
    view.geometry = grid.geometry
    view.boxes = grid.boxes.data
    view.details = grid.details.data
    view.grids = grid.grids.data
    view.cells = grid.cells.data
    view.links = grid.links.data
    view.outgrows_cache = grid.boxes.size * sizeof(PreparedBox) > 1 << 19  # a second-level cache
    return view
