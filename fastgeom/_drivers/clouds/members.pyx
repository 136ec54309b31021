"""The values of each voxel's points: side by side and padded, or their mean."""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from fastgeom._drivers.common.arguments cimport holds_float32
from fastgeom._drivers.common.team cimport FINISHED, PAUSED, STOPPED, Outcome, Team, Worker, run, should_pause
from fastgeom._kernels.compiler cimport ceil_div, read_at
from fastgeom._kernels.shapes.table cimport set_number

cnp.import_array()

cdef enum:
    TASK_BYTES = 1 << 15  # of the result; they are still in the cache after they are cleared

cdef struct Job:
    const int64_t* offsets
    const int64_t* indices
    Py_ssize_t voxels, members, per_task
    const char* values
    Py_ssize_t rows, columns, stride, row_bytes
    bint is_float32, averages, is_wrong
    char* out
    Py_ssize_t width, voxel_bytes


cdef inline void copy_row(char* target, const char* source, Py_ssize_t size) noexcept nogil:
    # Copying a row's two ends, with fixed lengths, is faster than a call of memcpy.
    if 16 <= size <= 32:
        memcpy(target, source, 16)
        memcpy(target + size - 16, source + size - 16, 16)
    elif 8 <= size < 16:
        memcpy(target, source, 8)
        memcpy(target + size - 8, source + size - 8, 8)
    else:
        memcpy(target, source, size)


cdef inline void add_row(double* sums, const char* row, Py_ssize_t columns, bint is_float32) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(columns):
        sums[i] += read_at[float](row + 4 * i) if is_float32 else read_at[double](row + 8 * i)


cdef Outcome gather_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    """The offsets and indices are the user's, so each is checked as it is read."""
    cdef Job job = (<Job*>context)[0]
    cdef Py_ssize_t first = task * job.per_task, last = min(first + job.per_task, job.voxels), voxel, i
    cdef double* sums = <double*>worker.scratch
    cdef int64_t start, stop, row
    if worker.cursor == 0 and not job.averages:
        memset(job.out + first * job.voxel_bytes, 0, (last - first) * job.voxel_bytes)
    for voxel in range(first + worker.cursor, last):
        start, stop = job.offsets[voxel], job.offsets[voxel + 1]
        job.is_wrong = not 0 <= start <= stop <= job.members
        if job.averages:
            memset(sums, 0, job.columns * sizeof(double))
        for i in range(0 if job.is_wrong else min(stop - start, job.width)):
            row = job.indices[start + i]
            if <uint64_t>row >= <uint64_t>job.rows:
                job.is_wrong = True
            elif job.averages:
                add_row(sums, job.values + row * job.stride, job.columns, job.is_float32)
            else:
                copy_row(
                    job.out + voxel * job.voxel_bytes + i * job.row_bytes, job.values + row * job.stride, job.row_bytes
                )
        if job.is_wrong:
            (<Job*>context).is_wrong = True
            return STOPPED
        if job.averages:
            for i in range(job.columns):
                set_number(job.out, voxel * job.columns + i, job.is_float32, sums[i] / (stop - start))
            if should_pause(worker, (stop - start) * job.columns):
                worker.cursor = voxel + 1 - first
                return PAUSED
    return FINISHED


def gather_members(
    cnp.ndarray offsets, cnp.ndarray indices, cnp.ndarray values, cnp.ndarray out, bint averages, Team team
):
    """Fill (voxels, width, columns) or (voxels, columns) from contiguous rows. False means a wrong offset or index."""
    cdef Job job
    job.offsets, job.indices = <int64_t*>cnp.PyArray_DATA(offsets), <int64_t*>cnp.PyArray_DATA(indices)
    job.voxels, job.members = out.shape[0], indices.shape[0]
    job.values, job.rows, job.stride = cnp.PyArray_BYTES(values), values.shape[0], values.strides[0]
    job.columns, job.row_bytes = values.shape[1], values.shape[1] * cnp.PyArray_ITEMSIZE(values)
    job.is_float32, job.averages, job.is_wrong = holds_float32(values), averages, False
    job.out, job.width = cnp.PyArray_BYTES(out), job.members if averages else out.shape[1]
    job.voxel_bytes = job.row_bytes * (1 if averages else job.width)
    job.per_task = ceil_div(TASK_BYTES, max(job.voxel_bytes, 1))
    run(gather_task, &job, ceil_div(job.voxels, job.per_task), team, job.columns * sizeof(double) * averages)
    return not job.is_wrong
