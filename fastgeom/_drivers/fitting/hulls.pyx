"""IoU and GIoU of the convex hulls of point sets with quadrilaterals. All arrays are finite, contiguous float64."""

cimport numpy as cnp
from libc.string cimport memcpy

from fastgeom._drivers.common.team cimport FINISHED, Outcome, Team, Worker, alone, run
from fastgeom._kernels.compiler cimport ceil_div
from fastgeom._kernels.fitting.table cimport Vector2
from fastgeom._kernels.scalar.hull cimport HULL_POINTS, SET_POINTS
from fastgeom._kernels.scalar.hull_overlap cimport (
    PointSet, Triangles, hull_giou, hull_iou, prepare_point_set, prepare_triangles,
)

import numpy as np

cnp.import_array()

cdef enum:
    TASK_SETS = 64
    TASK_QUADS = 1024

cdef struct Job:
    const Vector2* points
    const Vector2* quads
    Py_ssize_t set_count, quad_count
    double* values
    Triangles* triangles
    Vector2* gradients


cdef Job job_of(cnp.ndarray points, cnp.ndarray quads, cnp.ndarray values) except *:
    if points.shape[1] != 2 * SET_POINTS or quads.shape[1] != 8:
        raise ValueError(f"a point set has 18 numbers and a polygon 8, got {points.shape[1]} and {quads.shape[1]}")
    return Job(
        <Vector2*>cnp.PyArray_DATA(points), <Vector2*>cnp.PyArray_DATA(quads), points.shape[0], quads.shape[0],
        <double*>cnp.PyArray_DATA(values), NULL, NULL,
    )


cdef Outcome triangles_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef const Job* job = <Job*>context
    cdef Py_ssize_t i
    for i in range(task * TASK_QUADS, min((task + 1) * TASK_QUADS, job.quad_count)):
        prepare_triangles(job.triangles + i, job.quads + 4 * i)
    return FINISHED


cdef Outcome iou_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef const Job* job = <Job*>context
    cdef Py_ssize_t across = ceil_div(job.quad_count, TASK_QUADS), i, j
    cdef Py_ssize_t first_set = task // across * TASK_SETS, first_quad = task % across * TASK_QUADS
    cdef PointSet points
    for i in range(first_set, min(first_set + TASK_SETS, job.set_count)):
        prepare_point_set(&points, job.points + i * SET_POINTS)
        for j in range(first_quad, min(first_quad + TASK_QUADS, job.quad_count)):
            job.values[i * job.quad_count + j] = hull_iou(&points, job.triangles + j)
    return FINISHED


cdef Outcome giou_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef const Job* job = <Job*>context
    cdef Vector2 points[HULL_POINTS]
    cdef Vector2 gradient[HULL_POINTS]
    cdef Py_ssize_t i
    for i in range(task * TASK_SETS, min((task + 1) * TASK_SETS, job.set_count)):
        memcpy(points, job.points + i * SET_POINTS, SET_POINTS * sizeof(Vector2))
        memcpy(points + SET_POINTS, job.quads + 4 * i, 4 * sizeof(Vector2))
        job.values[i] = hull_giou(points, gradient)
        memcpy(job.gradients + i * SET_POINTS, gradient, SET_POINTS * sizeof(Vector2))
    return FINISHED


def iou_of_hulls(cnp.ndarray points, cnp.ndarray quads, Team team):
    """Return the (N, M) IoU of (N, 18) sets and (M, 8) quadrilaterals."""
    values = np.empty((len(points), len(quads)))
    cdef Job job = job_of(points, quads, values)
    cdef cnp.ndarray triangles = np.empty((len(quads), sizeof(Triangles) // sizeof(double)))
    cdef Py_ssize_t across = ceil_div(job.quad_count, TASK_QUADS)
    job.triangles = <Triangles*>cnp.PyArray_DATA(triangles)
    run(triangles_task, &job, across, alone(), 0)
    run(iou_task, &job, ceil_div(job.set_count, TASK_SETS) * across, team, 0)
    return values


def giou_of_hulls(cnp.ndarray points, cnp.ndarray quads, Team team):
    """Return the GIoU of set i and quadrilateral i, and its (N, 18) gradient to the points."""
    if len(points) != len(quads):
        raise ValueError(f"each point set needs one polygon, got {len(points)} and {len(quads)}")
    values, gradients = np.empty(len(points)), np.empty((len(points), 2 * SET_POINTS))
    cdef Job job = job_of(points, quads, values)
    job.gradients = <Vector2*>cnp.PyArray_DATA(gradients)
    run(giou_task, &job, ceil_div(job.set_count, TASK_SETS), team, 0)
    return values, gradients
