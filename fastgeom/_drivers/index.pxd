cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t

from fastgeom._drivers.dispatch cimport kernels
from fastgeom._kernels.table cimport FAN_OUT, Layout, Mode, Range, Results, Shapes, Tree


# Shapes by label and then by place. A position counts in that order.
cdef struct Index:
    Shapes shapes
    const int32_t* rows  # each position's row in the input
    const int64_t* labels  # NULL if there are none
    Tree tree

cdef enum:
    CANDIDATES = 1024

# Pairs of positions whose bounds meet, saved up so that the kernel gets full vectors.
cdef struct Candidates:
    Py_ssize_t count
    int64_t first[CANDIDATES]
    int64_t second[CANDIDATES]
    double value[CANDIDATES]


cdef object build_index(Index* index, cnp.ndarray boxes, Layout layout, cnp.ndarray labels, int threads)
cdef Range same_label(const Index* index, const Index* queries, Py_ssize_t query, Range last) noexcept nogil


cdef inline Py_ssize_t find_near(
    const Index* index, const Index* queries, Py_ssize_t query, Range* within, int64_t* found, Py_ssize_t room
) noexcept nogil:
    """List the positions that the query may overlap. What is left of `within` did not fit."""
    return kernels().search_tree(
        &index.tree, &queries.tree.levels[0][query // FAN_OUT], query % FAN_OUT, within, found, room
    )


cdef inline void evaluate(Candidates* pairs, const Index* first, const Index* second, Mode mode) noexcept nogil:
    cdef Results out
    out.data = <char*>pairs.value
    out.stride = out.is_float32 = out.is_zeroed = 0
    kernels().overlap_pairs(first.shapes, pairs.first, second.shapes, pairs.second, pairs.count, mode, out)
