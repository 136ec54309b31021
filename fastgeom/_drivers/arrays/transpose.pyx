"""Run the plan of a transpose: its strategy picks the routine, and its ranges say which tiles each task moves."""

cimport numpy as cnp
from libcpp.vector cimport vector

from fastgeom._drivers.arrays cimport routines
from fastgeom._drivers.arrays.loops cimport MAX_AXES, Loop, Nest, add_loop, iterations
from fastgeom._drivers.arrays.routines cimport Routine, Tile
from fastgeom._drivers.arrays.tiles cimport fuse_run_into_item
from fastgeom._drivers.common.arguments cimport read_ranges
from fastgeom._drivers.common.team cimport FINISHED, PAUSED, Outcome, Team, Worker, run, should_pause
from fastgeom._kernels.compiler cimport ceil_div
from fastgeom._kernels.ranges cimport Range

cnp.import_array()

cdef struct Job:
    const char* source
    char* target
    Py_ssize_t item_size
    Nest axes  # in the output's order, and not fused, as each has its own tile length
    Py_ssize_t tile_lengths[MAX_AXES]
    const Range* ranges
    bint is_large
    Routine routine
    const char* routine_name  # as the routine gave it for the first tile


cdef Routine routine_of(strategy) except NULL:
    name = getattr(strategy, "name", None)
    if name == "TENSOR_MOVE":
        return routines.copy_run
    if name == "SMALL_SHAPE":
        return routines.transpose_in_cache
    if name == "N_LAST_TRANSPOSE":
        return routines.move_rows
    if name == "CUT_ONCE":
        return routines.stream_planes
    if name == "CUT_TWICE":
        return routines.stream_squares
    if name == "BIG_DIM":
        return routines.stream_merged_axes
    raise ValueError(f"a plan's strategy must be a Strategy, got {strategy!r}")


cdef void find_tile(Tile* tile, const Job* job, Py_ssize_t number) noexcept nogil:
    cdef const Loop* axis
    cdef Py_ssize_t tiles, start
    cdef int i
    tile.source, tile.target, tile.nest.depth = job.source, job.target, 0
    for i in range(job.axes.depth):
        axis = &job.axes.loops[i]
        tiles = ceil_div(axis.length, job.tile_lengths[i])
        start = number % tiles * job.tile_lengths[i]
        number //= tiles
        tile.source += start * axis.source_step
        tile.target += start * axis.target_step
        add_loop(&tile.nest, min(job.tile_lengths[i], axis.length - start), axis.source_step, axis.target_step)
    tile.item_size = fuse_run_into_item(&tile.nest, job.item_size)


cdef Outcome range_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Range share = job.ranges[index]
    cdef Py_ssize_t tile_bytes
    cdef const char* name
    cdef Tile tile
    tile.is_of_large_array, tile.buffer = job.is_large, worker.scratch
    while share.start + worker.cursor < share.stop:
        find_tile(&tile, job, share.start + worker.cursor)
        tile_bytes = iterations(&tile.nest) * tile.item_size
        name = job.routine(&tile)
        if index == worker.cursor == 0:
            job.routine_name = name
        worker.cursor += 1
        if should_pause(worker, tile_bytes):
            return PAUSED
    return FINISHED


def run_plan(cnp.ndarray x, cnp.ndarray out, plan, strides, bint is_large, Team team):
    """Fill `out` from the memory of `x`, and return the name of the routine that did it.

    `strides` are those of the plan's axes in `x`. `is_large` says that the result would not stay in the cache.
    """
    cdef Job job
    cdef vector[Range] ranges
    cdef Py_ssize_t step = cnp.PyArray_ITEMSIZE(x), tile_items = 1, scratch = 0
    read_ranges(ranges, plan.ranges)
    job.routine, job.routine_name = routine_of(plan.strategy), ""
    job.source, job.target, job.item_size = cnp.PyArray_BYTES(x), cnp.PyArray_BYTES(out), step
    job.ranges, job.is_large, job.axes.depth = ranges.data(), is_large, len(plan.axes)
    for i, axis in enumerate(reversed(plan.axes)):
        job.axes.loops[i] = Loop(plan.shape[axis], strides[axis], step)
        job.tile_lengths[i] = plan.tile[axis]
        step *= job.axes.loops[i].length
        tile_items *= job.tile_lengths[i]
    if tile_items > 1 and job.routine != routines.transpose_in_cache:
        scratch = routines.buffer_bytes(tile_items * job.item_size)
    run(range_task, &job, ranges.size(), team, scratch)
    return job.routine_name.decode()


def run_whole(cnp.ndarray view, cnp.ndarray out):
    """Copy a view that is too small for a plan, as one tile, into a C-contiguous array of as many items."""
    cdef Tile tile
    cdef Py_ssize_t step = cnp.PyArray_ITEMSIZE(view)
    cdef int axis
    tile.source, tile.target, tile.nest.depth = cnp.PyArray_BYTES(view), cnp.PyArray_BYTES(out), 0
    for axis in range(view.ndim - 1, -1, -1):
        add_loop(&tile.nest, view.shape[axis], view.strides[axis], step)
        step *= view.shape[axis]
    tile.item_size = fuse_run_into_item(&tile.nest, cnp.PyArray_ITEMSIZE(view))
    if step:
        with nogil:
            routines.transpose_in_cache(&tile)
