"""The nearest points to each query."""

cimport numpy as cnp
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t
from libcpp.algorithm cimport pop_heap

from fastgeom._drivers.clouds.queries cimport Queries, plan_queries, read_query, row_of, turns_of
from fastgeom._drivers.clouds.tree cimport Forest
from fastgeom._drivers.common.arguments cimport holds_float32
from fastgeom._drivers.common.dispatch cimport kernels
from fastgeom._drivers.common.team cimport FINISHED, PAUSED, Outcome, Team, Worker, run, should_pause
from fastgeom._kernels.clouds.table cimport FEW_NEAREST, CloudTree, Neighbour, Walk, is_nearer, start_walk
from fastgeom._kernels.compiler cimport prefetch
from fastgeom._kernels.ranges cimport Range
from fastgeom._kernels.shapes.table cimport float_size, set_number

cnp.import_array()

cdef struct Job:
    const CloudTree* trees
    Queries queries
    Neighbour limit
    Py_ssize_t width, wanted
    int64_t* rows
    char* distances
    bint is_float32

# What a task has to keep when it pauses. The best neighbours so far follow it.
cdef struct Progress:
    Walk walk
    Py_ssize_t unwritten  # of the current query's row of results, which is written from its end


cdef Outcome search_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Progress* progress = <Progress*>worker.scratch
    cdef Walk* walk = &progress.walk
    cdef Neighbour* best = <Neighbour*>(progress + 1)
    cdef Py_ssize_t frame = task // job.queries.tasks_per_frame, first, slot
    cdef Range turns = turns_of(&job.queries, task)
    cdef Neighbour one
    if worker.cursor == 0:
        progress.unwritten = 0
    while progress.unwritten or turns.start + worker.cursor < turns.stop:
        if not progress.unwritten:
            start_walk(walk, &job.trees[frame], job.limit)
            walk.pending &= read_query(&job.queries, frame, turns.start + worker.cursor, walk.place)
            first = row_of(&job.queries, frame, turns.start + worker.cursor) * job.width
            prefetch(<char*>(job.rows + first))
            prefetch(job.distances + first * float_size(job.is_float32))
            progress.unwritten, worker.cursor = job.width, worker.cursor + 1
        while walk.pending:
            if should_pause(worker, kernels().clouds.walk_to_nearest(&job.trees[frame], walk, best, job.wanted)):
                return PAUSED
        first = row_of(&job.queries, frame, turns.start + worker.cursor - 1) * job.width
        while progress.unwritten:
            slot = progress.unwritten = progress.unwritten - 1
            if slot < walk.found and job.wanted > FEW_NEAREST:
                pop_heap(best, best + slot + 1, is_nearer)
            one = best[slot] if slot < walk.found else Neighbour(INFINITY, -1)
            job.rows[first + slot] = <int64_t>one.row
            set_number(job.distances, first + slot, job.is_float32, sqrt(one.square))
            if should_pause(worker, 8):
                return PAUSED
    return FINISHED


def fill_nearest(Forest forest, cnp.ndarray places, square, cnp.ndarray rows, cnp.ndarray distances, Team team):
    """Fill the (frames, queries, k) results with the points whose squared distance is below `square`, if given."""
    cdef Job job
    job.trees = forest.trees.data()
    job.limit = Neighbour(INFINITY, INFINITY) if square is None else Neighbour(square, -1)
    job.width = rows.shape[2]
    job.wanted = min(job.width, forest.frames.first.count)
    job.rows, job.distances = <int64_t*>cnp.PyArray_DATA(rows), cnp.PyArray_BYTES(distances)
    job.is_float32 = holds_float32(distances)
    order = plan_queries(&job.queries, places, forest, team)
    if order is not None and min(order.counts(), default=0) < places.shape[1]:
        rows[...], distances[...] = -1, INFINITY
    cdef Py_ssize_t tasks = job.queries.frames.count * job.queries.tasks_per_frame if job.width else 0
    run(search_task, &job, tasks, team, sizeof(Progress) + job.wanted * sizeof(Neighbour))
