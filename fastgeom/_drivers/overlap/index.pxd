cimport numpy as cnp
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t

from fastgeom._drivers.common.boxes cimport Boxes
from fastgeom._drivers.common.dispatch cimport kernels
from fastgeom._drivers.common.sorting cimport Keyed
from fastgeom._drivers.common.team cimport Team
from fastgeom._drivers.overlap.slant cimport box_round
from fastgeom._kernels.compiler cimport static_assert
from fastgeom._kernels.enums cimport Measure
from fastgeom._kernels.overlap.table cimport FAN_OUT, Node, Tree, TurnedBox, doubles_at
from fastgeom._kernels.ranges cimport Range
from fastgeom._kernels.shapes.table cimport AXIS_BOX, CUBOID, POLYGON, QUADRILATERAL, Shapes, slice_shapes


# A copy of the shapes, sorted by label and then along a Hilbert curve. A "position" is a place in that order, and a
# "row" is a place in the user's array.
cdef struct Index:
    Shapes shapes
    int32_t* rows  # of each position
    int64_t* labels  # of each position; NULL if there are none
    bint is_slanted  # many shapes are long and slanted
    Tree tree

cdef enum:
    CANDIDATES = 1024  # neighbours that are listed at a time
    SORT_ITEMS_PER_SHAPE = 2


cdef object build_index(Index* index, Boxes boxes, cnp.ndarray labels, Team team)
cdef Range same_label(const Index* index, const Index* queries, Py_ssize_t query, Range previous) noexcept nogil


cdef inline double inset_for(const Shapes* shapes, Measure measure, double threshold) noexcept nogil:
    """How far into a shape's bounds another's must reach, as a share of them, to overlap it above the threshold.

    A box is thickest in its middle. So the outer 30% of its bounds, on any one side, holds at most 30% of it, and a
    neighbour that stays there cannot pass an IoU of 0.3. The same is true of any share up to a half, and of any share
    at all for an axis-aligned box. A rotated rectangle has at least 2 r^2 of its area in the outer share r.
    """
    if shapes.format.geometry in (QUADRILATERAL, POLYGON) or measure not in (Measure.IOU, Measure.GIOU):
        return 0
    cdef double share = max(threshold - 1.0 / 64, 0)  # room for the rounding error of shapes with an aspect below 1e12
    if shapes.format.geometry == AXIS_BOX:
        return share
    if shapes.format.geometry == CUBOID or share <= 0.5:
        return min(share, 0.5 - 1.0 / 64)
    return 1 - sqrt((1 - share) / 2)


cdef inline Py_ssize_t find_near(
    const Index* index, const Index* queries, Py_ssize_t query, double inset, Range* within, int64_t* found,
    Py_ssize_t capacity,
) noexcept nogil:
    """List the positions in `within` whose bounds meet the query's, less its inset. `within` becomes the rest."""
    cdef TurnedBox box
    cdef const TurnedBox* turned = NULL
    if index.is_slanted or queries.is_slanted:
        box, turned = box_round(&queries.shapes, query), &box
    return kernels().overlap.search_tree(&index.tree, &queries.tree, query, inset, turned, within, found, capacity)


cdef inline void overlaps_of(
    const Index* index, Py_ssize_t one, const int64_t* others, Py_ssize_t count, bint one_is_first, Measure measure,
    double* values,
) noexcept nogil:
    """Measure one position against several others."""
    cdef Shapes repeated = slice_shapes(index.shapes, one, one + 1)
    repeated.stride = 0
    if one_is_first:
        kernels().overlap.pairs(repeated, NULL, index.shapes, others, count, measure, doubles_at(values))
    else:
        kernels().overlap.pairs(index.shapes, others, repeated, NULL, count, measure, doubles_at(values))


cdef inline Keyed* sort_space(const Index* index) noexcept nogil:
    """Lend the leaves' memory to a sort, before they are filled or after the last search."""
    static_assert(sizeof(Node) >= FAN_OUT * SORT_ITEMS_PER_SHAPE * sizeof(Keyed))
    return <Keyed*>index.tree.levels[0]
