"""A grid over the footprints of shapes, whose cells list the boxes that may hold their points.

Any grid gives the right answer, as its outer cells reach to infinity. For speed it spans only the typical boxes,
and a cell that still has many gets a finer grid of its own. Where boxes are stacked, a grid has layers in z too.
"""

from libc.math cimport INFINITY, cbrt, sqrt
from libc.string cimport memset
from libcpp.algorithm cimport nth_element

from fastgeom._drivers.common.dispatch cimport kernels
from fastgeom._drivers.common.team cimport is_interrupted
from fastgeom._drivers.points.footprint cimport (
    Cells, Footprint, cell_count, columns_in_row, find_footprint, max_cells,
)
from fastgeom._kernels.points.table cimport Axis, Extent, has_details
from fastgeom._kernels.shapes.table cimport slice_shapes


cdef enum:
    # More cells send fewer points to the exact test, but cost more to build and to keep in the cache.
    CELLS_PER_BOX = 96
    POINTS_PER_CELL = 6
    CROWDED = 12  # a cell with this many narrow boxes may get a finer grid
    FINER_CELLS_PER_BOX = 4
    MAX_DEPTH = 8
    PREPARED_AT_ONCE = 1024  # boxes
    STACKED = 3  # boxes to a footprint; fewer need no layers
    SAMPLE = 64  # boxes that decide what is typical

# Where most of some boxes lie, and their median extent along each axis.
cdef struct Typical:
    Extent span
    double size[3]
    Py_ssize_t count

cdef cppclass Builder:
    OwnedGrid* grid
    Buffer[Extent] extents
    # For each link, the number of narrow boxes from it to the end of its list. A narrow box spans at most two cells
    # in x or y, or is above or below the next box on the list. A finer grid can separate only those.
    Buffer[int32_t] narrow_counts
    Worker* worker
    double budget  # how many more times a box may be listed in a cell; it bounds both time and memory
    double allowance  # how much of the budget a finer grid may spend on each of its boxes


cdef bint share_a_height(Builder* builder, const int32_t* members, Py_ssize_t count) noexcept nogil:
    cdef double highest_low = -INFINITY, lowest_high = INFINITY
    cdef Py_ssize_t i
    for i in range(count):
        highest_low = max(highest_low, builder.extents[members[i]].low[2])
        lowest_high = min(lowest_high, builder.extents[members[i]].high[2])
    return highest_low < lowest_high


