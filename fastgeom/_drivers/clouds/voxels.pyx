"""Group points by their voxels, through a hash table that is sized by the points and never by the grid."""

cimport numpy as cnp
from libc.math cimport fabs, floor
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from fastgeom._drivers.clouds.frames cimport frames_of
from fastgeom._drivers.common.arena cimport allocate, reserve
from fastgeom._drivers.common.dispatch cimport kernels
from fastgeom._drivers.common.sorting cimport bit_length
from fastgeom._drivers.common.team cimport (
    FINISHED, PAUSED, STOPPED, Outcome, Team, Worker, alone, run, should_pause,
)
from fastgeom._kernels.clouds.table cimport CELL_BLOCK, FAR_CELL, NO_CELL, Cloud, VoxelGrid, coordinate, unpacked
from fastgeom._kernels.compiler cimport ceil_div, prefetch

import numpy as np

cnp.import_array()

cdef enum:
    STRETCH = 32 * CELL_BLOCK  # points
    LOOK_AHEAD = 16
    CACHED_SLOTS = 1 << 16
    OUTSIDE = -2  # the voxel of the points that are in no cell

cdef extern from *:
    const uint64_t GOLDEN "0x9e3779b97f4a7c15ull"  # 2**64 over the golden ratio
    const double MAX_CELLS "0x1p62"

cdef struct Voxel:
    int64_t key  # the packed cell; or a hash of it that is below FAR_CELL, if it does not fit
    int32_t first_row, count

cdef struct Job:
    Cloud cloud
    VoxelGrid grid
    Py_ssize_t max_points, max_voxels
    int64_t* keys  # of each point; then its voxel in the high half and its place there in the low one, or -1
    int32_t* table  # the complement of a voxel's number, or 0
    int shift
    Voxel* voxels
    Py_ssize_t count, too_far
    int64_t* cells
    int64_t* offsets
    int64_t* indices


cdef bint read_cell(const Job* job, Py_ssize_t row, int64_t* cell) noexcept nogil:
    """The kernel's arithmetic, for any cell that has a number."""
    cdef double place
    cdef int axis
    for axis in range(3):
        place = coordinate(&job.cloud, row, axis)
        if job.cloud.is_float32:
            place = (<float>place - <float>job.grid.origin[axis]) / <float>job.grid.size[axis]
        else:
            place = (place - job.grid.origin[axis]) / job.grid.size[axis]
        place = floor(min(place, job.grid.last[axis]))
        if not fabs(place) < MAX_CELLS:
            return False
        cell[axis] = <int64_t>place
    return True


cdef inline uint64_t mixed(uint64_t key) noexcept nogil:
    key *= GOLDEN
    return (key ^ key >> 32) * GOLDEN


cdef Outcome key_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t start = task * STRETCH, stop = min(start + STRETCH, job.cloud.count)
    cdef Py_ssize_t slots = <Py_ssize_t>1 << 64 - job.shift, share = ceil_div(slots, ceil_div(job.cloud.count, STRETCH))
    cdef Cloud block = job.cloud
    if task * share < slots:
        memset(job.table + task * share, 0, min(share, slots - task * share) * sizeof(int32_t))
    while start < stop:
        block.data, block.count = job.cloud.data + start * block.stride, min(stop - start, <Py_ssize_t>CELL_BLOCK)
        kernels().clouds.pack_cells(block, &job.grid, job.keys + start)
        start += CELL_BLOCK
    return FINISHED


cdef bint has_cell(const Job* job, const Voxel* voxel, const int64_t* cell) noexcept nogil:
    cdef int64_t own[3]
    return read_cell(job, voxel.first_row, own) and memcmp(own, cell, sizeof(own)) == 0


