"""The points in a ball round each centre, by rising row."""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcmp, memcpy, memset
from libcpp.algorithm cimport nth_element, sort
from libcpp.vector cimport vector

from fastgeom._drivers.clouds.queries cimport Queries, plan_queries, read_query, row_of, turns_of
from fastgeom._drivers.clouds.tree cimport Forest
from fastgeom._drivers.common.buffers cimport Buffer
from fastgeom._drivers.common.dispatch cimport kernels
from fastgeom._drivers.common.tally cimport Tally, add_to_tally, is_over_limit, start_tally
from fastgeom._drivers.common.team cimport (
    FINISHED, OUT_OF_MEMORY, PAUSED, STOPPED, Outcome, Team, Worker, run, should_pause,
)
from fastgeom._kernels.clouds.table cimport LEAF_POINTS, CloudTree, Neighbour, Walk, start_walk
from fastgeom._kernels.compiler cimport ceil_div, lowest_bit
from fastgeom._kernels.ranges cimport Range

import numpy as np

cnp.import_array()

cdef enum:
    FEW = 32  # hits that are sorted by counting the lower ones
    WORDS_PER_HIT = 16  # up to this, sorting through a bit for each point is quicker than comparing
    TALLIED_AT_ONCE = 1 << 14  # hits; the threads share the tally

cdef cppclass Job:
    const CloudTree* trees
    Queries queries
    double min_square, square
    Py_ssize_t max_count, words
    vector[Buffer[int64_t]] hits  # of each task
    int64_t* offsets  # at first, each ball's count is where its end will be
    int64_t* indices
    Tally tally

# What a task has to keep when it pauses. A bit for each point follows it.
cdef struct Progress:
    Walk walk
    bint is_walking
    Py_ssize_t first_hit, tallied


cdef void sort_few(int64_t* hits, Py_ssize_t count) noexcept nogil:
    cdef int rows[FEW]
    cdef int rank
    cdef Py_ssize_t i, j
    for i in range(FEW):
        rows[i] = <int>hits[i] if i < count else 0x7fffffff
    for i in range(count):
        rank = 0
        for j in range(FEW):
            rank += rows[j] < rows[i]
        hits[rank] = rows[i]


cdef void sort_by_bits(int64_t* hits, Py_ssize_t count, uint32_t* marks, Py_ssize_t words) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint32_t word
    memset(marks, 0, words * sizeof(uint32_t))
    for i in range(count):
        marks[hits[i] >> 5] |= <uint32_t>1 << (hits[i] & 31)
    count = 0
    for i in range(words):
        word = marks[i]
        while word:
            hits[count], word = 32 * i + lowest_bit(word), word & word - 1
            count += 1


cdef void keep_lowest(Walk* walk, int64_t* hits, Py_ssize_t max_count) noexcept nogil:
    nth_element(hits, hits + max_count, hits + walk.found)
    walk.found, walk.worst.row = max_count, <double>hits[max_count]


