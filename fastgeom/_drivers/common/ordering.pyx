"""A stable argsort that Ctrl-C can stop, and its keys for scores."""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint64_t

from fastgeom._drivers.common.arena cimport allocate
from fastgeom._drivers.common.scores cimport Scores, falling_key, scores_of
from fastgeom._drivers.common.sorting cimport Keyed, sort_by_key
from fastgeom._drivers.common.team cimport FINISHED, Outcome, Worker, alone, is_interrupted, run

cnp.import_array()

cdef struct Job:
    const uint64_t* keys
    const int64_t* rows  # NULL stands for 0, 1, 2...
    Py_ssize_t count
    Keyed* items
    int64_t* out


cdef Outcome sort_task(void* context, Py_ssize_t _, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t i, row
    for i in range(job.count):
        if i % 1024 == 0 and is_interrupted(worker, 1024):
            return FINISHED
        row = job.rows[i] if job.rows else i
        job.items[i] = Keyed(job.keys[row], row)
    sort_by_key(job.items, job.items + job.count, job.count, worker)
    for i in range(job.count):
        job.out[i] = job.items[i].payload
    return FINISHED


def sorted_rows(cnp.ndarray keys, cnp.ndarray rows=None):
    """Sort the rows, or all rows, by their keys. Both are contiguous 64-bit integers, and none is negative."""
    cdef cnp.npy_intp count = len(keys if rows is None else rows)
    cdef cnp.ndarray out = cnp.PyArray_EMPTY(1, &count, cnp.NPY_INT64, 0)
    cdef Job job = Job(<uint64_t*>cnp.PyArray_DATA(keys), NULL, count, NULL, <int64_t*>cnp.PyArray_DATA(out))
    if rows is not None:
        job.rows = <int64_t*>cnp.PyArray_DATA(rows)
    memory = allocate(2 * count * sizeof(Keyed), <char**>&job.items)
    run(sort_task, &job, 1, alone(), 0)
    del memory
    return out


def falling_keys(cnp.ndarray scores):
    """Give unsigned integers that fall as the scores rise. No flush-to-zero mode can merge them."""
    cdef cnp.ndarray keys = cnp.PyArray_EMPTY(1, scores.shape, cnp.NPY_UINT64, 0)
    cdef uint64_t* out = <uint64_t*>cnp.PyArray_DATA(keys)
    cdef Scores given = scores_of(scores)
    cdef Py_ssize_t row, count = keys.shape[0]
    with nogil:
        for row in range(count):
            out[row] = falling_key(given, row)
    return keys
