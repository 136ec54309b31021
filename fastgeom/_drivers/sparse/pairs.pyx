"""The pairs of sites that the taps of a kernel join. windows.pxd explains the terms.

The centres are taken by key. So each row of the kernel moves only forwards through the other keys, as in a merge.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset
from libcpp.algorithm cimport lower_bound
from libcpp.atomic cimport atomic

import numpy as np

from fastgeom._drivers.common.arguments cimport data_of
from fastgeom._drivers.common.team cimport FINISHED, Outcome, Team, Worker, run
from fastgeom._drivers.sparse.windows cimport (
    Axis, Walk, end_of_line, lines_under, place_under, row_at, site_at, walk_of,
)
from fastgeom._kernels.compiler cimport ceil_div

cnp.import_array()

cdef struct Job:
    Walk walk  # of the centres
    const int64_t* keys  # of the other sites: sorted, and then three that are above all
    const int64_t* rows  # of those keys; NULL if they come in order
    Py_ssize_t key_count, chunk
    bint lists_centres
    int32_t* counts  # (chunks, taps)
    int64_t* starts  # of each chunk's lists
    int32_t* lists
    atomic[Py_ssize_t]* used  # of `lists`
    int32_t* bags

cdef struct Found:
    int32_t position, tap

# A row of the kernel whose line has some site.
cdef struct Row:
    int64_t line_start  # its first key
    int32_t at, first_tap


cdef inline Py_ssize_t advanced(const int64_t* keys, Py_ssize_t count, Py_ssize_t at, int64_t key) noexcept nogil:
    """Find the first key from `at` on that is not below this one. Mostly that takes a few steps, and no branch."""
    cdef Py_ssize_t step = 4
    at += (keys[at] < key) + (keys[at + 1] < key) + (keys[at + 2] < key)
    if keys[at] >= key:
        return at
    while at + step < count and keys[at + step] < key:
        at, step = at + step, 2 * step
    return lower_bound(keys + at, keys + min(at + step, count), key) - keys


cdef inline Found* find_three(
    const Job* job, Axis last, int64_t place, Row* rows, Py_ssize_t row_count, Found* found
) noexcept nogil:
    """For the usual kernel: three neighbouring taps, which can meet only the next three keys."""
    cdef int64_t first = place * last.stride - last.padding
    cdef int64_t low = min(max(first, 0), last.size), high = min(first + 3, last.size), other
    cdef Py_ssize_t row, at, k
    for row in range(row_count):
        at = advanced(job.keys, job.key_count, rows[row].at, rows[row].line_start + low)
        rows[row].at = <int32_t>at
        for k in range(3):
            other = job.keys[at + k] - rows[row].line_start
            found[0] = Found(<int32_t>(at + k), <int32_t>(other - first + rows[row].first_tap))
            found += other < high
    return found


cdef inline Found* find_any(
    const Job* job, Axis last, int64_t place, Row* rows, Py_ssize_t row_count, Found* found
) noexcept nogil:
    cdef Py_ssize_t row, at, step, tap
    cdef int64_t other, lowest = place * last.stride - last.padding
    if job.walk.is_from_input:
        lowest = (place + last.padding - (last.kernel - 1) * last.dilation) // last.stride
    for row in range(row_count):
        at = advanced(job.keys, job.key_count, rows[row].at, rows[row].line_start + min(max(lowest, 0), last.size))
        rows[row].at = <int32_t>at
        for step in range(last.kernel):  # by rising place
            tap = last.kernel - 1 - step if job.walk.is_from_input else step
            other = place_under(last, place, tap, job.walk.is_from_input)
            at = advanced(job.keys, job.key_count, at, rows[row].line_start + other)
            found[0] = Found(<int32_t>at, <int32_t>(rows[row].first_tap + tap))
            found += job.keys[at] == rows[row].line_start + other
    return found


cdef Py_ssize_t search(Job job, Py_ssize_t position, Py_ssize_t stop, char* scratch, Found* start) noexcept nogil:
    """List each centre's pairs, and return their number."""
    cdef Axis last = job.walk.axes[job.walk.axis_count - 1]
    cdef bint is_usual = last.kernel == 3 and last.dilation == 1 and not job.walk.is_from_input
    cdef int64_t* lines = <int64_t*>scratch
    cdef int64_t* cursors = lines + job.walk.taps
    cdef Row* rows = <Row*>(cursors + job.walk.taps)
    cdef Found* found = start
    cdef Py_ssize_t end, line, row_count, i
    cdef int64_t line_start, place
    memset(cursors, 0, job.walk.taps * sizeof(int64_t))
    while position < stop:
        end, row_count = end_of_line(&job.walk, position, stop), 0
        for line in range(lines_under(&job.walk, site_at(&job.walk, position), lines)):
            line_start = lines[line] * last.size
            cursors[line] = advanced(job.keys, job.key_count, cursors[line], line_start)
            rows[row_count] = Row(line_start, <int32_t>cursors[line], <int32_t>(line * last.kernel))
            row_count += job.keys[cursors[line]] < line_start + last.size
        for i in range(position, end):
            job.bags[i], place = <int32_t>(found - start), site_at(&job.walk, i)[job.walk.axis_count]
            if is_usual:
                found = find_three(&job, last, place, rows, row_count, found)
            else:
                found = find_any(&job, last, place, rows, row_count, found)
        for i in range(row_count):
            cursors[rows[i].first_tap // <int32_t>last.kernel] = rows[i].at
        position = end
    return found - start


cdef Outcome list_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    """Search for a chunk of centres, and sort the pairs by tap."""
    cdef Job job = (<Job*>context)[0]
    cdef Py_ssize_t taps = job.walk.taps, first = task * job.chunk, stop = min(first + job.chunk, job.walk.count), i, k
    cdef Found* found = <Found*>(worker.scratch + 4 * taps * sizeof(int64_t))
    cdef Py_ssize_t count = search(job, first, stop, worker.scratch, found)
    cdef int32_t* next_pair = <int32_t*>worker.scratch
    cdef int32_t listed = 0, pair
    job.starts[task] = job.used.fetch_add((2 + job.lists_centres) * count)
    cdef int32_t* others = job.lists + job.starts[task]
    cdef int32_t* by_centre = others + count
    memset(next_pair, 0, taps * sizeof(int32_t))
    for k in range(count):
        by_centre[k] = next_pair[found[k].tap]
        next_pair[found[k].tap] += 1
    for k in range(taps):
        job.counts[task * taps + k], next_pair[k], listed = next_pair[k], listed, listed + next_pair[k]
    for k in range(count):
        pair = by_centre[k] = by_centre[k] + next_pair[found[k].tap]
        others[pair] = <int32_t>job.rows[found[k].position] if job.rows else found[k].position
    for i in range(first, stop if job.lists_centres else first):
        for k in range(job.bags[i], job.bags[i + 1] if i + 1 < stop else count):
            by_centre[count + by_centre[k]] = <int32_t>row_at(&job.walk, i)
    return FINISHED


def list_pairs(
    cnp.ndarray centres, cnp.ndarray order, cnp.ndarray keys, cnp.ndarray rows, cnp.ndarray window, bint is_from_input,
    Py_ssize_t chunk, bint lists_centres, Team team,
):
    """Return each chunk's counts by tap, where its lists start, all those lists, and each centre's first pair.

    `Pairs`, in torch/_sparse/rules.py, describes the two or three lists. A chunk must have under 2**31 taps.
    """
    cdef Job job
    cdef atomic[Py_ssize_t] used
    used.store(0)
    job.walk, job.used = walk_of(centres, order, window, is_from_input), &used
    job.keys, job.rows, job.key_count = <int64_t*>data_of(keys), <int64_t*>data_of(rows), keys.shape[0] - 3
    job.chunk, job.lists_centres = max(min(chunk, job.walk.count), 1), lists_centres
    cdef Py_ssize_t tasks = ceil_div(job.walk.count, job.chunk), taps = job.walk.taps
    counts, starts = np.empty((tasks, taps), np.int32), np.empty(tasks, np.int64)
    # Only the pages that get used take memory.
    lists = np.empty((2 + lists_centres) * min(job.walk.count, job.key_count) * taps, np.int32)
    bags = np.empty(job.walk.count, np.int32)
    job.counts, job.starts = <int32_t*>data_of(counts), <int64_t*>data_of(starts)
    job.lists, job.bags = <int32_t*>data_of(lists), <int32_t*>data_of(bags)
    run(list_task, &job, tasks, team, 4 * taps * sizeof(int64_t) + (job.chunk * taps + 1) * sizeof(Found))
    return counts, starts, lists[: used.load()], bags
