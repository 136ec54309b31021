"""Move detections from their tiles into their image, and find those that a tile's edge has cut."""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t

from fastgeom._drivers.common.arguments cimport data_of, holds_float32
from fastgeom._drivers.common.boxes cimport Boxes, shapes_of
from fastgeom._drivers.common.dispatch cimport kernels
from fastgeom._drivers.common.team cimport FINISHED, Outcome, Team, Worker, alone, run
from fastgeom._kernels.compiler cimport ceil_div
from fastgeom._kernels.overlap.table cimport FAN_OUT, Node
from fastgeom._kernels.shapes.table cimport Shapes, number_at, set_number, slice_shapes

import numpy as np

cnp.import_array()

cdef enum:
    TASK_ROWS = 1024

cdef struct Job:
    Shapes boxes, tiles
    const int64_t* images  # from 0 up
    double* extents  # x1, y1, x2, y2 round each image's tiles
    Py_ssize_t wrong_tile
    double margin
    char* moved
    bint is_float32
    double* bounds
    uint8_t* cut_sides
    int64_t* votes  # of each task, for the boxes' being in the image's coordinates already


cdef Outcome extents_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    """One thread runs these tasks."""
    cdef Job* job = <Job*>context
    cdef Shapes tiles = job.tiles
    cdef Py_ssize_t row
    cdef double low, high
    cdef double* extent
    cdef int axis
    for row in range(task * TASK_ROWS, min((task + 1) * TASK_ROWS, tiles.count)):
        extent = job.extents + 4 * job.images[row]
        for axis in range(2):
            low, high = number_at(&tiles, row, axis), number_at(&tiles, row, 2 + axis)
            if low < extent[axis]:
                extent[axis] = low
            if high > extent[2 + axis]:
                extent[2 + axis] = high
            if not low < high:
                job.wrong_tile = min(job.wrong_tile, row)
    return FINISHED


cdef inline int cut_sides_along(const Job* job, Py_ssize_t row, int axis, double low, double high) noexcept nogil:
    """Tell which edges of its tile a range comes near, less the image's own."""
    cdef double start = number_at(&job.tiles, row, axis), stop = number_at(&job.tiles, row, 2 + axis)
    cdef const double* extent = job.extents + 4 * job.images[row]
    cdef int is_at_start = (low <= job.margin) & (start > extent[axis])
    cdef int is_at_stop = (high >= stop - start - job.margin) & (stop < extent[2 + axis])
    return (is_at_start | is_at_stop << 2) << axis


cdef inline bint is_zeros(const Shapes* boxes, Py_ssize_t row) noexcept nogil:
    cdef int column
    for column in range(boxes.format.columns):
        if number_at(boxes, row, column) != 0:
            return False
    return True


cdef inline int place_in_image(const Job* job, Py_ssize_t row, const double* ends) noexcept nogil:
    """Take the bounds of a box as given. Return 1 if only the image's coordinates put it in its tile, or -1 if only the
    tile's do.
    """
    cdef bint meets_if_local = True, meets_if_global = True
    cdef double start, stop
    cdef int axis, sides = 0
    for axis in range(2):
        start, stop = number_at(&job.tiles, row, axis), number_at(&job.tiles, row, 2 + axis)
        sides |= cut_sides_along(job, row, axis, ends[axis], ends[2 + axis])
        job.bounds[4 * row + axis], job.bounds[4 * row + 2 + axis] = start + ends[axis], start + ends[2 + axis]
        meets_if_local &= (ends[2 + axis] > 0) & (ends[axis] < stop - start)
        meets_if_global &= (ends[2 + axis] > start) & (ends[axis] < stop)
    job.cut_sides[row] = sides
    return meets_if_global - meets_if_local


cdef Outcome move_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job job = (<Job*>context)[0]
    cdef Py_ssize_t start = task * TASK_ROWS, i, row, votes = 0
    cdef Shapes boxes = slice_shapes(job.boxes, start, start + TASK_ROWS)
    cdef int columns = boxes.format.columns, column, slot
    cdef int coordinates = columns if boxes.format.opposite_column else 2  # corners, or else a centre
    cdef Node* leaves = <Node*>worker.scratch
    cdef Node* leaf
    cdef double shift
    cdef double ends[4]
    cdef bint is_padding
    kernels().overlap.fill_leaves(boxes, leaves, NULL)
    for i in range(boxes.count):
        row, leaf, slot = start + i, leaves + i // FAN_OUT, i % FAN_OUT
        ends[:] = [leaf.left[slot], leaf.bottom[slot], leaf.right[slot], leaf.top[slot]]
        votes += place_in_image(&job, row, ends)
        is_padding = ends[0] > ends[2] and is_zeros(&boxes, i)
        for column in range(columns):
            shift = number_at(&job.tiles, row, column % 2) if column < coordinates and not is_padding else 0
            set_number(job.moved, row * columns + column, job.is_float32, number_at(&boxes, i, column) + shift)
    job.votes[task] = votes
    return FINISHED


def move_out_of_tiles(
    Boxes boxes, Boxes tiles, cnp.ndarray images, Py_ssize_t image_count, double margin, cnp.ndarray moved, Team team
):
    """Fill `moved`. Return its bounds; a bit for each of a box's four bounds that a tile's edge cuts; and whether the
    boxes fit their tiles better as they were.

    `images` is trusted, so no other thread may change it.
    """
    cdef Py_ssize_t count = len(boxes), tasks = ceil_div(count, TASK_ROWS)
    extents = np.tile([INFINITY, INFINITY, -INFINITY, -INFINITY], image_count)
    bounds, cut_sides, votes = np.empty((count, 4)), np.empty(count, np.uint8), np.empty(tasks, np.int64)
    cdef Job job = Job(
        shapes_of(boxes), shapes_of(tiles), <int64_t*>data_of(images), <double*>data_of(extents), count, margin,
        <char*>data_of(moved), holds_float32(moved), <double*>data_of(bounds), <uint8_t*>data_of(cut_sides),
        <int64_t*>data_of(votes),
    )
    run(extents_task, &job, tasks, alone(), 0)
    if job.wrong_tile < count:
        tile = tiles.rows[job.wrong_tile].tolist()
        raise ValueError(f"tiles must be x1, y1, x2, y2 with x1 < x2 and y1 < y2, but row {job.wrong_tile} is {tile}")
    run(move_task, &job, tasks, team, TASK_ROWS // FAN_OUT * sizeof(Node))
    return bounds, cut_sides, bool(votes.sum() > 0)