cdef Outcome search_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Progress* progress = <Progress*>worker.scratch
    cdef Walk* walk = &progress.walk
    cdef Py_ssize_t frame = task // job.queries.tasks_per_frame, room, effort
    cdef Range turns = turns_of(&job.queries, task)
    cdef Buffer[int64_t]* found = &job.hits[task]
    cdef int64_t* hits
    cdef double place[3]
    cdef bint is_finite
    if worker.cursor == 0:
        progress.is_walking, progress.first_hit, progress.tallied = False, 0, 0
    while progress.is_walking or turns.start + worker.cursor < turns.stop:
        if not progress.is_walking:
            is_finite = read_query(&job.queries, frame, turns.start + worker.cursor, place)
            if worker.cursor and memcmp(place, walk.place, sizeof(place)) == 0:  # as the rows that pad a cloud are
                if not found.resize(progress.first_hit + walk.found):
                    return OUT_OF_MEMORY
                hits = found.data + progress.first_hit
                memcpy(hits, hits - walk.found, walk.found * sizeof(int64_t))
                walk.pending = 0
            else:
                start_walk(walk, &job.trees[frame], Neighbour(job.square, INFINITY))
                walk.place, walk.pending = place, walk.pending & is_finite
            progress.is_walking, worker.cursor = True, worker.cursor + 1
        room = min(2 * walk.found + 8 * LEAF_POINTS, 2 * (job.max_count + LEAF_POINTS))
        if not found.resize(progress.first_hit + room):
            return OUT_OF_MEMORY
        hits = found.data + progress.first_hit
        effort = kernels().clouds.walk_through_ball(&job.trees[frame], walk, job.min_square, hits, room)
        if walk.found > (2 * job.max_count if walk.pending else job.max_count):
            effort += walk.found
            keep_lowest(walk, hits, job.max_count)
        if not walk.pending:
            if walk.found <= FEW:
                sort_few(hits, walk.found)
            elif job.words <= WORDS_PER_HIT * walk.found:
                sort_by_bits(hits, walk.found, <uint32_t*>(progress + 1), job.words)
            else:
                sort(hits, hits + walk.found)
            job.offsets[row_of(&job.queries, frame, turns.start + worker.cursor - 1) + 1] = walk.found
            progress.is_walking, progress.first_hit = False, progress.first_hit + walk.found
            effort += 8 * walk.found
            if progress.first_hit - progress.tallied >= TALLIED_AT_ONCE or turns.start + worker.cursor == turns.stop:
                if not add_to_tally(&job.tally, progress.first_hit - progress.tallied):
                    return STOPPED
                progress.tallied = progress.first_hit
        if should_pause(worker, effort + 1):
            return PAUSED
    return FINISHED


cdef Outcome copy_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t* copied = <Py_ssize_t*>worker.scratch
    cdef Range turns = turns_of(&job.queries, task)
    cdef Py_ssize_t row, count
    if worker.cursor == 0:
        copied[0] = 0
    while turns.start + worker.cursor < turns.stop:
        row = row_of(&job.queries, task // job.queries.tasks_per_frame, turns.start + worker.cursor)
        count = job.offsets[row + 1] - job.offsets[row]
        memcpy(job.indices + job.offsets[row], job.hits[task].data + copied[0], count * sizeof(int64_t))
        copied[0], worker.cursor = copied[0] + count, worker.cursor + 1
        if should_pause(worker, count):
            return PAUSED
    job.hits[task].release()
    return FINISHED


def list_balls(
    Forest forest, cnp.ndarray centres, double min_square, double square, Py_ssize_t max_count, Py_ssize_t max_pairs,
    Team team,
):
    """Return the offsets and the rows of up to `max_count` points in each ball, whose squared radius is `square`.

    One that is nearer than `min_square` is left out, unless it is at the centre. Return None for over `max_pairs`.
    """
    cdef Job job
    job.trees, job.min_square, job.square = forest.trees.data(), min_square, square
    job.max_count, job.words = min(max_count, forest.frames.first.count), ceil_div(forest.frames.first.count, 32)
    order = plan_queries(&job.queries, centres, forest, team)
    cdef Py_ssize_t tasks = job.queries.frames.count * job.queries.tasks_per_frame
    cdef cnp.ndarray offsets = np.zeros(centres.shape[0] * centres.shape[1] + 1, np.int64)
    job.offsets = <int64_t*>cnp.PyArray_DATA(offsets)
    job.hits.resize(tasks)
    start_tally(&job.tally, max_pairs)
    run(search_task, &job, tasks, team, sizeof(Progress) + job.words * sizeof(uint32_t))
    if is_over_limit(&job.tally):
        return None
    np.cumsum(offsets, out=offsets)
    cdef cnp.ndarray indices = np.empty(job.offsets[offsets.shape[0] - 1], np.int64)
    job.indices = <int64_t*>cnp.PyArray_DATA(indices)
    run(copy_task, &job, tasks, team, sizeof(Py_ssize_t))
    del order
    return offsets, indices
