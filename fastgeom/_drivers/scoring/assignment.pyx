"""Hungarian matching, as Waymo scores it. The rows join one at a time, by falling score.

Each new row changes the matching of greatest total overlap along one shortest path. So a single pass serves every
score cut-off. A column that is matched stays matched.
"""

cimport numpy as cnp
from libc.math cimport fabs, remainder, round
from libc.stdint cimport int8_t, int32_t

from fastgeom._drivers.common.arguments cimport data_of
from fastgeom._drivers.common.buffers cimport Buffer
from fastgeom._drivers.common.sorting cimport run_start
from fastgeom._drivers.common.team cimport FINISHED, OUT_OF_MEMORY, PAUSED, Outcome, Team, Worker, run, should_pause
from fastgeom._drivers.scoring.candidates cimport CandidateList, Candidates, Lists, Turns, candidates_of
from fastgeom._kernels.compiler cimport ceil_div

import numpy as np

cnp.import_array()

cdef enum:
    TASK_ROWS = 4096  # a task takes the groups that start within this many
    WHOLE = 1_000_000  # the weight of an IoU of 1, as in Waymo's tool
    UNREACHED = 1 << 30

# A row's price and a column's add up to at least the weight of their pair, and to exactly that if they are matched.
cdef struct Row:
    int32_t price, column

cdef struct Column:
    int32_t price, owner
    int32_t distance, reached_from  # in the current search

cdef struct Job:
    Turns turns
    Lists lists
    Row* rows  # by turn
    Column* columns
    const int8_t* row_parts  # only a row and a column of one part can match; both are NULL for one part
    const int8_t* column_parts
    const double* row_headings
    const double* column_headings
    int32_t* gained
    int32_t* dropped
    double* heading_gains


cdef inline double heading_accuracy(const Job* job, Py_ssize_t turn, Py_ssize_t column) noexcept nogil:
    if column < 0:
        return 0
    cdef double pi = 3.141592653589793
    return 1 - fabs(remainder(job.row_headings[job.turns.rows[turn]] - job.column_headings[column], 2 * pi)) / pi


cdef inline bint reach_from(const Job* job, Py_ssize_t turn, int32_t distance, Buffer[int32_t]* reached) noexcept nogil:
    """Shorten the paths to a row's columns. Return False if memory has run out."""
    cdef CandidateList near = candidates_of(&job.lists, turn)
    cdef Column* column
    cdef int32_t length
    cdef Py_ssize_t i
    for i in range(near.count):
        if job.row_parts and job.row_parts[job.turns.rows[turn]] != job.column_parts[near.items[i].column]:
            continue
        column = job.columns + near.items[i].column
        length = distance + job.rows[turn].price + column.price - <int32_t>round(near.items[i].overlap * WHOLE)
        if column.distance == UNREACHED:
            if not reached.resize(reached.size + 1):
                return False
            reached.data[reached.size - 1] = <int32_t>near.items[i].column
        if length < column.distance:
            column.distance, column.reached_from = length, <int32_t>turn
    return True


cdef inline void shift_along_path(const Job* job, Py_ssize_t turn, int32_t column) noexcept nogil:
    cdef int32_t row, before
    while column >= 0:
        row = job.columns[column].reached_from
        before, job.rows[row].column, job.columns[column].owner = job.rows[row].column, column, row
        job.heading_gains[turn] += heading_accuracy(job, row, column) - heading_accuracy(job, row, before)
        column = before


cdef inline bint add_row(const Job* job, Py_ssize_t turn, Buffer[int32_t]* reached) noexcept nogil:
    """Dijkstra's search ends at a free column, or at a row whose price falls to 0, which then goes without."""
    cdef Py_ssize_t settled = 0, nearest, i
    cdef int32_t length = WHOLE, loser = <int32_t>turn, end = -1, owner
    cdef Column* column
    job.rows[turn], reached.size = Row(WHOLE, -1), 0
    if not reach_from(job, turn, 0, reached):
        return False
    while settled < reached.size:
        nearest = settled
        for i in range(settled + 1, reached.size):
            if job.columns[reached.data[i]].distance < job.columns[reached.data[nearest]].distance:
                nearest = i
        reached.data[settled], reached.data[nearest] = reached.data[nearest], reached.data[settled]
        column = job.columns + reached.data[settled]
        if column.distance >= length:
            break
        if column.owner < 0:
            length, loser, end = column.distance, -1, reached.data[settled]
            break
        owner, settled = column.owner, settled + 1
        if column.distance + job.rows[owner].price < length:
            length, loser, end = column.distance + job.rows[owner].price, owner, job.rows[owner].column
        if not reach_from(job, owner, column.distance, reached):
            return False
    job.rows[turn].price -= length
    for i in range(reached.size):
        column = job.columns + reached.data[i]
        if i < settled:
            column.price += length - column.distance
            job.rows[column.owner].price -= length - column.distance
        column.distance = UNREACHED
    job.gained[turn], job.dropped[turn], job.heading_gains[turn] = end if loser < 0 else -1, loser, 0
    if loser >= 0:
        job.rows[loser].column, job.heading_gains[turn] = -1, -heading_accuracy(job, loser, end)
    shift_along_path(job, turn, end)
    return True


cdef Outcome assign_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job job = (<Job*>context)[0]
    cdef Py_ssize_t count = job.turns.count, start = run_start(job.turns.groups, count, task * TASK_ROWS), turn
    cdef Buffer[int32_t] reached
    for turn in range(start + worker.cursor, run_start(job.turns.groups, count, (task + 1) * TASK_ROWS)):
        worker.cursor = turn + 1 - start
        if not add_row(&job, turn, &reached):
            return OUT_OF_MEMORY
        if should_pause(worker, 4 + reached.size * reached.size):
            return PAUSED
    return FINISHED


def assign(Candidates near, row_parts, column_parts, row_headings, column_headings, Team team):
    """Return what each turn changes: the column that becomes matched, the turn that is left out, and the sum of the
    matches' heading accuracies. Of the first two, one is -1. The arrays are Job's, and contiguous.
    """
    cdef Job job
    cdef Py_ssize_t count = near.turns.count
    rows, columns = np.empty((count, 2), np.int32), np.empty((len(column_headings), 4), np.int32)
    columns[:] = 0, -1, UNREACHED, -1
    gained, dropped, heading_gains = np.empty(count, np.int32), np.empty(count, np.int32), np.empty(count)
    job.turns, job.lists, job.rows, job.columns = near.turns, near.lists, <Row*>data_of(rows), <Column*>data_of(columns)
    job.row_parts, job.column_parts = <int8_t*>data_of(row_parts), <int8_t*>data_of(column_parts)
    job.row_headings, job.column_headings = <double*>data_of(row_headings), <double*>data_of(column_headings)
    job.gained, job.dropped = <int32_t*>data_of(gained), <int32_t*>data_of(dropped)
    job.heading_gains = <double*>data_of(heading_gains)
    run(assign_task, &job, ceil_div(count, TASK_ROWS), team, 0)
    return gained, dropped, heading_gains
