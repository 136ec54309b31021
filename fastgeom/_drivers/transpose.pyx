"""Run the plan of a transpose."""

cimport numpy as cnp
from libc.stddef cimport ptrdiff_t
from libc.stdlib cimport llabs
from libc.string cimport memmove
from libcpp.vector cimport vector

from fastgeom._drivers.arrays cimport read_ranges
from fastgeom._drivers.dispatch cimport kernels
from fastgeom._drivers.loops cimport MAX_AXES, Loop, Nest, Position, add_loop, advance, rounds_of, seek
from fastgeom._drivers.team cimport FINISHED, PAUSED, Outcome, Worker, out_of_time, run
from fastgeom._kernels.table cimport Block, Range

cnp.import_array()

include "mover.pxi"

cdef enum:
    # Shorter runs of the output have too few whole cache lines to be worth streaming.
    SHORTEST_STREAM = 256
    # Runs this long in the input as well need no buffer.
    LONG_ITEM = 2048

cdef struct Job:
    const char* source
    char* target
    Py_ssize_t item_size
    Nest axes  # in the output's order, and not fused: each has its tile length
    Py_ssize_t tile[MAX_AXES]
    const Range* ranges
    bint streams


cdef void stream_runs(const char* source, char* target, const Nest* runs, Py_ssize_t size) noexcept nogil:
    cdef Position position
    seek(&position, runs, 0)
    while True:
        kernels().stream(source + position.source, target + position.target, size)
        if not advance(&position, runs, 1):
            break
    kernels().end_streams()


cdef void stream_tile(const char* source, char* target, Nest* tile, Py_ssize_t size, char* buffer) noexcept nogil:
    """Transpose into a buffer that stays in the cache, then write its runs out without reading what they replace."""
    cdef Nest inward, outward
    cdef Py_ssize_t run_bytes = size, pitch
    cdef int inner = 0, i
    inward.depth = outward.depth = 0
    while inner < tile.depth and tile.loops[inner].target_step == run_bytes:
        add_loop(&inward, tile.loops[inner].length, tile.loops[inner].source_step, run_bytes)
        run_bytes *= tile.loops[inner].length
        inner += 1
    if run_bytes < SHORTEST_STREAM:
        move_tile(source, target, tile, size)
    else:
        pitch = ((run_bytes + 63) // 64 | 1) * 64  # an odd number of cache lines spreads over the cache's sets
        for i in range(inner, tile.depth):
            add_loop(&inward, tile.loops[i].length, tile.loops[i].source_step, pitch)
            add_loop(&outward, tile.loops[i].length, pitch, tile.loops[i].target_step)
            pitch *= tile.loops[i].length
        move_tile(source, buffer, &inward, size)
        stream_runs(buffer, target, &outward, run_bytes)


cdef Outcome range_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef const Job* job = <Job*>context
    cdef Range share = job.ranges[index]
    cdef Nest tile
    cdef const Loop* axis
    cdef const char* source
    cdef char* target
    cdef Py_ssize_t number, tiles, start, size
    cdef int i
    while share.start + worker.cursor < share.stop:
        number, source, target, tile.depth = share.start + worker.cursor, job.source, job.target, 0
        for i in range(job.axes.depth):
            axis = &job.axes.loops[i]
            tiles = (axis.length - 1) // job.tile[i] + 1
            start = number % tiles * job.tile[i]
            number //= tiles
            source += start * axis.source_step
            target += start * axis.target_step
            add_loop(&tile, min(job.tile[i], axis.length - start), axis.source_step, axis.target_step)
        size = absorb_run(&tile, job.item_size)
        if not job.streams:
            move_tile(source, target, &tile, size)
        elif size >= LONG_ITEM:
            stream_runs(source, target, &tile, size)
        else:
            stream_tile(source, target, &tile, size, worker.scratch)
        worker.cursor += 1
        if out_of_time(worker):
            return PAUSED
    return FINISHED


def run_plan(cnp.ndarray x, cnp.ndarray out, plan, strides, bint streams, int threads):
    """Fill `out` from the memory of `x`, whose reduced axes have these strides."""
    cdef Job job
    cdef vector[Range] ranges
    cdef Py_ssize_t step = cnp.PyArray_ITEMSIZE(x), tile_bytes = step
    read_ranges(ranges, plan.ranges)
    job.source, job.target, job.item_size = cnp.PyArray_BYTES(x), cnp.PyArray_BYTES(out), step
    job.ranges, job.streams, job.axes.depth = ranges.data(), streams, len(plan.axes)
    for i, axis in enumerate(reversed(plan.axes)):
        job.axes.loops[i] = Loop(plan.shape[axis], strides[axis], step)
        job.tile[i] = plan.tile[axis]
        step *= job.axes.loops[i].length
        tile_bytes *= job.tile[i]
    # Padding adds under two cache lines to a run of at least SHORTEST_STREAM.
    cdef bint is_buffered = streams and job.item_size < LONG_ITEM
    run(range_task, &job, ranges.size(), threads, tile_bytes + tile_bytes // 2 if is_buffered else 0)


def run_whole(cnp.ndarray view, cnp.ndarray out):
    """Copy a small view, as one tile, into a C-contiguous array of as many items."""
    cdef Nest tile
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(view), step = size
    cdef const char* source = cnp.PyArray_BYTES(view)
    cdef char* target = cnp.PyArray_BYTES(out)
    cdef int axis
    tile.depth = 0
    for axis in range(view.ndim - 1, -1, -1):
        add_loop(&tile, view.shape[axis], view.strides[axis], step)
        step *= view.shape[axis]
    if step:
        with nogil:
            move_tile(source, target, &tile, absorb_run(&tile, size))
