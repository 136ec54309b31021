"""The minimum-area rectangle of each set of points."""

cimport numpy as cnp
from libc.stdint cimport int64_t
from libc.string cimport memset

from fastgeom._drivers.common.arguments cimport first_frame, holds_float32
from fastgeom._drivers.common.dispatch cimport kernels
from fastgeom._drivers.common.team cimport (
    FINISHED, OUT_OF_MEMORY, PAUSED, Outcome, Team, Worker, alone, run, should_pause,
)
from fastgeom._drivers.fitting.enclosure cimport LONG_SET, HullScratch, enclose, enclose_along, should_stop
from fastgeom._kernels.compiler cimport ceil_div
from fastgeom._kernels.fitting.table cimport SMALL_SET, Vector2
from fastgeom._kernels.scalar.enclosure cimport Enclosure, angle_of
from fastgeom._kernels.scalar.vectors cimport difference
from fastgeom._kernels.shapes.table cimport RowFormat, Shapes, number_at, set_number

import numpy as np

cnp.import_array()

cdef enum:
    MAX_SETS = 256  # to a task

cdef struct Job:
    Shapes points
    const int64_t* offsets
    Py_ssize_t count, sets_per_task
    char* out
    bint is_float32


cdef inline Vector2 load_set(const Job* job, Py_ssize_t number, Vector2* points, Worker* worker) noexcept nogil:
    """Copy a set's points, and return the direction from its first to its second."""
    cdef Py_ssize_t i, start = job.offsets[number], size = job.offsets[number + 1] - start
    for i in range(size):
        if should_stop(worker, i):
            break
        points[i] = Vector2(number_at(&job.points, start + i, 0), number_at(&job.points, start + i, 1))
    return difference(points[min(1, size - 1)], points[0])


cdef inline void write(const Job* job, Py_ssize_t number, Enclosure box) noexcept nogil:
    cdef double row[5]
    cdef int column
    row[:] = [box.centre.x, box.centre.y, box.width, box.height, angle_of(box)]
    for column in range(5):
        set_number(job.out, 5 * number + column, job.is_float32, row[column])


cdef void fit_small_sets(const Job* job, Py_ssize_t start, Py_ssize_t stop, Worker* worker) noexcept nogil:
    cdef int64_t numbers[MAX_SETS]
    cdef int64_t starts[MAX_SETS]
    cdef int64_t sizes[MAX_SETS]
    cdef Vector2 sides[MAX_SETS]
    cdef Vector2 points[SMALL_SET]
    cdef Vector2 wanted
    cdef Py_ssize_t i, count = 0
    for i in range(start, stop):
        numbers[count], starts[count], sizes[count] = i, job.offsets[i], job.offsets[i + 1] - job.offsets[i]
        count += 0 < sizes[count] <= SMALL_SET
    kernels().fitting.side_directions(job.points, starts, sizes, count, sides)
    for i in range(count):
        wanted = load_set(job, numbers[i], points, worker)
        write(job, numbers[i], enclose_along(sides[i], wanted, points, sizes[i], worker))


cdef Outcome fit_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef const Job* job = <Job*>context
    cdef Py_ssize_t start = task * job.sets_per_task, stop = min(start + job.sets_per_task, job.count), number, size
    cdef HullScratch scratch
    cdef Enclosure box
    if worker.cursor == 0:
        fit_small_sets(job, start, stop, worker)
    for number in range(start + worker.cursor, stop):
        worker.cursor, size = number + 1 - start, job.offsets[number + 1] - job.offsets[number]
        if size <= SMALL_SET:
            continue
        if not scratch.points.resize(size):
            return OUT_OF_MEMORY
        if not enclose(&box, &scratch, load_set(job, number, scratch.points.data, worker), worker):
            return OUT_OF_MEMORY
        write(job, number, box)
        if should_pause(worker, 4 * size):
            return PAUSED
    return FINISHED


def fit_rectangles(cnp.ndarray points, cnp.ndarray offsets, dtype, Team team):
    """Return a row for each set, points[offsets[i]:offsets[i + 1]]. An empty set gets zeros."""
    cdef Job job
    cdef RowFormat no_geometry  # only their x and y are read
    memset(&no_geometry, 0, sizeof(no_geometry))
    job.points = first_frame(points, no_geometry)
    job.offsets, job.count = <int64_t*>cnp.PyArray_DATA(offsets), offsets.shape[0] - 1
    cdef cnp.ndarray out = np.zeros((job.count, 5), dtype)
    job.out, job.is_float32 = cnp.PyArray_BYTES(out), holds_float32(out)
    job.sets_per_task = max(min(job.count // (8 * team.size), <Py_ssize_t>MAX_SETS), 1)
    if job.points.count > LONG_SET and np.diff(offsets).max() > LONG_SET:
        team = alone()
    run(fit_task, &job, ceil_div(job.count, job.sets_per_task), team, 0)
    return out
