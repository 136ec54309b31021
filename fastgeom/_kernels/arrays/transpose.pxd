# The kernels of a transpose: a matrix into its transpose, planes to or from their interleaved form, and streaming.

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fastgeom._kernels.arrays.table cimport Block
from fastgeom._kernels.compiler cimport CACHE_LINE, prefetch
from fastgeom._kernels.simd.shuffle cimport (
    PARTS, REGROUP_BYTES, Regroup, find_regroup, finish_streaming, stream_line, transpose_squares,
)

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


cdef inline void transpose_by_squares(const Item* source, char* target, const Block* block) noexcept nogil:
    cdef Py_ssize_t height = PARTS * 16 // sizeof(Item), band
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


cdef inline void stream(const char* source, char* target, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t done = min(<Py_ssize_t>(-<size_t>target % CACHE_LINE), size)
    memcpy(target, source, done)
    while done + CACHE_LINE <= size:
        stream_line(target + done, source + done)
        done += CACHE_LINE
    memcpy(target + done, source + done, size - done)


cdef inline void end_streams() noexcept nogil:
    finish_streaming()
