"""Run the plan of a pairwise or aligned overlap."""

cimport numpy as cnp
from libcpp.vector cimport vector

from fastgeom._drivers.common.arguments cimport holds_float32, read_ranges
from fastgeom._drivers.common.boxes cimport Boxes, shapes_of, team_to_measure
from fastgeom._drivers.common.dispatch cimport kernels
from fastgeom._drivers.common.team cimport FINISHED, Outcome, Team, Worker, run
from fastgeom._kernels.enums cimport Measure
from fastgeom._kernels.overlap.table cimport GradientResults, Results, results_from
from fastgeom._kernels.ranges cimport Range
from fastgeom._kernels.shapes.table cimport QUADRILATERAL, Geometry, Shapes, float_size, slice_shapes

cnp.import_array()

# The bits of an IoU plan's key.
cdef enum:
    KEY_IOF = 1
    KEY_PAIRWISE = 2
    KEY_QUADRI = 4

cdef struct Job:
    Shapes a, b
    Results out
    GradientResults gradients  # its `columns` is 0 if none are wanted
    Measure measure
    bint aligned
    int batch_axes
    const cnp.npy_intp* batch_shape
    const cnp.npy_intp* a_strides
    const cnp.npy_intp* b_strides
    # A task covers `frames_per_task` frames x one range of the outer set x `inner_step` shapes of the inner set.
    Py_ssize_t frames, frames_per_task
    const Range* ranges
    Py_ssize_t range_count
    bint cuts_first  # the first set is the outer one
    Py_ssize_t inner_step, inner_steps


cdef inline GradientResults gradients_from(const Job* job, Py_ssize_t pair) noexcept nogil:
    cdef GradientResults out = job.gradients
    cdef Py_ssize_t offset = pair * float_size(out.is_float32)
    out.values += offset
    out.of_first += offset * out.columns
    out.of_second += offset * out.columns
    return out


cdef Outcome overlap_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef const Job* job = <Job*>context
    cdef Range inner, outer = job.ranges[index // job.inner_steps % job.range_count]
    inner.start = index % job.inner_steps * job.inner_step
    inner.stop = inner.start + job.inner_step
    cdef Range rows = outer if job.cuts_first or job.aligned else inner
    cdef Range columns = inner if job.cuts_first and not job.aligned else outer
    cdef Py_ssize_t start = index // job.inner_steps // job.range_count * job.frames_per_task, frame, rest
    cdef int axis
    cdef Shapes a, b
    for frame in range(start, min(start + job.frames_per_task, job.frames)):
        a = slice_shapes(job.a, rows.start, rows.stop)
        b = slice_shapes(job.b, columns.start, columns.stop)
        rest = frame
        for axis in range(job.batch_axes - 1, -1, -1):
            a.data += rest % job.batch_shape[axis] * job.a_strides[axis]
            b.data += rest % job.batch_shape[axis] * job.b_strides[axis]
            rest //= job.batch_shape[axis]
        if job.gradients.columns:
            kernels().overlap.gradients(a, b, job.measure, gradients_from(job, frame * job.a.count + rows.start))
        elif job.aligned:
            kernels().overlap.pairs(a, NULL, b, NULL, a.count, job.measure, results_from(job.out, frame, rows.start))
        else:
            kernels().overlap.matrix(
                a, b, job.measure, results_from(job.out, frame * job.a.count + rows.start, columns.start),
                worker.scratch,
            )
    return FINISHED


cdef Measure measure_of_key(int key, Geometry geometry, bint aligned) except *:
    """Return the measure that a plan's key selects. The key's other bits must suit the arrays."""
    if key & ~KEY_IOF != KEY_QUADRI * (geometry == QUADRILATERAL) + KEY_PAIRWISE * (not aligned):
        raise ValueError(f"a plan with key {key} is for another kind of call")
    return Measure.IOF if key & KEY_IOF else Measure.IOU


def overlap(
    Boxes first, Boxes second, Measure measure, bint aligned, cnp.ndarray out, bint is_zeroed,
    schedule, Team team, tuple gradients=None,
):
    """Fill a non-empty `out` from rows with equal batch axes. Without a schedule it is all one task.

    An aligned call also fills the two `gradients`, if they are given.
    """
    cdef Job job
    cdef cnp.ndarray a = first.rows, b = second.rows
    job.a, job.b = shapes_of(first), shapes_of(second)
    job.measure = measure
    job.aligned = aligned
    job.out.data = cnp.PyArray_BYTES(out)
    job.out.is_float32 = holds_float32(out)
    job.out.is_zeroed = is_zeroed
    job.out.stride = job.b.count * float_size(job.out.is_float32)
    job.gradients.columns = 0
    if gradients is not None:
        job.gradients = GradientResults(
            job.out.data, cnp.PyArray_BYTES(gradients[0]), cnp.PyArray_BYTES(gradients[1]), a.shape[a.ndim - 1],
            job.out.is_float32,
        )
    job.batch_axes = a.ndim - 2
    job.batch_shape = a.shape
    job.a_strides = a.strides
    job.b_strides = b.strides
    job.frames = cnp.PyArray_MultiplyList(a.shape, job.batch_axes)

    cdef vector[Range] ranges
    if schedule is None:
        ranges.push_back(Range(0, job.a.count))
        job.cuts_first = True
        job.frames_per_task = job.frames
        job.inner_step = job.b.count
        job.inner_steps = 1
    else:
        if schedule.plan.key is not None:
            job.measure = measure_of_key(schedule.plan.key, first.format.geometry, aligned)
        read_ranges(ranges, schedule.plan.ranges)
        job.cuts_first = schedule.plan.outer == 0
        job.frames_per_task = schedule.frames_per_task
        job.inner_step = schedule.inner_step
        job.inner_steps = (schedule.plan.inner_loop_count - 1) // job.inner_step + 1
    job.ranges = ranges.data()
    job.range_count = ranges.size()

    cdef Py_ssize_t tasks = ((job.frames - 1) // job.frames_per_task + 1) * job.range_count * job.inner_steps
    cdef size_t scratch_bytes = 0 if aligned else kernels().overlap.matrix_scratch_bytes(job.a, job.b)
    run(overlap_task, &job, tasks, team_to_measure(first, team), scratch_bytes)
