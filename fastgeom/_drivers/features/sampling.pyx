"""The sampler and its gradients. A job is a packed SampleJob."""

from fastgeom._drivers.common.dispatch cimport kernels
from fastgeom._drivers.common.team cimport FINISHED, PAUSED, Outcome, Team, Worker, run, should_pause
from fastgeom._drivers.features.jobs cimport channels_per_task, unpack
from fastgeom._kernels.compiler cimport ceil_div
from fastgeom._kernels.features.table cimport FORWARD, QUERY_TILE, TO_MAPS, TO_POINTS, Pass, SampleJob
from fastgeom._kernels.ranges cimport Range


cdef struct Plan:
    SampleJob job
    bint is_float32
    Pass direction
    Py_ssize_t queries_per_task, channels_per_task


cdef Outcome sample_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Plan* plan = <Plan*>context
    cdef const SampleJob* job = &plan.job
    cdef Py_ssize_t blocks = ceil_div(job.maps.channels, plan.channels_per_task)
    cdef Py_ssize_t parts = ceil_div(job.queries, plan.queries_per_task), image = task // blocks // parts
    cdef Py_ssize_t first = task // blocks % parts * plan.queries_per_task
    cdef Py_ssize_t stop = min(first + plan.queries_per_task, job.queries)
    cdef Range tile, channels
    channels.start = task % blocks * plan.channels_per_task
    channels.stop = min(channels.start + plan.channels_per_task, job.maps.channels)
    while first + worker.cursor < stop:
        tile = Range(first + worker.cursor, min(first + worker.cursor + QUERY_TILE, stop))
        kernels().features.sample_tile(job, plan.is_float32, plan.direction, image, tile, channels)
        worker.cursor += QUERY_TILE
        if should_pause(worker, job.taps * job.levels * job.points * (channels.stop - channels.start) * 4):
            return PAUSED
    return FINISHED


cdef int run_pass(Plan* plan, Pass direction, Team team) except -1:
    cdef Py_ssize_t channels = plan.job.maps.channels, images = plan.job.maps.images
    plan.direction, plan.queries_per_task, plan.channels_per_task = direction, 8 * QUERY_TILE, channels
    if direction == TO_MAPS:
        plan.queries_per_task, plan.channels_per_task = plan.job.queries, channels_per_task(channels, images, team.size)
    cdef Py_ssize_t parts = ceil_div(plan.job.queries, plan.queries_per_task)
    return run(sample_task, plan, images * parts * ceil_div(channels, plan.channels_per_task), team, 0)


def sample(bytes job, bint is_float32, bint is_backward, Team team):
    """A backward pass works out each gradient that has an address."""
    cdef Plan plan
    unpack(&plan.job, sizeof(SampleJob), job)
    plan.is_float32 = is_float32
    if not is_backward:
        run_pass(&plan, FORWARD, team)
    if is_backward and plan.job.place_gradient.data:
        run_pass(&plan, TO_POINTS, team)
    if is_backward and plan.job.maps.gradient:
        run_pass(&plan, TO_MAPS, team)
