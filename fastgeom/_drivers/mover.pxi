# Moving one tile of any rank, as two-dimensional blocks.
#
# The loops that are contiguous in the target become a block's rows, and those contiguous in the source its
# columns. Several short axes thus make one long side, with a table of offsets.

cdef enum:
    SIDE = 512  # the longest table


cdef Py_ssize_t fill_offsets(ptrdiff_t* offsets, const Nest* side, Py_ssize_t start, bint of_source) noexcept nogil:
    """List the next stretch of a side, and give its length. The last two share what is left, so neither is short."""
    cdef Py_ssize_t left = rounds_of(side) - start, done = 0, i, run, first
    cdef Py_ssize_t count = left if left <= SIDE else SIDE if left >= 2 * SIDE else left // 2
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


cdef bint extend_side(Nest* side, Nest* rest, Py_ssize_t step, bint in_source) noexcept nogil:
    """Take over the loop that carries on where the side ends, if there is one."""
    cdef Py_ssize_t wanted = step * rounds_of(side)
    cdef Loop* loop
    cdef int i
    for i in range(rest.depth):
        loop = &rest.loops[i]
        if (loop.source_step if in_source else loop.target_step) == wanted:
            add_loop(side, loop.length, loop.source_step, loop.target_step)
            drop_loop(rest, i)
            return True
    return False


cdef Py_ssize_t absorb_run(Nest* tile, Py_ssize_t size) noexcept nogil:
    """Make one large item of an innermost loop that is contiguous on both sides, and give the item's size."""
    if tile.depth and tile.loops[0].source_step == tile.loops[0].target_step == size:
        size *= tile.loops[0].length
        drop_loop(tile, 0)
    return size


cdef bint regroup(
    const char* source, char* target, const Nest* planes, const Nest* along, const Nest* rest, Py_ssize_t size,
    bint packing,
) noexcept nogil:
    """Use the shuffles for one short side, such as colour channels, if they apply."""
    cdef ptrdiff_t offsets[16]
    cdef Py_ssize_t ways = rounds_of(planes)
    cdef Position position
    if ways > 16 or along.depth != 1:
        return False
    if (along.loops[0].target_step if packing else along.loops[0].source_step) != ways * size:
        return False
    fill_offsets(offsets, planes, 0, packing)
    seek(&position, rest, 0)
    while kernels().regroup_planes(
        source + position.source, target + position.target, offsets, ways, along.loops[0].length, size, packing
    ):
        if not advance(&position, rest, 1):
            return True
    return False


cdef void move_tile(const char* source, char* target, Nest* rest, Py_ssize_t size) noexcept nogil:
    """Copy the items of a nest, which is in the target's order. It is used up."""
    cdef Nest rows, columns
    rows.depth = columns.depth = 0
    cdef bint rows_grow = extend_side(&rows, rest, size, False), columns_grow = True
    cdef Py_ssize_t step = 0
    cdef int i
    for i in range(rest.depth):
        if step == 0 or 0 < llabs(rest.loops[i].source_step) < llabs(step):
            step = rest.loops[i].source_step
    while rows_grow or columns_grow:
        if columns_grow and (not rows_grow or rounds_of(&columns) <= rounds_of(&rows)):
            columns_grow = rounds_of(&columns) < SIDE // 4 and extend_side(&columns, rest, step, True)
        else:
            rows_grow = rounds_of(&rows) < SIDE // 4 and extend_side(&rows, rest, size, False)
    if step == size and (
        regroup(source, target, &columns, &rows, rest, size, False)
        or regroup(source, target, &rows, &columns, rest, size, True)
    ):
        return

    cdef ptrdiff_t row_offsets[SIDE]
    cdef ptrdiff_t column_offsets[SIDE]
    cdef Block block
    cdef Position position
    cdef Py_ssize_t row = 0, column
    block.row_offsets, block.column_offsets = row_offsets, column_offsets
    block.item_size, block.column_step = size, step
    while row < rounds_of(&rows):
        block.rows = fill_offsets(row_offsets, &rows, row, True)
        column = 0
        while column < rounds_of(&columns):
            block.columns = fill_offsets(column_offsets, &columns, column, False)
            seek(&position, rest, 0)
            while True:
                kernels().move_block(
                    source + position.source + column * step, target + position.target + row * size, &block
                )
                if not advance(&position, rest, 1):
                    break
            column += block.columns
        row += block.rows
