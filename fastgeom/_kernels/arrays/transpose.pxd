# The kernels of a transpose: a matrix into its transpose, planes to or from their interleaved form, and streaming.

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fastgeom._kernels.arrays.table cimport MAX_PLANES, Block
from fastgeom._kernels.compiler cimport CACHE_LINE, ceil_div, prefetch, static_assert
from fastgeom._kernels.simd.shuffle cimport (
    PARTS, REGROUP_BYTES, Regroup, find_regroup, finish_streaming, stream_line, transpose_squares, transpose_triples,
)


cdef enum:
    STAGE_ROWS = CACHE_LINE  # of 1-byte items; so a band fills whole lines of the target
    STAGE_BYTES = 256  # of each row
    PREFETCH_BYTES = 2048
    PLANE_RUN = 512  # bytes that are written to one plane before the next; tuned on the benchmarks

ctypedef fused Item:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef inline void transpose_band(
    const Item* source, char* target, Block block, Py_ssize_t row, Py_ssize_t height, bint prefetches
) noexcept nogil:
    """Cover a band of rows with squares. At the block's edges they overlap, and write some items twice."""
    cdef Py_ssize_t side = 16 // sizeof(Item), steps_per_line = min(PARTS * side, 4), step, column, i
    cdef Py_ssize_t share = PARTS * side // steps_per_line
    # Rows are too short for the hardware prefetcher, so each step prefetches part of the next band.
    cdef const ptrdiff_t* next_band = block.row_offsets + min(row + height, block.rows - height)
    for step in range((block.columns + side - 1) // side):
        column = min(step * side, block.columns - side)
        for i in range(share if prefetches else 0):
            prefetch(<const char*>(source + column) + next_band[step % steps_per_line * share + i])
        transpose_squares(
            source + column, block.row_offsets + row, height - side if PARTS > 1 else side,
            target + row * sizeof(Item), block.column_offsets + column,
        )


cdef inline void transpose_staged(const Item* source, char* target, Block block) noexcept nogil:
    """For small items, whose squares have more rows than a cache set has ways.

    Rows a power of two apart would evict each other between squares, so each band is first copied to a compact stage.
    """
    cdef char stage[STAGE_ROWS][STAGE_BYTES + CACHE_LINE]
    cdef ptrdiff_t stage_offsets[STAGE_ROWS]
    cdef Py_ssize_t height = STAGE_ROWS // sizeof(Item), width = STAGE_BYTES // sizeof(Item), side = 16 // sizeof(Item)
    cdef Py_ssize_t band, part, row, column, i, step, line
    cdef const char* ahead
    for i in range(height):
        stage_offsets[i] = i * sizeof(stage[0])
    for band in range(ceil_div(block.rows, height)):
        row = min(band * height, block.rows - height)
        for part in range(ceil_div(block.columns, width)):
            column = min(part * width, block.columns - width)
            for i in range(height):
                memcpy(stage[i], <const char*>(source + column) + block.row_offsets[row + i], STAGE_BYTES)
            for step in range(width // side):
                for i in range(step * height * side // width, (step + 1) * height * side // width):
                    ahead = <const char*>(source + column) + block.row_offsets[min(row + height + i, block.rows - 1)]
                    for line in range(STAGE_BYTES // CACHE_LINE):
                        prefetch(ahead + line * CACHE_LINE)
                for i in range(height // (PARTS * side)):
                    transpose_squares(
                        <const Item*>stage + step * side, &stage_offsets[i * PARTS * side], side,
                        target + (row + i * PARTS * side) * sizeof(Item), block.column_offsets + column + step * side,
                    )


cdef inline bint is_worth_staging(const Block* block) noexcept nogil:
    """Rows a multiple of 1 KiB apart fall into at most four sets of a first-level cache."""
    return (
        block.rows * block.item_size >= STAGE_ROWS and block.columns * block.item_size >= STAGE_BYTES
        and (block.row_offsets[1] - block.row_offsets[0]) % 1024 == 0
    )


cdef inline void transpose_by_squares(const Item* source, char* target, const Block* block) noexcept nogil:
    cdef Py_ssize_t height = PARTS * 16 // sizeof(Item), band
    if sizeof(Item) <= 2 and is_worth_staging(block):
        transpose_staged(source, target, block[0])
        return
    if block.rows < height:
        transpose_band(source, target, block[0], 0, block.rows, False)
        return
    for band in range((block.rows + height - 1) // height):
        transpose_band(source, target, block[0], min(band * height, block.rows - height), height, True)


cdef inline void copy_items(
    const char* source, char* target, const Block* block, Py_ssize_t size, size_t piece
) noexcept nogil:
    """Copy item by item. An item is moved as its first and its last `piece` bytes, which may overlap.

    `piece` is a constant at each call, so those are single instructions. A `piece` of 0 means a call of memcpy.
    """
    cdef Py_ssize_t rows = block.rows, step = block.column_step, band = 0, row, column
    cdef const ptrdiff_t* row_offsets = block.row_offsets
    cdef const char* item
    cdef char* line
    while band < rows:
        for column in range(block.columns):
            line = target + block.column_offsets[column]
            for row in range(band, min(band + 8, rows)):
                item = source + row_offsets[row] + column * step
                memcpy(line + row * size, item, piece if piece else size)
                if piece and <size_t>size > piece:
                    memcpy(line + row * size + size - piece, item + size - piece, piece)
        band += 8


cdef inline void transpose_pixels(const char* source, char* target, Block block) noexcept nogil:
    """For 3-byte items. The shuffle overruns by under two items, so the last rows and columns go item by item."""
    cdef Py_ssize_t rows = max(block.rows - 2, 0) // 8 * 8, columns = max(block.columns - 2, 0) // 4 * 4, band, step
    cdef const ptrdiff_t* next_band
    cdef Block edge = block
    for band in range(rows // 8):
        next_band = block.row_offsets + min(8 * band + 8, block.rows - 8)
        for step in range(columns // 4):
            prefetch(source + next_band[2 * step & 7] + 12 * step)
            prefetch(source + next_band[2 * step + 1 & 7] + 12 * step)
            transpose_triples(
                source + 12 * step, block.row_offsets + 8 * band, target + 24 * band, block.column_offsets + 4 * step
            )
    edge.rows, edge.columns, edge.column_offsets = rows, block.columns - columns, block.column_offsets + columns
    copy_items(source + 3 * columns, target, &edge, 3, 2)
    edge = block
    edge.rows, edge.row_offsets = block.rows - rows, block.row_offsets + rows
    copy_items(source, target + 3 * rows, &edge, 3, 2)


cdef inline void transpose_block(const char* source, char* target, const Block* block) noexcept nogil:
    cdef Py_ssize_t size = block.item_size
    cdef bint fits_squares = block.column_step == size and min(block.rows, block.columns) * size >= 16
    if size == 1 and fits_squares:
        transpose_by_squares(<const uint8_t*>source, target, block)
    elif size == 2 and fits_squares:
        transpose_by_squares(<const uint16_t*>source, target, block)
    elif size == 4 and fits_squares:
        transpose_by_squares(<const uint32_t*>source, target, block)
    elif size == 8 and fits_squares:
        transpose_by_squares(<const uint64_t*>source, target, block)
    elif size == 1:
        copy_items(source, target, block, 1, 1)
    elif size == 3 and block.column_step == 3:
        transpose_pixels(source, target, block[0])
    elif size < 4:
        copy_items(source, target, block, size, 2)
    elif size < 8:
        copy_items(source, target, block, size, 4)
    elif size < 16:
        copy_items(source, target, block, size, 8)
    elif size <= 32:
        copy_items(source, target, block, size, 16)
    else:
        copy_items(source, target, block, size, 0)


cdef inline bint regroup_planes(
    const char* source, char* target, const ptrdiff_t* planes, Py_ssize_t plane_count, Py_ssize_t length,
    Py_ssize_t size, bint packing,
) noexcept nogil:
    cdef Regroup shuffle = find_regroup(size, plane_count, packing)
    cdef Py_ssize_t done = 0, plane_bytes = length * size
    cdef Py_ssize_t source_pitch = 1 if packing else plane_count, target_pitch = plane_count if packing else 1
    if not shuffle or plane_bytes < REGROUP_BYTES:
        return False
    while done < plane_bytes:
        done = min(done, plane_bytes - REGROUP_BYTES)
        shuffle(source + done * source_pitch, target + done * target_pitch, planes)
        done += REGROUP_BYTES
    return True


cdef inline bint stream_planes(
    const char* source, char* target, const ptrdiff_t* planes, Py_ssize_t plane_count, Py_ssize_t length,
    Py_ssize_t size, bint packing,
) noexcept nogil:
    cdef Regroup shuffle = find_regroup(size, plane_count, packing)
    cdef Py_ssize_t source_pitch = 1 if packing else plane_count, target_pitch = plane_count if packing else 1
    cdef Py_ssize_t done = 0, plane_bytes = length * size, i
    cdef Py_ssize_t run, line
    cdef char runs[MAX_PLANES * PLANE_RUN]  # the results of one round
    cdef ptrdiff_t run_offsets[MAX_PLANES]
    cdef const char* ahead
    cdef char* to
    static_assert(CACHE_LINE % REGROUP_BYTES == 0)
    while done < CACHE_LINE and <size_t>(target + done * target_pitch) % CACHE_LINE:
        done += size
    if not shuffle or done >= CACHE_LINE or plane_bytes < 4 * CACHE_LINE:
        return False
    for i in range(plane_count):
        run_offsets[i] = i * PLANE_RUN
        if not packing and planes[i] % CACHE_LINE:
            return False

    if done:  # the two ends are parts of lines, and get ordinary stores
        regroup_planes(source, target, planes, plane_count, CACHE_LINE // size, size, packing)
    while done + CACHE_LINE <= plane_bytes:
        run = min((plane_bytes - done) // CACHE_LINE * CACHE_LINE, <Py_ssize_t>PLANE_RUN)
        for i in range(run // REGROUP_BYTES):
            shuffle(
                source + (done + i * REGROUP_BYTES) * source_pitch, &runs[i * REGROUP_BYTES * target_pitch],
                planes if packing else <const ptrdiff_t*>run_offsets,
            )
        for i in range(plane_count):
            ahead = source + PREFETCH_BYTES + (planes[i] + done if packing else done * plane_count + i * run)
            to = target + (done * plane_count + i * run if packing else planes[i] + done)
            for line in range(run // CACHE_LINE):
                prefetch(ahead + line * CACHE_LINE)
                stream_line(to + line * CACHE_LINE, &runs[i * (run if packing else PLANE_RUN) + line * CACHE_LINE])
        done += run
    if done < plane_bytes:
        done = plane_bytes - CACHE_LINE
        regroup_planes(
            source + done * source_pitch, target + done * target_pitch, planes, plane_count, CACHE_LINE // size, size,
            packing,
        )
    return True


cdef inline void stream(const char* source, char* target, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t done = min(<Py_ssize_t>(-<size_t>target % CACHE_LINE), size)
    memcpy(target, source, done)
    while done + CACHE_LINE <= size:
        stream_line(target + done, source + done)
        done += CACHE_LINE
    memcpy(target + done, source + done, size - done)


cdef inline void end_streams() noexcept nogil:
    finish_streaming()
