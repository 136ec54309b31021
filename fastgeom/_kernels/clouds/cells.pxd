# The voxel of each point, as one integer.

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from fastgeom._kernels.clouds.table cimport CELL_BITS, CELL_BLOCK, FAR_CELL, NO_CELL, Cloud, VoxelGrid


cdef enum:
    MIDDLE = 1 << CELL_BITS - 1  # where cell 0 is in a key's field
    OUTSIDE = -(1 << 30)
    FAR = 1 << 29

ctypedef fused Coordinate:
    float
    double


cdef inline void find_fields(
    Coordinate* places, const Cloud* block, const VoxelGrid* grid, int axis, int32_t* fields
) noexcept nogil:
    """The second loop has no branch, so the compiler vectorises it. float32 then gets twice the lanes of `vec`."""
    cdef Coordinate low = grid.low[axis], high = grid.high[axis], origin = grid.origin[axis], size = grid.size[axis]
    cdef Coordinate last = grid.last[axis], reach = grid.reach[axis], limit = <int>MIDDLE, cell
    cdef Py_ssize_t i, count = block.count
    cdef int32_t whole, is_inside, fits
    for i in range(count):
        memcpy(&places[i], block.data + i * block.stride + axis * block.column_stride, sizeof(Coordinate))
    for i in range(count):
        cell = (places[i] - origin) / size
        is_inside = (low <= places[i]) & (places[i] < high) & (cell <= reach)
        cell = last if last < cell else cell
        fits = (1 - limit <= cell) & (cell < limit)
        cell = cell if fits else 0
        whole = <int32_t>cell - (cell < <int32_t>cell) + <int>MIDDLE
        fields[i] = whole | <int>FAR & fits - 1 | <int>OUTSIDE & is_inside - 1


cdef inline void pack_cells(Cloud block, const VoxelGrid* grid, int64_t* keys) noexcept nogil:
    cdef int32_t fields[3][CELL_BLOCK]
    cdef float singles[CELL_BLOCK]
    cdef double doubles[CELL_BLOCK]
    cdef Py_ssize_t i
    cdef int64_t key, every
    cdef int axis
    for axis in range(3):
        if block.is_float32:
            find_fields(&singles[0], &block, grid, axis, &fields[axis][0])
        else:
            find_fields(&doubles[0], &block, grid, axis, &fields[axis][0])
    for i in range(block.count):
        every = fields[0][i] | fields[1][i] | fields[2][i]
        key = (fields[0][i] & FAR - 1) | <int64_t>(fields[1][i] & FAR - 1) << CELL_BITS
        key |= <int64_t>(fields[2][i] & FAR - 1) << 2 * CELL_BITS
        key ^= (key ^ FAR_CELL) & -<int64_t>(every >= FAR)
        keys[i] = key | NO_CELL & -<int64_t>(every < 0)
