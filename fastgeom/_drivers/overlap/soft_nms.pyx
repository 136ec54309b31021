"""Soft-NMS (Bodla et al. 2017): keep the best box, lower the scores of those that it overlaps, and repeat.

Each label has a tournament heap over its boxes: node i holds the better of nodes 2i and 2i + 1, and the boxes are the
leaves. A lowered score changes only the nodes that its box had won, which for most boxes are one or two.
"""

cimport numpy as cnp
from libc.math cimport exp
from libc.stdint cimport int32_t, int64_t

from fastgeom._drivers.common.arena cimport allocate
from fastgeom._drivers.common.boxes cimport Boxes, team_to_measure
from fastgeom._drivers.common.sorting cimport run_start
from fastgeom._drivers.common.team cimport FINISHED, PAUSED, Outcome, Team, Worker, run, should_pause
from fastgeom._drivers.overlap.index cimport (
    CANDIDATES, Index, build_index, find_near, inset_for, overlaps_of, same_label,
)
from fastgeom._kernels.compiler cimport ceil_div, read_at
from fastgeom._kernels.enums cimport Measure
from fastgeom._kernels.ranges cimport Range

cnp.import_array()

cdef enum:
    TASK_POSITIONS = 1024  # a task takes the labels that start within this many
    SETTLED = -1  # in the place of the score of a box that is kept or dropped

cdef struct Entry:
    int64_t bits  # of the score
    int64_t place  # the row, and in the low half the position

# What a task has to keep when it pauses.
cdef struct Progress:
    Range label_range, unsearched
    Entry* heap  # node 1 is the root
    Entry* leaves  # by position within the label
    int32_t kept
    int64_t near[CANDIDATES]
    double overlaps[CANDIDATES]

cdef struct Job:
    Index index
    double* results  # by row: the given scores, and in the end the new ones or SETTLED
    Entry* heaps  # two entries for each position
    bint is_linear
    double sigma, threshold, min_score


cdef inline Entry better_of(Entry a, Entry b) noexcept nogil:
    """With no branch, as either is as likely. Integers allow that, and order as the scores do."""
    cdef int64_t b_wins = -<int64_t>(b.bits > a.bits - (b.place < a.place))
    return Entry(a.bits ^ (a.bits ^ b.bits) & b_wins, a.place ^ (a.place ^ b.place) & b_wins)


cdef inline double score_of(Entry entry) noexcept nogil:
    return read_at[double](<char*>&entry.bits)


cdef inline int64_t bits_of(double score) noexcept nogil:
    score += 0.0  # turns -0 into 0
    return read_at[int64_t](<char*>&score)


cdef void start_label(Job* job, Progress* progress) noexcept nogil:
    cdef Py_ssize_t start = progress.label_range.start, count = progress.label_range.stop - start, i
    cdef int32_t row
    cdef double score
    progress.heap = job.heaps + 2 * start
    progress.leaves = progress.heap + count
    for i in range(count):
        row = job.index.rows[start + i]
        score = job.results[row] if job.results[row] >= job.min_score else SETTLED
        progress.leaves[i] = Entry(bits_of(score), <int64_t>row << 32 | start + i)
        job.results[row] = SETTLED
    for i in range(count - 1, 0, -1):
        progress.heap[i] = better_of(progress.heap[2 * i], progress.heap[2 * i + 1])


cdef inline Entry* leaf_of(const Progress* progress, Py_ssize_t position) noexcept nogil:
    return progress.leaves + (position - progress.label_range.start)


cdef inline void lower_score(Progress* progress, Entry* leaf, double score) noexcept nogil:
    cdef Entry* heap = progress.heap
    cdef Py_ssize_t node = leaf - heap
    cdef int64_t place = leaf.place
    cdef Entry winner = Entry(bits_of(score), place)
    heap[node] = winner
    while node > 1 and heap[node >> 1].place == place:
        winner = better_of(winner, heap[node ^ 1])
        node >>= 1
        heap[node] = winner


cdef inline void keep_best(Job* job, Progress* progress) noexcept nogil:
    cdef Entry best = progress.heap[1]
    progress.kept, progress.unsearched = best.place & 0x7fffffff, progress.label_range
    job.results[best.place >> 32] = score_of(best)
    lower_score(progress, leaf_of(progress, progress.kept), SETTLED)


cdef Py_ssize_t lower_neighbours(Job* job, Progress* progress) noexcept nogil:
    """Go through one list of the kept box's neighbours, and return its length."""
    cdef Py_ssize_t i, count = 0
    cdef double inset = inset_for(&job.index.shapes, Measure.IOU, job.threshold)
    cdef Py_ssize_t found = find_near(
        &job.index, &job.index, progress.kept, inset, &progress.unsearched, progress.near, CANDIDATES
    )
    cdef double overlap, score
    cdef Entry* leaf
    for i in range(found):
        progress.near[count] = progress.near[i]
        count += leaf_of(progress, progress.near[i]).bits >= 0
    if count:
        overlaps_of(&job.index, progress.kept, progress.near, count, True, Measure.IOU, progress.overlaps)
    for i in range(count):
        overlap = progress.overlaps[i]
        if overlap > job.threshold:
            leaf = leaf_of(progress, progress.near[i])
            score = score_of(leaf[0]) * (1 - overlap if job.is_linear else exp(-overlap * overlap / job.sigma))
            lower_score(progress, leaf, score if score >= job.min_score else SETTLED)
    return found


cdef Outcome decay_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Progress* progress = <Progress*>worker.scratch
    cdef Py_ssize_t count = job.index.shapes.count, stop = min((task + 1) * TASK_POSITIONS, count), start, effort
    if worker.cursor == 0:
        start = run_start(job.index.labels, count, task * TASK_POSITIONS)
        progress.label_range = progress.unsearched = Range(start, start)
        progress.heap = NULL
        worker.cursor = 1
    while True:
        effort = 16
        if progress.unsearched.start < progress.unsearched.stop:
            effort += 4 * lower_neighbours(job, progress)
        elif progress.heap and progress.heap[1].bits >= 0:
            keep_best(job, progress)
        elif progress.label_range.stop < stop:
            progress.label_range = same_label(&job.index, &job.index, progress.label_range.stop, Range(0, 0))
            start_label(job, progress)
            effort += progress.label_range.stop - progress.label_range.start
        else:
            return FINISHED
        if should_pause(worker, effort):
            return PAUSED


def decay(
    Boxes boxes, cnp.ndarray scores, cnp.ndarray labels, bint is_linear, double sigma, double threshold,
    double min_score, Team team,
):
    """Replace the float64 scores of one or more boxes with their new ones, or with -1 where a box is dropped."""
    cdef Job job
    cdef Py_ssize_t count = len(boxes)
    memory = build_index(&job.index, boxes, labels, team)
    heaps = allocate(2 * count * sizeof(Entry), <char**>&job.heaps)
    job.results = <double*>cnp.PyArray_DATA(scores)
    job.is_linear, job.sigma, job.min_score = is_linear, sigma, min_score
    job.threshold = threshold if is_linear else 0
    cdef Py_ssize_t tasks = 1 if labels is None else ceil_div(count, TASK_POSITIONS)
    run(decay_task, &job, tasks, team_to_measure(boxes, team), sizeof(Progress))
    del memory, heaps
