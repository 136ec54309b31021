cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t

from fastgeom._drivers.dispatch cimport kernels
from fastgeom._drivers.sorting cimport Keyed
from fastgeom._kernels.table cimport FAN_OUT, Layout, Mode, Range, Shapes, Tree, doubles_at, shapes_between


# Shapes by label and then by place. A position counts in that order.
cdef struct Index:
    Shapes shapes
    int32_t* rows  # each position's row in the input
    int64_t* labels  # NULL if there are none
    Tree tree

cdef enum:
    CANDIDATES = 1024  # neighbours that are listed at a time


cdef object build_index(Index* index, cnp.ndarray boxes, Layout layout, cnp.ndarray labels, int threads)
cdef Range same_label(const Index* index, const Index* queries, Py_ssize_t query, Range last) noexcept nogil


cdef inline Py_ssize_t find_near(
    const Index* index, const Index* queries, Py_ssize_t query, Range* within, int64_t* found, Py_ssize_t room
) noexcept nogil:
    """List the positions that the query may overlap. What is left of `within` did not fit."""
    return kernels().search_tree(
        &index.tree, &queries.tree.levels[0][query // FAN_OUT], query % FAN_OUT, within, found, room
    )


cdef inline void overlaps_of(
    const Index* index, Py_ssize_t one, const int64_t* others, Py_ssize_t count, bint one_is_first, Mode mode,
    double* values,
) noexcept nogil:
    cdef Shapes repeated = shapes_between(index.shapes, one, one + 1)
    repeated.stride = 0
    if one_is_first:
        kernels().overlap_pairs(repeated, NULL, index.shapes, others, count, mode, doubles_at(values))
    else:
        kernels().overlap_pairs(index.shapes, others, repeated, NULL, count, mode, doubles_at(values))


cdef inline Keyed* sorting_room(const Index* index) noexcept nogil:
    """The leaves' memory, for use before they are filled or after the last search. It has two items to a shape."""
    return <Keyed*>index.tree.levels[0]
