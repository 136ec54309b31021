"""Sort shapes along a Hilbert curve through their centres, so that neighbours in the order are neighbours in space."""

from libc.math cimport INFINITY
from libc.stdint cimport uint16_t, uint32_t

from fastgeom._drivers.common.sorting cimport bit_length, counting_sort
from fastgeom._drivers.common.team cimport is_interrupted
from fastgeom._kernels.shapes.table cimport number_at


cdef enum:
    CELL_CAPACITY = 24  # a cell with more shapes than this is sorted again, along a finer curve of its own

# For each orientation of the curve and four bits each of x and y: eight bits of the key, and the next orientation.
cdef uint16_t HILBERT_STEPS[4][256]


cdef void fill_hilbert_steps() noexcept:
    cdef int start, cell, bit, x, y, key, swapped, flipped
    for start in range(4):
        for cell in range(256):
            swapped, flipped, key = start & 1, start >> 1, 0
            for bit in range(3, -1, -1):
                x, y = (cell >> 4 + bit & 1) ^ flipped, (cell >> bit & 1) ^ flipped
                if swapped:
                    x, y = y, x
                key = key << 2 | x << 1 | x ^ y  # the quadrants run up, across and down
                if y == 0:
                    swapped ^= 1
                    flipped ^= x
            HILBERT_STEPS[start][cell] = key << 2 | flipped << 1 | swapped


fill_hilbert_steps()


cdef inline uint32_t hilbert_key(uint32_t x, uint32_t y, int bits) noexcept nogil:
    """Give a cell's place along the curve. The cell is the top `bits` bits of two 16-bit coordinates."""
    cdef uint32_t key = 0
    cdef int step, entry = 0, steps = (bits + 3) // 4
    for step in range(steps):
        entry = HILBERT_STEPS[entry & 3][(x >> 12 - 4 * step & 15) << 4 | y >> 12 - 4 * step & 15]
        key = key << 8 | entry >> 2
    return key >> 2 * (4 * steps - bits)


cdef inline double twice_centre(const Shapes* shapes, Py_ssize_t row, int axis) noexcept nogil:
    return number_at(shapes, row, axis) + number_at(shapes, row, shapes.format.opposite_column + axis)


cdef void hilbert_sort(
    const Shapes* shapes, int32_t* rows, Py_ssize_t count, HilbertScratch scratch, Worker* worker
) noexcept nogil:
    """Counting-sort by Hilbert cell, then recurse into crowded cells. A far outlier costs one more level."""
    cdef double left = INFINITY, bottom = INFINITY, right = -INFINITY, top = -INFINITY, x, y
    cdef Py_ssize_t i, start = 0, stop
    if count <= CELL_CAPACITY:
        return
    for i in range(count):
        x, y = twice_centre(shapes, rows[i], 0), twice_centre(shapes, rows[i], 1)
        left, right, bottom, top = min(left, x), max(right, x), min(bottom, y), max(top, y)
    if max(right - left, top - bottom) < 1e-290 or is_interrupted(worker, count):
        return
    cdef double scale = 65535 / max(right - left, top - bottom)
    cdef int bits = (bit_length(count) - 1) // 2  # one to four shapes to a cell
    for i in range(count):
        x, y = twice_centre(shapes, rows[i], 0), twice_centre(shapes, rows[i], 1)
        scratch.unsorted[i] = SmallKeyed(
            hilbert_key(<uint32_t>((x - left) * scale), <uint32_t>((y - bottom) * scale), bits), rows[i]
        )
    if is_interrupted(worker, count):
        return
    counting_sort(scratch.unsorted, scratch.by_cell, count, 0, 2 * bits, scratch.cell_ends)
    for i in range(count):
        rows[i] = scratch.by_cell[i].payload

    # The recursive call overwrites only the first `stop - start` scratch entries, which this loop has passed.
    while start + CELL_CAPACITY < count:
        stop = start + 1
        if scratch.by_cell[start + CELL_CAPACITY].key == scratch.by_cell[start].key:
            while stop < count and scratch.by_cell[stop].key == scratch.by_cell[start].key:
                stop += 1
            if is_interrupted(worker, stop - start):
                return
            hilbert_sort(shapes, rows + start, stop - start, scratch, worker)
        start = stop
