# The places to search round, split into tasks. Where the tree outgrows the cache, they go in their own tree's order.

cimport numpy as cnp

from fastgeom._drivers.clouds.frames cimport Frames, frame_at, frames_of
from fastgeom._drivers.clouds.tree cimport Forest
from fastgeom._drivers.common.team cimport Team
from fastgeom._kernels.clouds.table cimport CACHED_POINTS, LEAF_POINTS, Cloud, CloudTree, Leaf, read_place
from fastgeom._kernels.compiler cimport ceil_div
from fastgeom._kernels.ranges cimport Range


cdef enum:
    QUERIES_PER_TASK = 256

cdef struct Queries:
    Frames frames
    const CloudTree* orders  # NULL for the given order
    Py_ssize_t per_task, tasks_per_frame


cdef inline object plan_queries(Queries* queries, cnp.ndarray places, Forest forest, Team team):
    """Return the object that owns the order's memory."""
    queries.frames = frames_of(places)
    queries.orders = NULL
    cdef Py_ssize_t count = queries.frames.first.count
    queries.per_task = max(min(count * queries.frames.count // (8 * team.size), <Py_ssize_t>QUERIES_PER_TASK), 1)
    queries.tasks_per_frame = ceil_div(count, queries.per_task)
    if forest.frames.first.count <= CACHED_POINTS or count <= forest.leaves:
        return None
    cdef Forest order = Forest(places, team)
    queries.orders = order.trees.data()
    return order


cdef inline Range turns_of(const Queries* queries, Py_ssize_t task) noexcept nogil:
    """A query's turn is its place in the order of its frame."""
    cdef Py_ssize_t start = task % queries.tasks_per_frame * queries.per_task, count = queries.frames.first.count
    if queries.orders:
        count = queries.orders[task // queries.tasks_per_frame].count
    return Range(start, min(start + queries.per_task, count))


cdef inline Py_ssize_t row_of(const Queries* queries, Py_ssize_t frame, Py_ssize_t turn) noexcept nogil:
    """Return the query's row in the whole batch."""
    if queries.orders:
        turn = <Py_ssize_t>queries.orders[frame].leaves[turn // LEAF_POINTS].row[turn % LEAF_POINTS]
    return frame * queries.frames.first.count + turn


cdef inline bint read_query(const Queries* queries, Py_ssize_t frame, Py_ssize_t turn, double* place) noexcept nogil:
    """Tell whether it is finite. With an order, one that is not has no turn."""
    cdef Cloud cloud = frame_at(&queries.frames, frame)
    cdef const Leaf* leaf
    cdef int axis
    if not queries.orders:
        return read_place(&cloud, turn, place)
    leaf = &queries.orders[frame].leaves[turn // LEAF_POINTS]
    for axis in range(3):
        place[axis] = leaf.place[axis][turn % LEAF_POINTS]
    return True
