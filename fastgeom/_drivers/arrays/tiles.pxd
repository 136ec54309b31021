# Transposing one tile of any rank, as matrices.
#
# Loops contiguous in the target form a matrix's row index, and loops contiguous in the source its column index.
# Several short axes thus make one long side, which has a table of offsets in place of a stride.

from libc.stddef cimport ptrdiff_t
from libc.stdlib cimport llabs
from libc.string cimport memmove

from fastgeom._drivers.arrays.loops cimport Loop, Nest, Position, add_loop, advance, iterations, seek
from fastgeom._drivers.common.dispatch cimport kernels
from fastgeom._kernels.arrays.table cimport MAX_PLANES, Block, RegroupPlanes


cdef enum:
    MAX_SIDE = 512  # entries in a table of offsets
    USUAL_SIDE = MAX_SIDE // 4


cdef inline Py_ssize_t fill_offsets(
    ptrdiff_t* offsets, const Nest* side, Py_ssize_t start, bint of_source
) noexcept nogil:
    """List the offsets of up to MAX_SIDE items of a side, from `start` on, and return their number.

    The last two tables split the remainder evenly, so that neither is too short for the shuffles.
    """
    cdef Py_ssize_t left = iterations(side) - start, done = 0, i, run, first
    cdef Py_ssize_t count = left if left <= MAX_SIDE else MAX_SIDE if left >= 2 * MAX_SIDE else left // 2
    cdef Position position
    offsets[0] = 0
    if side.depth == 0:
        return 1
    cdef Py_ssize_t step = side.loops[0].source_step if of_source else side.loops[0].target_step
    seek(&position, side, start)
    while done < count:
        run = min(side.loops[0].length - position.index[0], count - done)
        first = position.source if of_source else position.target
        for i in range(run):
            offsets[done + i] = first + i * step
        advance(&position, side, run)
        done += run
    return count


cdef inline void drop_loop(Nest* nest, int index) noexcept nogil:
    nest.depth -= 1
    memmove(nest.loops + index, nest.loops + index + 1, (nest.depth - index) * sizeof(Loop))


cdef inline bint extend_side(Nest* side, Nest* rest, Py_ssize_t step, bint in_source) noexcept nogil:
    """Move a loop from `rest` to the side if it continues the side in memory. False means that none does."""
    cdef Py_ssize_t wanted = step * iterations(side)
    cdef Loop* loop
    cdef int i
    for i in range(rest.depth):
        loop = &rest.loops[i]
        if (loop.source_step if in_source else loop.target_step) == wanted:
            add_loop(side, loop.length, loop.source_step, loop.target_step)
            drop_loop(rest, i)
            return True
    return False


cdef inline Py_ssize_t fuse_run_into_item(Nest* tile, Py_ssize_t size) noexcept nogil:
    """Make one large item of an innermost loop that is contiguous on both sides, and return the item's size."""
    if tile.depth and tile.loops[0].source_step == tile.loops[0].target_step == size:
        size *= tile.loops[0].length
        drop_loop(tile, 0)
    return size


cdef inline bint regroup(
    RegroupPlanes kernel, const char* source, char* target, const Nest* planes, const Nest* along, const Nest* rest,
    Py_ssize_t size, bint packing,
) noexcept nogil:
    """Interleave or de-interleave a few planes, such as colour channels. False means that no shuffle applies."""
    cdef ptrdiff_t offsets[MAX_PLANES]
    cdef Py_ssize_t plane_count = iterations(planes)
    cdef Position position
    if plane_count > MAX_PLANES or along.depth != 1:
        return False
    if (along.loops[0].target_step if packing else along.loops[0].source_step) != plane_count * size:
        return False
    fill_offsets(offsets, planes, 0, packing)
    seek(&position, rest, 0)
    while kernel(
        source + position.source, target + position.target, offsets, plane_count, along.loops[0].length, size,
        packing,
    ):
        if not advance(&position, rest, 1):
            return True
    return False


cdef inline Py_ssize_t take_sides(
    Nest* rows, Nest* columns, Nest* rest, Py_ssize_t size, Py_ssize_t wanted_side
) noexcept nogil:
    """Move loops from `rest` to the rows and the columns until each has `wanted_side` items. Return the column step.

    The loops that remain in `rest` iterate over whole matrices.
    """
    rows.depth = columns.depth = 0
    cdef bint rows_grow = extend_side(rows, rest, size, False), columns_grow = True
    cdef Py_ssize_t step = 0
    cdef int i
    for i in range(rest.depth):
        if step == 0 or 0 < llabs(rest.loops[i].source_step) < llabs(step):
            step = rest.loops[i].source_step
    while rows_grow or columns_grow:
        if columns_grow and (not rows_grow or iterations(columns) <= iterations(rows)):
            columns_grow = iterations(columns) < wanted_side and extend_side(columns, rest, step, True)
        else:
            rows_grow = iterations(rows) < wanted_side and extend_side(rows, rest, size, False)
    return step


cdef inline bint regroup_either_side(
    RegroupPlanes kernel, const char* source, char* target, const Nest* rows, const Nest* columns, const Nest* rest,
    Py_ssize_t size,
) noexcept nogil:
    return (
        regroup(kernel, source, target, columns, rows, rest, size, False)
        or regroup(kernel, source, target, rows, columns, rest, size, True)
    )


cdef inline bint stream_tile_of_planes(const char* source, char* target, Nest rest, Py_ssize_t size) noexcept nogil:
    """Regroup a tile with one short side straight into the target. False means that this does not apply."""
    cdef Nest rows, columns
    return take_sides(&rows, &columns, &rest, size, USUAL_SIDE) == size and regroup_either_side(
        kernels().arrays.stream_planes, source, target, &rows, &columns, &rest, size
    )


cdef inline void transpose_tile(
    const char* source, char* target, Nest* rest, Py_ssize_t size, Py_ssize_t wanted_side
) noexcept nogil:
    """Copy the items of a nest whose loops are in the target's order. The nest is used up."""
    cdef Nest rows, columns
    cdef Py_ssize_t step = take_sides(&rows, &columns, rest, size, wanted_side)
    if step == size and regroup_either_side(
        kernels().arrays.regroup_planes, source, target, &rows, &columns, rest, size
    ):
        return

    cdef ptrdiff_t row_offsets[MAX_SIDE]
    cdef ptrdiff_t column_offsets[MAX_SIDE]
    cdef Block block
    cdef Position position
    cdef Py_ssize_t row = 0, column
    block.row_offsets, block.column_offsets = row_offsets, column_offsets
    block.item_size, block.column_step = size, step
    while row < iterations(&rows):
        block.rows = fill_offsets(row_offsets, &rows, row, True)
        column = 0
        while column < iterations(&columns):
            block.columns = fill_offsets(column_offsets, &columns, column, False)
            seek(&position, rest, 0)
            while True:
                kernels().arrays.transpose_block(
                    source + position.source + column * step, target + position.target + row * size, &block
                )
                if not advance(&position, rest, 1):
                    break
            column += block.columns
        row += block.rows
