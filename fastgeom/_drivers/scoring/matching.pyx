"""Greedy matching. Each row in turn takes a column from among its candidates, at every threshold at once."""

cimport numpy as cnp
from libc.stdint cimport int8_t, int64_t, uint8_t

from fastgeom._drivers.common.arguments cimport data_of
from fastgeom._drivers.common.sorting cimport run_start
from fastgeom._drivers.common.team cimport FINISHED, PAUSED, Outcome, Team, Worker, run, should_pause
from fastgeom._drivers.scoring.candidates cimport (
    Candidate, CandidateList, Candidates, Lists, Turns, candidates_of, is_cut,
)
from fastgeom._kernels.compiler cimport ceil_div, prefetch
from fastgeom._kernels.enums cimport MatchRule, Verdict

import numpy as np

cnp.import_array()

cdef enum:
    TASK_ROWS = 2048  # a task takes the groups that start within this many

cdef struct Job:
    MatchRule rule
    Turns turns  # no two groups share a column
    Lists lists
    const int64_t* places  # of each turn, among the verdicts
    const uint8_t* is_ignored  # by column
    const uint8_t* is_crowd  # by column, or NULL; a crowd is ignored too
    const uint8_t* is_excused  # by row, or NULL: it counts only if it takes a column
    const double* thresholds  # a row's start at `threshold_step` times its number
    Py_ssize_t threshold_count, threshold_step
    # Each of these has an entry for every threshold, after its column, row or place.
    uint8_t* is_taken
    int64_t* matches
    int8_t* verdicts


cdef inline bint is_crowd(const Job* job, int64_t column) noexcept nogil:
    return job.is_crowd and job.is_crowd[column]


cdef inline bint is_shared(const Job* job, int64_t column) noexcept nogil:
    """Whether any number of rows may take it."""
    return is_crowd(job, column) or job.rule == MatchRule.BEST_OF_ALL and job.is_ignored[column]


cdef inline bint is_free(const Job* job, int64_t column, Py_ssize_t level) noexcept nogil:
    return not job.is_taken[column * job.threshold_count + level] or is_shared(job, column)


cdef inline int64_t best_of_all(const Job* job, CandidateList near, Py_ssize_t level, double threshold) noexcept nogil:
    """The first of equals. Only a row that would be wrong falls to a crowd."""
    cdef Candidate[2] best = [Candidate(threshold, -1), Candidate(threshold, -1)]  # of the objects, and of the crowds
    cdef Candidate one
    cdef Py_ssize_t i
    cdef bint side
    for i in range(near.count):
        one, side = near.items[i], is_crowd(job, near.items[i].column)
        if one.overlap > best[side].overlap or one.overlap == best[side].overlap and one.column < best[side].column:
            best[side] = one
    return best[best[0].column < 0 or not is_free(job, best[0].column, level)].column


cdef inline bint is_preferred(const Job* job, Candidate one, Candidate other) noexcept nogil:
    if job.rule == MatchRule.FIRST_FREE:
        return one.column < other.column
    if job.is_ignored[one.column] != job.is_ignored[other.column]:
        return job.is_ignored[other.column]
    return one.overlap > other.overlap or one.overlap == other.overlap and one.column > other.column  # as pycocotools


cdef inline int64_t best_free(const Job* job, CandidateList near, Py_ssize_t level, double threshold) noexcept nogil:
    cdef Candidate best = Candidate(threshold, -1), one
    cdef Py_ssize_t i
    for i in range(near.count):
        one = near.items[i]
        if one.overlap > threshold and is_free(job, one.column, level):
            if best.column < 0 or is_preferred(job, one, best):
                best = one
    return best.column


cdef inline int8_t verdict_on(const Job* job, int64_t column) noexcept nogil:
    return Verdict.UNCOUNTED if job.is_ignored[column] else Verdict.RIGHT


