"""The pairs that overlap, and each shape's best overlap."""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from fastgeom._drivers.common.arguments cimport holds_float32
from fastgeom._drivers.common.boxes cimport Boxes, team_to_measure
from fastgeom._drivers.common.buffers cimport Buffer
from fastgeom._drivers.common.sorting cimport Keyed, bit_length, sort_by_key
from fastgeom._drivers.common.tally cimport Tally, add_to_tally, is_over_limit, start_tally
from fastgeom._drivers.common.team cimport (
    FINISHED, OUT_OF_MEMORY, PAUSED, STOPPED, Outcome, Team, Worker, alone, run, should_pause,
)
from fastgeom._drivers.overlap.batches cimport Batch, Walk, list_batch, measure_listed, walk_over
from fastgeom._drivers.overlap.index cimport CANDIDATES, Index, build_index, inset_for
from fastgeom._kernels.enums cimport Measure
from fastgeom._kernels.ranges cimport Range
from fastgeom._kernels.shapes.table cimport set_number

import numpy as np

cnp.import_array()

cdef enum:
    QUERIES_PER_TASK = 256
    # A pair's key is its row and column. Pairs are collected in bands by the top bits of their keys, so that each band
    # can then be sorted in the cache.
    BAND_BITS = 8
    NARROWEST_BAND = 12  # bits of the key
    LONG_SORT = 1 << 22  # pairs in a band; more are sorted on the calling thread, which sees Ctrl-C

# What a task has to keep when it pauses.
cdef struct Progress:
    Walk walk
    Batch pairs

cdef cppclass Job:
    Index first, second
    Measure measure
    bint is_one_set, wants_best
    double threshold
    Py_ssize_t queries_per_task
    # The output arrays. `fill_best` does not use `rows`.
    int64_t* rows
    int64_t* columns
    char* values
    bint is_float32
    # For pairs. Each thread has its own bands. An item's payload is the bits of the pair's value.
    int threads, column_bits, band_shift
    Py_ssize_t band_count
    Tally found
    vector[Buffer[Keyed]] bands
    vector[Py_ssize_t] band_starts


cdef Outcome keep_best(Job* job, const Batch* pairs) noexcept nogil:
    cdef Py_ssize_t i, row, column
    cdef double value, best
    for i in range(pairs.count):
        row, column = job.first.rows[pairs.first[i]], job.second.rows[pairs.second[i]]
        # Compared at the result's precision, so that ties are those of the matrix.
        value = <float>pairs.value[i] if job.is_float32 else pairs.value[i]
        best = (<float*>job.values)[row] if job.is_float32 else (<double*>job.values)[row]
        if value > best or value == best and column < job.columns[row]:
            job.columns[row] = column
            set_number(job.values, row, job.is_float32, value)
    return FINISHED


cdef Outcome keep_passing(Job* job, Batch* pairs, int slot) noexcept nogil:
    cdef Py_ssize_t i, passed = 0
    cdef uint64_t key
    cdef Buffer[Keyed]* band
    for i in range(pairs.count):
        pairs.first[passed], pairs.second[passed], pairs.value[passed] = pairs.first[i], pairs.second[i], pairs.value[i]
        passed += pairs.value[i] > job.threshold
    if not add_to_tally(&job.found, passed):
        return STOPPED
    for i in range(passed):
        key = <uint64_t>job.first.rows[pairs.first[i]] << job.column_bits | job.second.rows[pairs.second[i]]
        band = &job.bands[slot * job.band_count + (key >> job.band_shift)]
        if not band.resize(band.size + 1):
            return OUT_OF_MEMORY
        band.data[band.size - 1].key = key
        memcpy(&band.data[band.size - 1].payload, &pairs.value[i], 8)
    return FINISHED


cdef void arrange_within_one_set(const Job* job, Batch* pairs) noexcept nogil:
    """Drop each shape's pair with itself, and put the lower row first, so that the value matches the dense matrix."""
    cdef Py_ssize_t i, one, other, count = 0
    cdef const int32_t* rows = job.first.rows
    cdef bint is_symmetric = job.measure != Measure.IOF, is_reversed
    for i in range(pairs.count):
        one, other = pairs.first[i], pairs.second[i]
        is_reversed = is_symmetric & (rows[other] < rows[one])
        pairs.first[count], pairs.second[count] = other if is_reversed else one, one if is_reversed else other
        count += one != other
    pairs.count = count


