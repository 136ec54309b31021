# The pairs that `find_near` lists, for a run of queries. They come in batches, so that the kernel gets full vectors.

from libc.stdint cimport int64_t

from fastgeom._drivers.common.dispatch cimport kernels
from fastgeom._drivers.overlap.index cimport CANDIDATES, Index, find_near, same_label
from fastgeom._kernels.enums cimport Measure
from fastgeom._kernels.overlap.table cimport FAN_OUT, doubles_at
from fastgeom._kernels.ranges cimport Range


# Pairs of positions: first among the queries, and second in the index.
cdef struct Batch:
    Py_ssize_t count
    int64_t first[CANDIDATES]
    int64_t second[CANDIDATES]
    double value[CANDIDATES]

cdef struct Walk:
    const Index* index
    const Index* queries
    Range waiting  # the queries that have not been started
    double inset
    bint looks_only_ahead  # within one set, so that each pair comes once
    Range label_range, unsearched  # of the query in progress


cdef inline Walk walk_over(
    const Index* index, const Index* queries, Range waiting, double inset, bint looks_only_ahead
) noexcept nogil:
    return Walk(index, queries, waiting, inset, looks_only_ahead, Range(0, 0), Range(0, 0))


cdef inline bint list_batch(Walk* walk, Batch* batch) noexcept nogil:
    """Return False if this batch is the last."""
    cdef Py_ssize_t query, found, i
    batch.count = 0
    while batch.count + FAN_OUT <= CANDIDATES:
        if walk.unsearched.start >= walk.unsearched.stop:
            if walk.waiting.start == walk.waiting.stop:
                return False
            walk.label_range = same_label(walk.index, walk.queries, walk.waiting.start, walk.label_range)
            walk.unsearched = walk.label_range
            walk.waiting.start += 1
            if walk.looks_only_ahead:
                walk.unsearched.start = walk.waiting.start
        query = walk.waiting.start - 1
        found = find_near(
            walk.index, walk.queries, query, walk.inset, &walk.unsearched, batch.second + batch.count,
            CANDIDATES - batch.count,
        )
        for i in range(batch.count, batch.count + max(found, <Py_ssize_t>FAN_OUT)):  # mostly a fixed length
            batch.first[i] = query
        batch.count += found
        if walk.unsearched.start < walk.unsearched.stop:
            break
    return True


cdef inline void measure_listed(const Walk* walk, Batch* batch, Measure measure) noexcept nogil:
    kernels().overlap.pairs(
        walk.queries.shapes, batch.first, walk.index.shapes, batch.second, batch.count, measure, doubles_at(batch.value)
    )