cdef inline void take_if_free(
    const Job* job, Candidate only, const double* thresholds, int8_t unmatched, int64_t* matches, int8_t* verdicts
) noexcept nogil:
    """The usual case, of one candidate. It has no branch by threshold, as those could not be predicted."""
    cdef uint8_t* taken = job.is_taken + only.column * job.threshold_count
    cdef bint is_for_all = is_shared(job, only.column)
    cdef int8_t matched = verdict_on(job, only.column), takes
    cdef Py_ssize_t level
    for level in range(job.threshold_count):
        takes = (only.overlap > thresholds[level]) & (is_for_all | (taken[level] == 0))
        matches[level], verdicts[level] = takes * (only.column + 1) - 1, unmatched + takes * (matched - unmatched)
        taken[level] |= takes


cdef inline void take_turn(const Job* job, Py_ssize_t turn, CandidateList near) noexcept nogil:
    cdef Py_ssize_t row = job.turns.rows[turn], levels = job.threshold_count, level
    cdef int64_t* matches = job.matches + row * levels
    cdef int8_t* verdicts = job.verdicts + job.places[turn] * levels
    cdef const double* thresholds = job.thresholds + row * job.threshold_step
    cdef bint is_excused = is_cut(&job.turns, turn) or job.is_excused and job.is_excused[row]
    cdef int8_t unmatched = Verdict.UNCOUNTED if is_excused else Verdict.WRONG
    cdef int64_t column
    if near.count == 1:
        take_if_free(job, near.items[0], thresholds, unmatched, matches, verdicts)
        return
    for level in range(levels):
        matches[level], verdicts[level] = -1, unmatched
    for level in range(levels if near.count else 0):
        if job.rule == MatchRule.BEST_OF_ALL:
            column = best_of_all(job, near, level, thresholds[level])
        else:
            column = best_free(job, near, level, thresholds[level])
        if column >= 0:
            matches[level], verdicts[level] = column, verdict_on(job, column)
            job.is_taken[column * levels + level] = True


cdef Outcome match_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job job = (<Job*>context)[0]  # a copy, which no store of a byte can change
    cdef Py_ssize_t count = job.turns.count, start = run_start(job.turns.groups, count, task * TASK_ROWS), turn, ahead
    cdef CandidateList near
    for turn in range(start + worker.cursor, run_start(job.turns.groups, count, (task + 1) * TASK_ROWS)):
        worker.cursor, near, ahead = turn + 1 - start, candidates_of(&job.lists, turn), min(turn + 8, count - 1)
        prefetch(<char*>(job.verdicts + job.places[ahead] * job.threshold_count))
        prefetch(<char*>(job.matches + job.turns.rows[ahead] * job.threshold_count))
        take_turn(&job, turn, near)
        if should_pause(worker, (1 + near.count) * job.threshold_count):
            return PAUSED
    return FINISHED


def match(
    MatchRule rule, Candidates near, places, cnp.ndarray thresholds, is_ignored, is_crowd, is_excused, Team team,
    taken=None,
):
    """Return each row's column, and each place's Verdict, at each threshold. The arrays are Job's, and contiguous.

    `thresholds` has one row, or one for each row. `taken` may mark columns as taken from the start, and is changed.
    """
    cdef Job job
    job.rule, job.turns, job.lists, job.places = rule, near.turns, near.lists, <int64_t*>data_of(places)
    job.is_ignored, job.is_crowd = <uint8_t*>data_of(is_ignored), <uint8_t*>data_of(is_crowd)
    job.is_excused, job.thresholds = <uint8_t*>data_of(is_excused), <double*>data_of(thresholds)
    job.threshold_count = thresholds.shape[1]
    job.threshold_step = 0 if len(thresholds) == 1 else job.threshold_count
    if taken is None:
        taken = np.zeros((len(is_ignored), job.threshold_count), np.uint8)
    matches, verdicts = [np.empty((job.turns.count, job.threshold_count), dtype) for dtype in (np.int64, np.int8)]
    job.is_taken, job.matches = <uint8_t*>data_of(taken), <int64_t*>data_of(matches)
    job.verdicts = <int8_t*>data_of(verdicts)
    run(match_task, &job, ceil_div(job.turns.count, TASK_ROWS), team, 0)
    return matches, verdicts
