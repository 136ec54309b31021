"""The convex hull of each of some small sets of points."""

cimport numpy as cnp
from libc.stdint cimport int64_t

from fastgeom._drivers.common.sorting cimport Keyed, sort_by_key
from fastgeom._drivers.common.team cimport FINISHED, Outcome, Team, Worker, run
from fastgeom._drivers.fitting.enclosure cimport add_chain, rising_key
from fastgeom._kernels.compiler cimport ceil_div
from fastgeom._kernels.fitting.table cimport Vector2

import numpy as np

cnp.import_array()

cdef enum:
    TASK_SETS = 512

cdef struct Job:
    const Vector2* points
    Py_ssize_t sets, count
    int64_t* corners


cdef void find_hull(const Vector2* points, Py_ssize_t count, int64_t* corners, Worker* worker) noexcept nogil:
    cdef Keyed* order = <Keyed*>worker.scratch
    cdef Vector2* hull = <Vector2*>(order + 2 * count)
    cdef Py_ssize_t i, j, size, found = 0
    for i in range(count):
        order[i] = Keyed(rising_key(points[i].x), i)
    sort_by_key(order, order + count, count, worker)
    size = add_chain(hull, points, order, count, 1, worker)
    size += add_chain(hull + size, points, order + count - 1, count, -1, worker)
    for i in range(size):
        j = 0
        while j < count - 1 and not (points[j].x == hull[i].x and points[j].y == hull[i].y):
            j += 1
        if found == 0 or found < count and j != corners[found - 1] and j != corners[0]:  # the chains may share ends
            corners[found], found = j, found + 1
    for i in range(found, count):
        corners[i] = corners[found - 1]


cdef Outcome hull_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef const Job* job = <Job*>context
    cdef Py_ssize_t i
    for i in range(task * TASK_SETS, min((task + 1) * TASK_SETS, job.sets)):
        find_hull(job.points + i * job.count, job.count, job.corners + i * job.count, worker)
    return FINISHED


def hull_corners(cnp.ndarray points, Team team):
    """For finite, contiguous float64 (sets, count, 2), give each hull's points anticlockwise, padded with the last."""
    cdef cnp.ndarray corners = np.empty((points.shape[0], points.shape[1]), np.int64)
    cdef Job job = Job(
        <Vector2*>cnp.PyArray_DATA(points), points.shape[0], points.shape[1], <int64_t*>cnp.PyArray_DATA(corners)
    )
    run(hull_task, &job, ceil_div(job.sets, TASK_SETS), team, 2 * job.count * (sizeof(Keyed) + sizeof(Vector2)))
    return corners
