# The voxel of each point, as one integer.

from libc.stdint cimport int32_t, int64_t

from fastgeom._kernels.clouds.table cimport CELL_BITS, CELL_BLOCK, FAR_CELL, NO_CELL, Cloud, VoxelGrid
from fastgeom._kernels.compiler cimport ceil_div
from fastgeom._kernels.shapes.rows cimport gather_numbers
from fastgeom._kernels.simd.vector cimport *


cdef enum:
    MIDDLE = 1 << CELL_BITS - 1  # where cell 0 is in a key's field
    OUTSIDE = -(1 << 30)
    FAR = 1 << 29


cdef inline vec rounded(vec value, bint is_float32) noexcept nogil:
    """A difference or a quotient of floats is the same whether or not it was rounded to a double first."""
    return to_float32(value) if is_float32 else value


cdef inline vec field_of(vec place, const VoxelGrid* grid, int axis, bint is_float32) noexcept nogil:
    cdef vec cell = rounded(rounded(place - splat(grid.origin[axis]), is_float32) / splat(grid.size[axis]), is_float32)
    cdef mask is_inside = (
        at_most(splat(grid.low[axis]), place) & below(place, splat(grid.high[axis]))
        & at_most(cell, splat(grid.reach[axis]))
    )
    cell = minimum(cell, splat(grid.last[axis]))
    cdef vec whole = (cell + splat(1.5 * 2.0**52)) - splat(1.5 * 2.0**52)  # the nearest
    whole = whole - keep_where(below(cell, whole), splat(1))
    return choose(
        is_inside, choose(below(magnitude(whole), splat(MIDDLE)), whole + splat(MIDDLE), splat(FAR)), splat(OUTSIDE)
    )


cdef inline void find_fields(Cloud block, VoxelGrid grid, bint is_float32, int32_t* fields) noexcept nogil:
    cdef const char* points[LANES]
    cdef Py_ssize_t k, lane
    cdef int axis
    cdef vec place
    for k in range(ceil_div(block.count, LANES)):
        for lane in range(LANES):
            points[lane] = block.data + min(k * LANES + lane, block.count - 1) * block.stride
        for axis in range(3):
            place = gather_numbers(points, axis * block.column_stride, is_float32)
            store(fields + axis * CELL_BLOCK + k * LANES, field_of(place, &grid, axis, is_float32))


cdef inline void pack_cells(Cloud block, const VoxelGrid* grid, int64_t* keys) noexcept nogil:
    cdef int32_t fields[3][CELL_BLOCK]
    cdef Py_ssize_t i
    cdef int64_t key, every
    if block.is_float32:
        find_fields(block, grid[0], True, fields[0])
    else:
        find_fields(block, grid[0], False, fields[0])
    for i in range(block.count):
        every = fields[0][i] | fields[1][i] | fields[2][i]
        key = (fields[0][i] & FAR - 1) | <int64_t>(fields[1][i] & FAR - 1) << CELL_BITS
        key |= <int64_t>(fields[2][i] & FAR - 1) << 2 * CELL_BITS
        key ^= (key ^ FAR_CELL) & -<int64_t>(every >= FAR)
        keys[i] = key | NO_CELL & -<int64_t>(every < 0)
