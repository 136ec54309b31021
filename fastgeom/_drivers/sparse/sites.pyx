"""Sites and their keys, and the sites that a convolution makes of others. windows.pxd explains the terms."""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint64_t

import numpy as np

from fastgeom._drivers.common.arguments cimport data_of
from fastgeom._drivers.common.team cimport FINISHED, Outcome, Team, Worker, run
from fastgeom._drivers.sparse.windows cimport Axis, Walk, end_of_line, lines_under, place_under, site_at, walk_of
from fastgeom._kernels.compiler cimport ceil_div

cnp.import_array()

cdef struct Job:
    Walk walk
    Py_ssize_t sites_per_task, room  # for the keys of each site
    int64_t* keys
    int64_t* counts  # of each task's keys


def fill_keys(cnp.ndarray sites, cnp.ndarray shape, cnp.ndarray keys):
    """The shape is int64, and starts with the number of frames. Return whether every site lies within it."""
    cdef const int32_t* site = <int32_t*>data_of(sites)
    cdef const uint64_t* sizes = <uint64_t*>data_of(shape)
    cdef uint64_t* out = <uint64_t*>data_of(keys)
    cdef Py_ssize_t row, column, columns = sites.shape[1]
    cdef uint64_t key, place
    cdef bint fits = True
    for row in range(sites.shape[0]):
        key = 0
        for column in range(columns):
            place = <uint64_t><int64_t>site[row * columns + column]
            key, fits = key * sizes[column] + place, fits & (place < sizes[column])
        out[row] = key
    return fits


def sites_of_keys(cnp.ndarray keys, cnp.ndarray shape):
    """Move the distinct ones of some sorted keys to the front, and return their sites."""
    cdef int64_t* key = <int64_t*>data_of(keys)
    cdef const int64_t* sizes = <int64_t*>data_of(shape)
    cdef Py_ssize_t count = 0, last = shape.shape[0] - 1, i, column
    cdef int64_t previous = -1, line_start = 0, line_end = 0, rest
    for i in range(keys.shape[0]):
        key[count], count, previous = key[i], count + (key[i] != previous), key[i]
    sites = np.empty((count, last + 1), np.int32)
    cdef int32_t* site = <int32_t*>data_of(sites)
    for i in range(count):
        if key[i] < line_end:  # the line of the site before, so no division is needed
            for column in range(last):
                site[column] = site[column - last - 1]
        else:
            rest = key[i] // sizes[last]
            line_start, line_end = rest * sizes[last], (rest + 1) * sizes[last]
            for column in range(last - 1, -1, -1):
                site[column], rest = <int32_t>(rest % sizes[column]), rest // sizes[column]
        site[last] = <int32_t>(key[i] - line_start)
        site += last + 1
    return sites


cdef Outcome reach_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    """The sites of one line reach the same places along each of the lines that they reach."""
    cdef Job job = (<Job*>context)[0]
    cdef Walk walk = job.walk
    cdef Axis last = walk.axes[walk.axis_count - 1]
    cdef int64_t* lines = <int64_t*>worker.scratch
    cdef int64_t* places = lines + walk.taps
    cdef int64_t* keys = job.keys + task * job.sites_per_task * job.room
    cdef Py_ssize_t position = task * job.sites_per_task, stop = min(position + job.sites_per_task, walk.count)
    cdef Py_ssize_t written = 0, end, count, line, i, step, tap
    cdef int64_t place, previous
    cdef bint is_new
    while position < stop:
        end, count, previous = end_of_line(&walk, position, stop), 0, -1
        for i in range(position, end):
            for step in range(last.kernel):  # by rising place
                tap = last.kernel - 1 - step if walk.is_from_input else step
                place = place_under(last, site_at(&walk, i)[walk.axis_count], tap, walk.is_from_input)
                # With a dilation, the places of neighbouring sites interleave, and the sort must find the repeats.
                is_new = place > previous
                places[count], count = place, count + is_new
                previous = place if is_new & (last.dilation == 1) else previous
        for line in range(lines_under(&walk, site_at(&walk, position), lines)):
            for i in range(count if lines[line] >= 0 else 0):
                keys[written + i] = lines[line] * last.size + places[i]
            written += count if lines[line] >= 0 else 0
        position = end
    job.counts[task] = written
    return FINISHED


def keys_reached(
    cnp.ndarray sites, cnp.ndarray order, cnp.ndarray window, bint is_from_input, Py_ssize_t room, Team team
):
    """Return, in parts and with repeats, the keys that some tap joins with a site. One site has at most `room`."""
    cdef Job job
    job.walk, job.room = walk_of(sites, order, window, is_from_input), room
    job.sites_per_task = ceil_div(1 << 16, job.walk.taps)
    cdef Py_ssize_t tasks = ceil_div(job.walk.count, job.sites_per_task)
    cdef Py_ssize_t kernel = job.walk.axes[job.walk.axis_count - 1].kernel
    keys, counts = np.empty((tasks, job.sites_per_task * room), np.int64), np.empty(tasks, np.int64)
    job.keys, job.counts = <int64_t*>data_of(keys), <int64_t*>data_of(counts)
    run(reach_task, &job, tasks, team, (job.walk.taps + job.sites_per_task * kernel + 1) * sizeof(int64_t))
    return [part[:count] for part, count in zip(keys, counts)]