cdef Outcome search_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Progress* progress = <Progress*>worker.scratch
    cdef Py_ssize_t start = task * job.queries_per_task
    cdef Outcome outcome
    cdef bint has_more = True
    if worker.cursor == 0:
        worker.cursor = 1
        progress.walk = walk_over(
            &job.second, &job.first, Range(start, min(start + job.queries_per_task, job.first.shapes.count)),
            inset_for(&job.first.shapes, job.measure, job.threshold), job.is_one_set and job.measure != Measure.IOF,
        )
    while has_more:
        has_more = list_batch(&progress.walk, &progress.pairs)
        if job.is_one_set:
            arrange_within_one_set(job, &progress.pairs)
        measure_listed(&progress.walk, &progress.pairs, job.measure)
        outcome = keep_best(job, &progress.pairs) if job.wants_best else keep_passing(job, &progress.pairs, worker.slot)
        if outcome != FINISHED or is_over_limit(&job.found):
            return outcome
        if has_more and should_pause(worker, 16 * CANDIDATES):
            return PAUSED
    return FINISHED


cdef Outcome band_task(void* context, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t start = job.band_starts[band], count = job.band_starts[band + 1] - start, i, filled = 0
    cdef Buffer[Keyed] pairs
    cdef Buffer[Keyed]* part
    cdef double value
    if not pairs.resize(2 * count):
        return OUT_OF_MEMORY
    for i in range(job.threads):
        part = &job.bands[i * job.band_count + band]
        if part.size:
            memcpy(pairs.data + filled, part.data, part.size * sizeof(Keyed))
            filled += part.size
            part.release()
    sort_by_key(pairs.data, pairs.data + count, count, worker)
    if worker.has_raised:
        return STOPPED
    for i in range(count):
        job.rows[start + i] = pairs[i].key >> job.column_bits
        job.columns[start + i] = pairs[i].key & ((<uint64_t>1 << job.column_bits) - 1)
        memcpy(&value, &pairs[i].payload, 8)
        set_number(job.values, start + i, job.is_float32, value)
    return FINISHED


cdef class OverlapSearch:
    """Two non-empty sets of shapes, or one against itself. Use an instance for one call of one method."""

    cdef Job job
    cdef Team team
    cdef object sets, first_memory, second_memory

    def __init__(self, Boxes first, first_labels, Boxes second, second_labels, Measure measure, Team team):
        cdef Job* job = &self.job
        job.measure, job.threads, job.is_one_set = measure, team.size, second is None
        self.team, self.sets = team_to_measure(first, team), (first, second)
        self.first_memory = build_index(&job.first, first, first_labels, team)
        if job.is_one_set:
            job.second = job.first
        else:
            self.second_memory = build_index(&job.second, second, second_labels, team)
        job.queries_per_task = max(min(job.first.shapes.count // (4 * team.size), <Py_ssize_t>QUERIES_PER_TASK), 1)

    cdef int search(self) except -1:
        cdef Py_ssize_t tasks = (self.job.first.shapes.count - 1) // self.job.queries_per_task + 1
        return run(search_task, &self.job, tasks, self.team, sizeof(Progress))

    cdef void set_outputs(self, cnp.ndarray columns, cnp.ndarray values) noexcept:
        self.job.columns = <int64_t*>cnp.PyArray_DATA(columns)
        self.job.values = cnp.PyArray_BYTES(values)
        self.job.is_float32 = holds_float32(values)

    def fill_best(self, columns, values):
        """Fill `columns` and `values`, which must start as -1 and 0."""
        self.job.wants_best, self.job.threshold = True, 0
        start_tally(&self.job.found, 0)
        self.set_outputs(columns, values)
        self.search()

    def pairs(self, double threshold, Py_ssize_t max_pairs, dtype):
        """The rows, columns and values above the threshold, or None if there are too many."""
        try:
            return self.find_pairs(threshold, max_pairs, dtype)
        finally:  # an exception's traceback can keep this object alive for long
            self.job.bands.clear()
            self.sets = self.first_memory = self.second_memory = None

    cdef object find_pairs(self, double threshold, Py_ssize_t max_pairs, dtype):
        cdef Job* job = &self.job
        cdef Py_ssize_t band, slot, total = 0, longest = 0
        job.wants_best, job.threshold = False, threshold
        start_tally(&job.found, max_pairs)
        job.column_bits = bit_length(job.second.shapes.count - 1)
        cdef uint64_t last_key = (<uint64_t>job.first.shapes.count << job.column_bits) - 1
        job.band_shift = max(bit_length(last_key) - BAND_BITS, <int>NARROWEST_BAND)
        job.band_count = (last_key >> job.band_shift) + 1
        job.bands.resize(job.threads * job.band_count)
        self.search()
        if is_over_limit(&job.found):
            return None
        job.band_starts.push_back(0)
        for band in range(job.band_count):
            for slot in range(job.threads):
                total += job.bands[slot * job.band_count + band].size
            longest = max(longest, total - job.band_starts.back())
            job.band_starts.push_back(total)
        rows, columns, values = np.empty(total, np.int64), np.empty(total, np.int64), np.empty(total, dtype)
        job.rows = <int64_t*>cnp.PyArray_DATA(rows)
        self.set_outputs(columns, values)
        run(band_task, job, job.band_count, alone() if longest > LONG_SORT else self.team, 0)
        return rows, columns, values
