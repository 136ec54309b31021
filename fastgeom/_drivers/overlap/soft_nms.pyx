"""Soft-NMS (Bodla et al. 2017): keep the best box, lower the scores of those that it overlaps, and repeat.

Each label has a heap of its boxes. A lowered score stays stale in the heap until it comes to the top, where it is
corrected and sinks again. Scores only fall, so a top entry that is not stale is the best box.
"""

cimport numpy as cnp
from libc.math cimport exp
from libc.stdint cimport int32_t, int64_t

from fastgeom._drivers.common.sorting cimport run_start
from fastgeom._drivers.common.team cimport FINISHED, PAUSED, Outcome, Team, Worker, run, should_pause
from fastgeom._drivers.overlap.index cimport CANDIDATES, Index, build_index, find_near, overlaps_of, same_label
from fastgeom._kernels.compiler cimport ceil_div
from fastgeom._kernels.enums cimport Layout, Measure
from fastgeom._kernels.overlap.table cimport Range

import numpy as np

cnp.import_array()

cdef enum:
    TASK_POSITIONS = 1024  # a task takes the labels that start within this many
    SETTLED = -1  # in the place of the score of a box that is kept or dropped

cdef struct Entry:
    double score
    int32_t row, position

# What a task has to keep when it pauses.
cdef struct Progress:
    Range label_range, unsearched
    Py_ssize_t heap_size, unbuilt  # `unbuilt` entries have yet to sink into place
    int32_t kept
    int64_t near[CANDIDATES]
    double overlaps[CANDIDATES]

cdef struct Job:
    Index index
    double* results  # by row: the given scores, and in the end the new ones or SETTLED
    double* scores  # by position
    Entry* heaps  # a label's is at its first position
    double sigma  # 0 for the linear rule
    double threshold, min_score


cdef inline bint is_better(Entry a, Entry b) noexcept nogil:
    return (a.score > b.score) | (a.score == b.score) & (a.row < b.row)


cdef inline void sink(Entry* heap, Py_ssize_t size, Py_ssize_t place, Entry entry) noexcept nogil:
    cdef Py_ssize_t child = 2 * place + 1
    while child < size:
        child += is_better(heap[min(child + 1, size - 1)], heap[child])
        if not is_better(heap[child], entry):
            break
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    heap[place] = entry


cdef void start_label(Job* job, Progress* progress) noexcept nogil:
    cdef Entry* heap = job.heaps + progress.label_range.start
    cdef Py_ssize_t position, size = 0
    cdef int32_t row
    for position in range(progress.label_range.start, progress.label_range.stop):
        row = job.index.rows[position]
        job.scores[position] = job.results[row] if job.results[row] >= job.min_score else SETTLED
        job.results[row], heap[size] = SETTLED, Entry(job.scores[position], row, <int32_t>position)
        size += job.scores[position] != SETTLED
    progress.heap_size, progress.unbuilt = size, size // 2


cdef inline void take_top(Job* job, Progress* progress) noexcept nogil:
    """Correct the top entry if it is stale. Otherwise remove it, and if it is kept start on its neighbours."""
    cdef Entry* heap = job.heaps + progress.label_range.start
    cdef Entry top = heap[0]
    cdef double score = job.scores[top.position]
    if score != top.score and score != SETTLED:
        sink(heap, progress.heap_size, 0, Entry(score, top.row, top.position))
        return
    progress.heap_size -= 1
    sink(heap, progress.heap_size, 0, heap[progress.heap_size])
    if score != SETTLED:
        job.results[top.row], job.scores[top.position] = score, SETTLED
        progress.kept, progress.unsearched = top.position, progress.label_range


cdef Py_ssize_t lower_neighbours(Job* job, Progress* progress) noexcept nogil:
    """Go through one list of the kept box's neighbours, and give its length."""
    cdef Py_ssize_t i, count = 0
    cdef Py_ssize_t found = find_near(
        &job.index, &job.index, progress.kept, &progress.unsearched, progress.near, CANDIDATES
    )
    cdef double overlap, score
    for i in range(found):
        progress.near[count] = progress.near[i]
        count += job.scores[progress.near[i]] != SETTLED
    if count:
        overlaps_of(&job.index, progress.kept, progress.near, count, True, Measure.IOU, progress.overlaps)
    for i in range(count):
        overlap = progress.overlaps[i]
        if overlap > job.threshold:
            score = job.scores[progress.near[i]] * (exp(-overlap * overlap / job.sigma) if job.sigma else 1 - overlap)
            job.scores[progress.near[i]] = score if score >= job.min_score else SETTLED
    return found


cdef Outcome decay_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Progress* progress = <Progress*>worker.scratch
    cdef Py_ssize_t count = job.index.shapes.count, stop = min((task + 1) * TASK_POSITIONS, count), start, effort
    cdef Entry* heap
    if worker.cursor == 0:
        start = run_start(job.index.labels, count, task * TASK_POSITIONS)
        progress.label_range = progress.unsearched = Range(start, start)
        progress.heap_size = progress.unbuilt = 0
        worker.cursor = 1
    while True:
        effort = 16
        if progress.unsearched.start < progress.unsearched.stop:
            effort += 4 * lower_neighbours(job, progress)
        elif progress.unbuilt:
            progress.unbuilt -= 1
            heap = job.heaps + progress.label_range.start
            sink(heap, progress.heap_size, progress.unbuilt, heap[progress.unbuilt])
        elif progress.heap_size:
            take_top(job, progress)
        elif progress.label_range.stop < stop:
            progress.label_range = same_label(&job.index, &job.index, progress.label_range.stop, Range(0, 0))
            start_label(job, progress)
        else:
            return FINISHED
        if should_pause(worker, effort):
            return PAUSED


def decay(
    cnp.ndarray boxes, cnp.ndarray scores, cnp.ndarray labels, Layout layout, double sigma, double threshold,
    double min_score, Team team,
):
    """Replace the float64 scores of one or more boxes with their new ones, or with -1 where a box is dropped."""
    cdef Job job
    cdef Py_ssize_t count = boxes.shape[0]
    memory = build_index(&job.index, boxes, layout, labels, team)
    by_position, heaps = np.empty(count), np.empty(count * sizeof(Entry) // 8)
    job.results, job.scores = <double*>cnp.PyArray_DATA(scores), <double*>cnp.PyArray_DATA(by_position)
    job.heaps = <Entry*>cnp.PyArray_DATA(heaps)
    job.sigma, job.threshold, job.min_score = sigma, threshold, min_score
    run(decay_task, &job, 1 if labels is None else ceil_div(count, TASK_POSITIONS), team, sizeof(Progress))
    del memory
