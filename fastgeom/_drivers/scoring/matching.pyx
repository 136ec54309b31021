"""Greedy matching over a list of overlapping pairs. Each row in turn takes a column, at every threshold at once."""

cimport numpy as cnp
from libc.stdint cimport int8_t, int64_t, uint8_t

from fastgeom._drivers.common.sorting cimport run_start
from fastgeom._drivers.common.team cimport FINISHED, PAUSED, Outcome, Team, Worker, run, should_pause
from fastgeom._kernels.compiler cimport ceil_div
from fastgeom._kernels.enums cimport MatchRule, Verdict

import numpy as np

cnp.import_array()

cdef enum:
    TASK_ROWS = 2048  # a task takes the groups that start within this many

cdef struct Job:
    MatchRule rule
    # The rows in the order of their turns, and the group of each turn. No two groups share a column.
    const int64_t* order
    const int64_t* groups
    Py_ssize_t count, most_per_group
    # Row i's pairs run from starts[i] to starts[i + 1], by rising column.
    const int64_t* starts
    const int64_t* columns
    const double* overlaps
    const uint8_t* is_ignored  # by column
    const double* thresholds
    Py_ssize_t threshold_count
    # Each of these has an entry for every threshold, after its row or column.
    uint8_t* is_taken
    int64_t* matches
    int8_t* verdicts


cdef inline int64_t pick_column(const Job* job, Py_ssize_t row, Py_ssize_t level) noexcept nogil:
    """Give the column that the row takes at one threshold, or -1."""
    cdef int64_t column, best = -1
    cdef double most = 0
    cdef Py_ssize_t pair
    cdef bint is_taken
    for pair in range(job.starts[row], job.starts[row + 1]):
        column = job.columns[pair]
        is_taken = job.is_taken[column * job.threshold_count + level]
        if not job.overlaps[pair] > job.thresholds[level] or is_taken and job.rule != MatchRule.BEST_OF_ALL:
            continue
        if job.rule == MatchRule.FIRST_FREE:
            return column
        if job.rule == MatchRule.BEST_OF_ALL:
            if job.overlaps[pair] > most:
                best, most = column, job.overlaps[pair]
        elif best < 0 or job.is_ignored[column] < job.is_ignored[best] or (
            job.is_ignored[column] == job.is_ignored[best] and job.overlaps[pair] >= most  # pycocotools' last of equals
        ):
            best, most = column, job.overlaps[pair]
    if best >= 0 and job.is_taken[best * job.threshold_count + level] and not job.is_ignored[best]:
        return -1
    return best


cdef Outcome match_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef const Job* job = <Job*>context
    cdef Py_ssize_t start = run_start(job.groups, job.count, task * TASK_ROWS), turn, row, level, entry
    cdef int64_t column
    cdef bint is_cut
    for turn in range(start + worker.cursor, run_start(job.groups, job.count, (task + 1) * TASK_ROWS)):
        worker.cursor, row = turn + 1 - start, job.order[turn]
        is_cut = turn >= job.most_per_group and job.groups[turn - job.most_per_group] == job.groups[turn]
        for level in range(job.threshold_count):
            entry = row * job.threshold_count + level
            column = job.matches[entry] = -1 if is_cut else pick_column(job, row, level)
            if column >= 0:
                job.is_taken[column * job.threshold_count + level] = True
                job.verdicts[entry] = Verdict.UNCOUNTED if job.is_ignored[column] else Verdict.RIGHT
            else:
                job.verdicts[entry] = Verdict.UNCOUNTED if is_cut else Verdict.WRONG
        if should_pause(worker, (1 + job.starts[row + 1] - job.starts[row]) * job.threshold_count):
            return PAUSED
    return FINISHED


def match(
    MatchRule rule, cnp.ndarray order, cnp.ndarray groups, Py_ssize_t most_per_group, cnp.ndarray starts,
    cnp.ndarray columns, cnp.ndarray overlaps, cnp.ndarray is_ignored, cnp.ndarray thresholds, Team team,
):
    """Give each row's column and Verdict at each threshold. The arguments are Job's, as contiguous arrays."""
    shape = len(order), len(thresholds)
    is_taken = np.zeros((len(is_ignored), len(thresholds)), np.uint8)
    matches, verdicts = np.empty(shape, np.int64), np.empty(shape, np.int8)
    cdef Job job = Job(
        rule, <int64_t*>cnp.PyArray_DATA(order), <int64_t*>cnp.PyArray_DATA(groups), len(order), most_per_group,
        <int64_t*>cnp.PyArray_DATA(starts), <int64_t*>cnp.PyArray_DATA(columns), <double*>cnp.PyArray_DATA(overlaps),
        <uint8_t*>cnp.PyArray_DATA(is_ignored), <double*>cnp.PyArray_DATA(thresholds), len(thresholds),
        <uint8_t*>cnp.PyArray_DATA(is_taken), <int64_t*>cnp.PyArray_DATA(matches), <int8_t*>cnp.PyArray_DATA(verdicts),
    )
    run(match_task, &job, ceil_div(job.count, TASK_ROWS), team, 0)
    return matches, verdicts
