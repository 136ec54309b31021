"""RoI pooling and its gradient. A job is a packed RoiJob, whose RoIs have valid indices of maps."""

cimport numpy as cnp
from libc.stdint cimport int64_t

from fastgeom._drivers.common.arguments cimport data_of
from fastgeom._drivers.common.dispatch cimport kernels
from fastgeom._drivers.common.team cimport FINISHED, PAUSED, Outcome, Team, Worker, run, should_pause
from fastgeom._drivers.features.jobs cimport channels_per_task, unpack
from fastgeom._kernels.compiler cimport ceil_div
from fastgeom._kernels.features.table cimport (
    FORWARD, STAGED_BINS, STAGED_CHANNELS, TO_MAPS, Pass, PoolingScratch, RoiJob, SideTap,
)
from fastgeom._kernels.ranges cimport Range

cnp.import_array()

cdef struct Plan:
    RoiJob job
    bint is_float32
    Py_ssize_t bins, bins_per_task, channels_per_task, blocks  # `blocks` of channels
    const int64_t* order  # the RoIs, by image
    const int64_t* starts  # of each image's RoIs in that order


cdef Py_ssize_t side_capacity(const RoiJob* job) noexcept nogil:
    return max(job.maps.height, job.maps.width, 2 * job.samples)


cdef bint advance(
    Plan* plan, Pass direction, Py_ssize_t roi, Range bins, Py_ssize_t block, Worker* worker
) noexcept nogil:
    """Do some of the bins, and add their number to the cursor. Return whether the task should pause."""
    cdef PoolingScratch* scratch = <PoolingScratch*>worker.scratch
    cdef Py_ssize_t first = block * plan.channels_per_task, effort = 0
    cdef Range channels = Range(first, min(first + plan.channels_per_task, plan.job.maps.channels))
    scratch.capacity = side_capacity(&plan.job)
    cdef Py_ssize_t reached = kernels().features.pool_bins(
        &plan.job, plan.is_float32, direction, roi, bins, channels, scratch, &effort
    )
    worker.cursor += reached - bins.start
    return should_pause(worker, effort)


cdef Outcome pool_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Plan* plan = <Plan*>context
    cdef Py_ssize_t parts = ceil_div(plan.bins, plan.bins_per_task), roi = task // plan.blocks // parts
    cdef Py_ssize_t first = task // plan.blocks % parts * plan.bins_per_task
    cdef Py_ssize_t stop = min(first + plan.bins_per_task, plan.bins)
    while first + worker.cursor < stop:
        if advance(plan, FORWARD, roi, Range(first + worker.cursor, stop), task % plan.blocks, worker):
            return PAUSED
    return FINISHED


cdef Outcome spread_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Plan* plan = <Plan*>context
    cdef Py_ssize_t image = task // plan.blocks, roi
    while plan.starts[image] + worker.cursor // plan.bins < plan.starts[image + 1]:
        roi = plan.order[plan.starts[image] + worker.cursor // plan.bins]
        if advance(plan, TO_MAPS, roi, Range(worker.cursor % plan.bins, plan.bins), task % plan.blocks, worker):
            return PAUSED
    return FINISHED


cdef size_t start_plan(Plan* plan, bytes job, bint is_float32) except 0:
    """Return the bytes of scratch that a worker needs."""
    unpack(&plan.job, sizeof(RoiJob), job)
    plan.is_float32, plan.bins = is_float32, plan.job.rows * plan.job.columns
    return sizeof(PoolingScratch) + 2 * side_capacity(&plan.job) * sizeof(SideTap)


def pool(bytes job, bint is_float32, Team team):
    cdef Plan plan
    cdef size_t scratch = start_plan(&plan, job, is_float32)
    plan.channels_per_task, plan.blocks = STAGED_CHANNELS, ceil_div(plan.job.maps.channels, STAGED_CHANNELS)
    plan.bins_per_task = min(ceil_div(plan.job.count * plan.bins, 4 * team.size), STAGED_BINS)
    run(pool_task, &plan, plan.job.count * ceil_div(plan.bins, plan.bins_per_task) * plan.blocks, team, scratch)


def spread(bytes job, bint is_float32, cnp.ndarray order, cnp.ndarray starts, Team team):
    cdef Plan plan
    cdef size_t scratch = start_plan(&plan, job, is_float32)
    cdef Py_ssize_t channels = plan.job.maps.channels, images = plan.job.maps.images
    plan.channels_per_task = min(channels_per_task(channels, images, team.size), STAGED_CHANNELS)
    plan.blocks = ceil_div(channels, plan.channels_per_task)
    plan.order, plan.starts = <int64_t*>data_of(order), <int64_t*>data_of(starts)
    run(spread_task, &plan, images * plan.blocks, team, scratch)
