# The cells of a grid that a box may touch. A long, turned box touches few of those in its axis-aligned bounds.

from libc.math cimport fabs
from libc.stdint cimport int32_t

from fastgeom._kernels.points.table cimport Axis, Extent, Grid, PreparedBox, cell_of


# From the first cell to the last, both included.
cdef struct Cells:
    int32_t first, last

# The points between two opposite sides of a box. From the box's centre, at height y, x is slope * y +- reach.
cdef struct Strip:
    double slope, reach

cdef struct Footprint:
    Cells columns, rows, layers  # of the axis-aligned bounds
    bint is_slanted  # then the rest is set, and each row has its own columns
    double x, y, row_height, y_pad
    Strip strips[2]


cdef inline Py_ssize_t cell_count(Cells cells) noexcept nogil:
    return cells.last - cells.first + 1


cdef inline Cells cells_between(Axis axis, double low, double high) noexcept nogil:
    return Cells(cell_of(axis, low), cell_of(axis, high))


cdef inline void find_footprint(
    Footprint* footprint, const Grid* grid, const PreparedBox* box, const Extent* extent
) noexcept nogil:
    footprint.columns = cells_between(grid.x, extent.low[0], extent.high[0])
    footprint.rows = cells_between(grid.y, extent.low[1], extent.high[1])
    footprint.layers = cells_between(grid.z, extent.low[2], extent.high[2]) if grid.z.cells > 1 else Cells(0, 0)
    cdef double c = box.direction[0], s = box.direction[1], dx = box.half_size[0], dy = box.half_size[1]
    # Row by row is slower, so it must at least halve the area.
    footprint.is_slanted = (
        min(cell_count(footprint.columns), cell_count(footprint.rows)) > 4 and min(fabs(c), fabs(s)) > 1e-9
        and 8 * dx * dy < (extent.high[0] - extent.low[0]) * (extent.high[1] - extent.low[1])
    )
    if not footprint.is_slanted:
        return
    # The pads are far beyond the rounding in the inside test, in `cell_of`, and here.
    cdef double pad = 1e-12 * (dx + dy)
    footprint.x, footprint.y, footprint.row_height = box.centre[0], box.centre[1], 1 / grid.y.scale
    footprint.y_pad = 1e-14 * (fabs(grid.y.origin) + fabs(footprint.y) + grid.y.cells * footprint.row_height)
    footprint.strips[0] = Strip(-s / c, (dx + pad) / fabs(c))
    footprint.strips[1] = Strip(c / s, (dy + pad) / fabs(s))


cdef inline Cells columns_in_row(const Footprint* footprint, const Grid* grid, int32_t row) noexcept nogil:
    """The result may be empty. The outer rows reach to infinity, and so get all the columns."""
    cdef Cells columns = footprint.columns, in_strip
    if not footprint.is_slanted or row == 0 or row == grid.y.cells - 1:
        return columns
    cdef double middle = grid.y.origin + (row - 0.5) * footprint.row_height - footprint.y, x, reach
    cdef int i
    for i in range(2):
        x, reach = footprint.strips[i].slope * middle, reach_in_row(footprint, i)
        in_strip = cells_between(grid.x, footprint.x + (x - reach), footprint.x + (x + reach))
        columns = Cells(max(columns.first, in_strip.first), min(columns.last, in_strip.last))
    return columns


cdef inline double reach_in_row(const Footprint* footprint, int i) noexcept nogil:
    return footprint.strips[i].reach + fabs(footprint.strips[i].slope) * (footprint.row_height / 2 + footprint.y_pad)


cdef inline double max_cells(const Footprint* footprint, const Grid* grid) noexcept nogil:
    """An upper bound on the number of cells, found without a pass over the rows."""
    cdef double columns = cell_count(footprint.columns), rows = cell_count(footprint.rows), area = columns * rows
    if footprint.is_slanted:
        area = min(area, rows * row_width(footprint, grid) + 2 * columns)
    return area * cell_count(footprint.layers)


cdef inline double row_width(const Footprint* footprint, const Grid* grid) noexcept nogil:
    """The most cells in an inner row of a slanted footprint."""
    return 2 * min(reach_in_row(footprint, 0), reach_in_row(footprint, 1)) * grid.x.scale + 2
