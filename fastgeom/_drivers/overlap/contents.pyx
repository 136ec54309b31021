"""Each shape's area or volume."""

cimport numpy as cnp

from fastgeom._drivers.common.arguments cimport holds_float32
from fastgeom._drivers.common.boxes cimport Boxes, shapes_of
from fastgeom._drivers.common.dispatch cimport kernels
from fastgeom._drivers.common.team cimport FINISHED, Outcome, Worker, alone, run
from fastgeom._kernels.compiler cimport ceil_div
from fastgeom._kernels.overlap.table cimport Results, results_from
from fastgeom._kernels.shapes.table cimport Shapes, slice_shapes

cnp.import_array()

cdef enum:
    SHAPES_PER_TASK = 1 << 14

cdef struct Job:
    Shapes shapes
    Results out


cdef Outcome contents_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t start = task * SHAPES_PER_TASK
    cdef Shapes shapes = slice_shapes(job.shapes, start, start + SHAPES_PER_TASK)
    kernels().overlap.contents(shapes, results_from(job.out, 0, start))
    return FINISHED


def fill_contents(Boxes boxes, cnp.ndarray out):
    cdef Job job = Job(shapes_of(boxes), Results(cnp.PyArray_BYTES(out), 0, holds_float32(out), False))
    run(contents_task, &job, ceil_div(job.shapes.count, SHAPES_PER_TASK), alone(), 0)