cdef Outcome number_task(void* context, Py_ssize_t _, Worker* worker) noexcept nogil:
    """Voxels are numbered by their first points, so one thread goes through all in order.

    Whether a point is outside, or starts a voxel, is too hard to predict for a branch. So all outside points share one
    voxel that is full, and an empty slot leads to a new voxel that is written ahead.
    """
    cdef Job* job = <Job*>context
    cdef int64_t* keys = job.keys
    cdef int32_t* table = job.table
    cdef Voxel* voxels = job.voxels
    cdef int shift = job.shift
    cdef uint64_t slot, slot_mask = ~<uint64_t>0 >> shift
    cdef Py_ssize_t row, voxel, last = job.cloud.count - 1, max_points = job.max_points
    cdef int64_t key, place
    cdef int64_t cell[3]
    cdef bint looks_ahead = slot_mask > CACHED_SLOTS
    cdef Py_ssize_t count = job.count, max_voxels = job.max_voxels
    voxels[OUTSIDE], table[mixed(NO_CELL) >> shift] = Voxel(NO_CELL, 0, <int32_t>max_points), ~OUTSIDE
    while worker.cursor <= last:
        for row in range(worker.cursor, min(worker.cursor + STRETCH, last + 1)):
            if looks_ahead:
                prefetch(<char*>&table[mixed(keys[min(row + LOOK_AHEAD, last)]) >> shift])
            key = keys[row]
            if key == FAR_CELL:
                if not read_cell(job, row, cell):
                    job.too_far = row
                    return STOPPED
                key = FAR_CELL - 1 - <int64_t>(mixed(mixed(mixed(cell[0]) + cell[1]) + cell[2]) >> 2)
            voxels[count], slot = Voxel(key, <int32_t>row, 0), mixed(key) >> shift
            while True:
                voxel = ~table[slot] + (count + 1 & -<Py_ssize_t>(table[slot] == 0))
                if voxels[voxel].key == key and (key > FAR_CELL or has_cell(job, &voxels[voxel], cell)):
                    break
                slot = slot + 1 & slot_mask
            if voxel == max_voxels:
                keys[row] = -1
                continue
            place, table[slot] = voxels[voxel].count, <int32_t>~voxel
            voxels[voxel].count += place < max_points
            keys[row] = <int64_t>(<uint64_t>voxel << 32) | place | -<int64_t>(place == max_points)
            count += voxel == count
        worker.cursor, job.count = worker.cursor + STRETCH, count
        if should_pause(worker, 4 * STRETCH):
            return PAUSED
    return FINISHED


cdef Outcome write_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    """Write the cells of a stretch of voxels, and the rows of a stretch of points."""
    cdef Job* job = <Job*>context
    cdef Py_ssize_t i, start = task * STRETCH, count = 0
    cdef const int64_t* keys = job.keys
    cdef const int64_t* offsets = job.offsets
    cdef int64_t* indices = job.indices
    cdef int32_t* rows = <int32_t*>worker.scratch
    cdef int axis
    for i in range(start, min(start + STRETCH, job.count)):
        for axis in range(3):
            job.cells[3 * i + axis] = unpacked(job.voxels[i].key, axis)
        if job.voxels[i].key < 0:
            read_cell(job, job.voxels[i].first_row, job.cells + 3 * i)
    for i in range(start, min(start + STRETCH, job.cloud.count)):
        rows[count] = <int32_t>i
        count += keys[i] >= 0
    for i in range(count):
        indices[offsets[keys[rows[i]] >> 32] + (keys[rows[i]] & 0x7fffffff)] = rows[i]
    return FINISHED


def group_points(cnp.ndarray points, cnp.ndarray grid, Py_ssize_t max_points, Py_ssize_t max_voxels, Team team):
    """Return the cells, offsets and indices of (1, count, 3) points. `grid` holds the fields of a VoxelGrid."""
    cdef Job job
    job.cloud, job.max_points, job.count, job.too_far = frames_of(points).first, max_points, 0, -1
    job.max_voxels = min(max_voxels, job.cloud.count)
    job.shift = 64 - bit_length(2 * job.max_voxels + 2)
    memcpy(&job.grid, cnp.PyArray_DATA(grid), sizeof(VoxelGrid))
    cdef Py_ssize_t size = 0, tasks = ceil_div(job.cloud.count, STRETCH), i
    cdef Py_ssize_t keys_at = reserve(&size, job.cloud.count * sizeof(int64_t))
    cdef Py_ssize_t table_at = reserve(&size, sizeof(int32_t) << 64 - job.shift)
    cdef Py_ssize_t voxels_at = reserve(&size, (job.max_voxels + 1 - OUTSIDE) * sizeof(Voxel))
    cdef char* base
    memory = allocate(size, &base)
    job.keys, job.table = <int64_t*>(base + keys_at), <int32_t*>(base + table_at)
    job.voxels = <Voxel*>(base + voxels_at) - OUTSIDE
    run(key_task, &job, tasks, team, 0)
    run(number_task, &job, min(tasks, 1), alone(), 0)
    if job.too_far >= 0:
        raise ValueError(
            f"row {job.too_far} of points is over 2**62 voxels from the origin; pass bounds to leave it out"
        )

    cdef cnp.ndarray cells = np.empty((job.count, 3), np.int64), offsets = np.empty(job.count + 1, np.int64)
    job.cells, job.offsets = <int64_t*>cnp.PyArray_DATA(cells), <int64_t*>cnp.PyArray_DATA(offsets)
    size = job.offsets[0] = 0
    with nogil:
        for i in range(job.count):
            size = job.offsets[i + 1] = size + job.voxels[i].count
    cdef cnp.ndarray indices = np.empty(size, np.int64)
    job.indices = <int64_t*>cnp.PyArray_DATA(indices)
    run(write_task, &job, tasks, team, STRETCH * sizeof(int32_t))
    del memory
    return cells, offsets, indices