cdef double median_size(Builder* builder, const int32_t* members, Py_ssize_t count, int axis) noexcept nogil:
    cdef double sizes[9]  # a rough figure will do
    cdef const Extent* extent
    cdef Py_ssize_t i
    for i in range(9):
        extent = &builder.extents[members[i * count // 9]]
        sizes[i] = extent.high[axis] - extent.low[axis]
    nth_element(&sizes[0], &sizes[4], &sizes[0] + 9)
    return sizes[4]


cdef Typical find_typical(Builder* builder, const int32_t* members, Py_ssize_t count, Extent within) noexcept nogil:
    """The span leaves out the outliers: those over 4 interquartile ranges beyond the quartiles."""
    cdef double lows[SAMPLE]
    cdef double highs[SAMPLE]
    cdef Py_ssize_t i, taken = min(count, <Py_ssize_t>SAMPLE), quarter = taken // 4
    cdef double low, high, fence
    cdef const Extent* extent
    cdef Typical typical
    cdef Extent* span = &typical.span
    cdef int axis
    typical.count, typical.span = count, within
    typical.size[2] = INFINITY
    cdef bint is_flat = share_a_height(builder, members, count)  # then z is of no use, and needs no statistics
    if is_flat:
        span.low[2] = span.high[2] = 0
    for axis in range(2 if is_flat else 3):
        typical.size[axis] = 1 if is_flat else median_size(builder, members, count, axis)
        for i in range(taken):
            extent = &builder.extents[members[i * count // taken]]
            lows[i], highs[i] = extent.low[axis], extent.high[axis]
        nth_element(&lows[0], &lows[0] + quarter, &lows[0] + taken)
        nth_element(&highs[0], &highs[0] + taken - 1 - quarter, &highs[0] + taken)
        low, high = lows[quarter], highs[taken - 1 - quarter]
        fence = 4 * (high - low)
        span.low[axis], span.high[axis] = low, high
        for i in range(count):
            extent = &builder.extents[members[i]]
            if low - fence <= extent.low[axis] and extent.high[axis] <= high + fence:
                span.low[axis] = min(span.low[axis], extent.low[axis])
                span.high[axis] = max(span.high[axis], extent.high[axis])
        span.low[axis], span.high[axis] = max(span.low[axis], within.low[axis]), min(span.high[axis], within.high[axis])
    return typical


cdef Axis axis_over(double low, double high, double cells) noexcept nogil:
    cdef Axis axis
    axis.cells = <int32_t>cells + 2
    axis.origin = low
    axis.scale = (axis.cells - 2) * (1 - 1e-9) / max(high - low, 1e-200)  # `high` stays out of the last cell
    return axis


cdef double layers_for(const Typical* typical, double cells) noexcept nogil:
    """Return the number of layers that makes the cells about the shape of a box, or 1 if the boxes are not stacked."""
    cdef double across[3]  # the span, in boxes
    cdef int axis
    for axis in range(3):
        across[axis] = (typical.span.high[axis] - typical.span.low[axis]) / max(typical.size[axis], 1e-200)
        across[axis] = max(min(across[axis], <double>typical.count), 1.0)
    if across[2] < STACKED or typical.count < STACKED * across[0] * across[1]:
        return 1
    return <int32_t>max(min(across[2] * min(cbrt(cells / (across[0] * across[1] * across[2])), 2.0), cells), 1.0)


cdef Grid grid_over(const Typical* typical, double cells) noexcept nogil:
    """About that many cells with square footprints, and a ring of outer ones around each layer."""
    cdef Extent span = typical.span
    cdef double layers = layers_for(typical, cells)
    cells /= layers
    cdef double aspect = max(span.high[0] - span.low[0], 1e-200) / max(span.high[1] - span.low[1], 1e-200)
    cdef double columns = max(min(sqrt(cells * aspect), cells), 1.0)
    cdef Grid grid
    grid.x = axis_over(span.low[0], span.high[0], columns)
    grid.y = axis_over(span.low[1], span.high[1], max(cells / columns, 1.0))
    grid.z = axis_over(span.low[2], span.high[2], layers)
    grid.z.cells -= 2  # z has no outer cells: the first and last layers reach to infinity themselves
    grid.z.origin += 1 / grid.z.scale
    grid.first_cell = 0
    return grid


cdef double count_listings(Builder* builder, Grid grid, const int32_t* members, Py_ssize_t count) noexcept nogil:
    cdef double total = 0
    cdef Footprint footprint
    cdef Py_ssize_t i
    for i in range(count):
        find_footprint(&footprint, &grid, &builder.grid.boxes[members[i]], &builder.extents[members[i]])
        total += max_cells(&footprint, &grid)
    return total


cdef Grid affordable_grid(
    Builder* builder, Typical typical, double cells, const int32_t* members, double max_cost, double* cost
) noexcept nogil:
    """Large boxes are listed in many cells, so they may call for a coarser grid."""
    cdef Grid grid
    while True:
        grid = grid_over(&typical, min(cells, 2.0**22))
        cost[0] = count_listings(builder, grid, members, typical.count)
        if cells <= 1 or cost[0] <= max_cost:
            return grid
        cells /= 4


cdef inline bint resize_links(Builder* builder, Py_ssize_t count) noexcept nogil:
    return builder.grid.links.resize(count) and builder.narrow_counts.resize(count)


cdef inline bint are_stacked(Builder* builder, int32_t box, int32_t other) noexcept nogil:
    cdef const Extent* extents = builder.extents.data
    return extents[box].high[2] <= extents[other].low[2] or extents[other].high[2] <= extents[box].low[2]


cdef bint list_box(Builder* builder, Grid grid, int32_t box) noexcept nogil:
    """Put a box at the head of its cells' lists. Neighbouring cells that shared a list share the new link too."""
    cdef Footprint footprint
    find_footprint(&footprint, &grid, &builder.grid.boxes[box], &builder.extents[box])
    cdef bint is_narrow = min(cell_count(footprint.columns), cell_count(footprint.rows)) <= 2
    cdef int32_t old = -1, new = 0, layer, row, column
    cdef int32_t only_link = 0  # the list of this box alone, which all its empty cells share
    cdef int32_t* cells
    cdef Cells columns
    cdef Py_ssize_t links = builder.narrow_counts.size
    for layer in range(footprint.layers.first, footprint.layers.last + 1):
        for row in range(footprint.rows.first, footprint.rows.last + 1):
            columns = columns_in_row(&footprint, &grid, row)
            if not resize_links(builder, links + max(cell_count(columns), 0)):
                return False
            cells = &builder.grid.cells[grid.first_cell + (layer * grid.y.cells + row) * grid.x.cells]
            for column in range(columns.first, columns.last + 1):
                if cells[column] != old:
                    old = cells[column]
                    if old == 0 and only_link:
                        new = only_link
                    else:
                        new = <int32_t>links
                        links += 1
                        builder.grid.links[new].box, builder.grid.links[new].next = box, old
                        builder.narrow_counts[new] = builder.narrow_counts[old] + (
                            is_narrow or old != 0 and are_stacked(builder, box, builder.grid.links[old].box)
                        )
                        only_link = only_link if old else new
                cells[column] = new
    return resize_links(builder, links)


cdef inline bint is_listable(const Extent* extent) noexcept nogil:
    """False for an empty box, and for one that another thread made non-finite after it was validated."""
    cdef int axis
    for axis in range(3):
        if not -1e101 <= extent.low[axis] <= extent.high[axis] <= 1e101:
            return False
    return True


cdef inline void clip_to_cell(Extent* extent, int axis, Axis cuts, int32_t cell) noexcept nogil:
    if cell > 0:
        extent.low[axis] = max(extent.low[axis], cuts.origin + (cell - 1) / cuts.scale)
    if cell < cuts.cells - 1:
        extent.high[axis] = min(extent.high[axis], cuts.origin + cell / cuts.scale)


cdef bint add_grid(
    Builder* builder, Grid grid, const int32_t* members, Py_ssize_t count, Extent within, int depth
) noexcept nogil:
    cdef OwnedGrid* owner = builder.grid
    cdef Py_ssize_t i, cells = grid.x.cells * grid.y.cells * grid.z.cells, first_link = builder.narrow_counts.size
    cdef int32_t largest = 0
    cdef Extent cell
    grid.first_cell = owner.cells.size
    if not (owner.cells.resize(grid.first_cell + cells) and owner.grids.resize(owner.grids.size + 1)):
        return False
    memset(&owner.cells[grid.first_cell], 0, cells * sizeof(int32_t))
    owner.grids[owner.grids.size - 1] = grid
    for i in range(count - 1, -1, -1):
        if is_interrupted(builder.worker, 32) or not list_box(builder, grid, members[i]):
            return False
    for i in range(first_link, builder.narrow_counts.size):
        largest = max(largest, builder.narrow_counts[i])
    if largest < CROWDED or depth == MAX_DEPTH:
        return True
    for i in range(cells):
        if builder.narrow_counts[owner.cells[grid.first_cell + i]] >= CROWDED and builder.budget > 0:
            cell = within
            clip_to_cell(&cell, 0, grid.x, <int32_t>(i % grid.x.cells))
            clip_to_cell(&cell, 1, grid.y, <int32_t>(i // grid.x.cells % grid.y.cells))
            clip_to_cell(&cell, 2, grid.z, <int32_t>(i // grid.x.cells // grid.y.cells))
            if is_interrupted(builder.worker, 1024) or not refine(builder, grid.first_cell + i, cell, depth + 1):
                return False
    return True


cdef bint refine(Builder* builder, Py_ssize_t cell, Extent within, int depth) noexcept nogil:
    """Return a crowded cell its own grid, if that at least halves its lists."""
    cdef int32_t link = builder.grid.cells[cell]
    cdef Py_ssize_t count = 0
    cdef Buffer[int32_t] members
    while link:
        if not members.resize(count + 1):
            return False
        members[count], link = builder.grid.links[link].box, builder.grid.links[link].next
        count += 1
    cdef Typical typical = find_typical(builder, members.data, count, within)
    cdef double cost, max_cost = min(builder.allowance * count, builder.budget / 2)
    cdef Grid grid = affordable_grid(builder, typical, FINER_CELLS_PER_BOX * count, members.data, max_cost, &cost)
    cdef double cells = grid.x.cells * grid.y.cells * grid.z.cells
    builder.budget -= count
    if cost > count * (grid.x.cells - 2.0) * (grid.y.cells - 2.0) * grid.z.cells / 2 or cost + cells > builder.budget:
        return True
    builder.budget -= cost + cells
    builder.grid.cells[cell] = -<int32_t>builder.grid.grids.size
    return add_grid(builder, grid, members.data, count, within, depth)


cdef bint build_grid(
    OwnedGrid* grid, Shapes boxes, const double* margin, Py_ssize_t points, Worker* worker
) noexcept nogil:
    """Build a grid that is worth its cost for that many points. False means that memory ran out, or Ctrl-C."""
    cdef Builder builder
    cdef Buffer[int32_t] members
    cdef Py_ssize_t row, count = 0
    cdef int axis
    cdef bint is_detailed = has_details(boxes.format.geometry)
    grid.geometry = boxes.format.geometry
    builder.grid = grid
    builder.worker = worker
    if not (
        grid.boxes.resize(boxes.count) and builder.extents.resize(boxes.count) and members.resize(boxes.count)
        and grid.details.resize(boxes.count * is_detailed) and resize_links(&builder, 1)
    ):
        return False
    for row in range(boxes.count):
        if row % PREPARED_AT_ONCE == 0:
            if is_interrupted(worker, 16 * PREPARED_AT_ONCE):
                return False
            kernels().points.prepare_boxes(
                slice_shapes(boxes, row, row + PREPARED_AT_ONCE), margin, &grid.boxes[row],
                grid.details.data + row * is_detailed, &builder.extents[row],
            )
        members[count] = <int32_t>row
        count += is_listable(&builder.extents[row])
    builder.narrow_counts[0] = 0
    builder.budget = min(64.0 * count + 2.0 * points, 2.0**30)
    builder.allowance = builder.budget / 4 / max(count, 1)

    cdef Extent space
    cdef Typical typical
    memset(&typical, 0, sizeof(typical))
    for axis in range(3):
        space.low[axis], space.high[axis] = -INFINITY, INFINITY
    if count:
        typical = find_typical(&builder, members.data, count, space)
    cdef double cost, cells = min(CELLS_PER_BOX * count, max(points // POINTS_PER_CELL, min(points, count)))
    cdef Grid top = affordable_grid(&builder, typical, cells, members.data, builder.budget / 2, &cost)
    builder.budget -= cost
    return add_grid(&builder, top, members.data, count, space, 0)
