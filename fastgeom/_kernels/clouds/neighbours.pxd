# The walks through a cloud's tree: to the nearest points, and to those in a ball.

from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libcpp.algorithm cimport pop_heap, push_heap

from fastgeom._kernels.clouds.squares cimport Place, in_every_lane, to_children, to_points
from fastgeom._kernels.clouds.table cimport (
    BRANCHES, FEW_NEAREST, LEAF_POINTS, Branch, CloudTree, Leaf, Neighbour, Visit, Walk, is_nearer,
)
from fastgeom._kernels.compiler cimport lowest_bit, static_assert
from fastgeom._kernels.simd.vector cimport *


cdef enum:
    LONGEST_WALK = 512  # visits; then the driver can look at the clock


cdef inline void open_branch(
    const CloudTree* tree, Walk* walk, const Place* place, Visit parent, bint by_row
) noexcept nogil:
    """Stack the children that are within reach. On top is the nearest, or the one with the lowest row."""
    cdef const Branch* branch = &tree.levels[parent.level][parent.number]
    cdef double squares[BRANCHES]
    cdef const double* keys = <double*>&branch.first_row[0] if by_row else &squares[0]
    cdef vec values, lowest = splat(INFINITY)
    cdef unsigned near = 0, is_lowest = 0
    cdef int k, pending = walk.pending
    for k in range(BRANCHES // LANES):
        values = to_children(place, branch, k * LANES)
        store(squares + k * LANES, values)
        near |= lane_bits(at_most(values, splat(walk.worst.square))) << k * LANES
        lowest = minimum(load(keys + k * LANES), lowest)
    if not near:
        return
    lowest = min_lane(lowest)
    for k in range(BRANCHES // LANES):
        is_lowest |= lane_bits(at_most(load(keys + k * LANES), lowest)) << k * LANES
    cdef int best = lowest_bit(is_lowest & near if is_lowest & near else near)
    near ^= 1 << best
    for k in range(BRANCHES - 1, -1, -1):
        walk.visits[pending] = Visit(squares[k], branch.first_row[k], parent.level - 1, parent.number * BRANCHES + k)
        pending += near >> k & 1
    walk.visits[pending] = Visit(
        squares[best], branch.first_row[best], parent.level - 1, parent.number * BRANCHES + best
    )
    walk.pending = pending + 1


cdef inline void keep(Walk* walk, Neighbour* best, Py_ssize_t wanted, Neighbour new) noexcept nogil:
    cdef Py_ssize_t slot = min(walk.found, wanted - 1)
    if wanted > FEW_NEAREST:
        if walk.found == wanted:
            pop_heap(best, best + wanted, is_nearer)
        best[slot] = new
        push_heap(best, best + slot + 1, is_nearer)
    else:
        while slot and is_nearer(new, best[slot - 1]):
            best[slot] = best[slot - 1]
            slot -= 1
        best[slot] = new
    walk.found = min(walk.found + 1, wanted)
    if walk.found == wanted:
        walk.worst = best[0 if wanted > FEW_NEAREST else wanted - 1]


cdef inline vec first_reach(const double* squares, Py_ssize_t wanted) noexcept nogil:
    """Return a square within which lie `wanted` points or more, from the nearest point of each lane."""
    cdef vec lowest = splat(INFINITY), reach = min_lane(lowest)
    cdef int k
    for k in range(LEAF_POINTS // LANES):
        lowest = minimum(load(squares + k * LANES), lowest)
    for _ in range(wanted):
        reach = min_lane(lowest)
        lowest = choose(equal(lowest, reach), splat(INFINITY), lowest)
    return reach


cdef inline void search_leaf(
    const Leaf* leaf, Walk* walk, const Place* place, Neighbour* best, Py_ssize_t wanted
) noexcept nogil:
    static_assert(LEAF_POINTS <= 32)
    cdef double squares[LEAF_POINTS]
    cdef vec reach = splat(walk.worst.square)
    cdef unsigned near = 0
    cdef Neighbour new
    cdef int k
    for k in range(LEAF_POINTS // LANES):
        store(squares + k * LANES, to_points(place, leaf, k * LANES))
    if walk.found == 0 and wanted <= LANES:  # or most of the first leaf would be kept for a moment
        reach = minimum(first_reach(squares, wanted), reach)
    for k in range(LEAF_POINTS // LANES):
        near |= lane_bits(at_most(load(squares + k * LANES), reach)) << k * LANES
    while near:
        k, near = lowest_bit(near), near & near - 1
        new = Neighbour(squares[k], leaf.row[k])
        if is_nearer(new, walk.worst):
            keep(walk, best, wanted, new)


cdef inline Py_ssize_t walk_to_nearest(
    const CloudTree* tree, Walk* walk, Neighbour* best, Py_ssize_t wanted
) noexcept nogil:
    cdef Place place = in_every_lane(walk.place)
    cdef Py_ssize_t visits = 0
    cdef Visit visit
    while walk.pending and visits < LONGEST_WALK:
        walk.pending -= 1
        visit = walk.visits[walk.pending]
        if not is_nearer(Neighbour(visit.square, visit.first_row), walk.worst):
            continue
        visits += 1
        if visit.level < 0:
            search_leaf(&tree.leaves[visit.number], walk, &place, best, wanted)
        else:
            open_branch(tree, walk, &place, visit, False)
    return visits * LEAF_POINTS


cdef inline void list_leaf(
    const Leaf* leaf, Walk* walk, const Place* place, double min_square, int64_t* hits
) noexcept nogil:
    cdef unsigned inside = 0, bits
    cdef vec squares
    cdef int k
    for k in range(LEAF_POINTS // LANES):
        squares = to_points(place, leaf, k * LANES)
        bits = lane_bits(
            below(squares, splat(walk.worst.square)) & below(load(leaf.row + k * LANES), splat(walk.worst.row))
        )
        if min_square > 0:
            bits &= ~lane_bits(below(splat(0), squares) & below(squares, splat(min_square)))
        inside |= bits << k * LANES
    cdef Py_ssize_t found = walk.found
    while inside:
        hits[found] = <int64_t>leaf.row[lowest_bit(inside)]
        found, inside = found + 1, inside & inside - 1
    walk.found = found


cdef inline Py_ssize_t walk_through_ball(
    const CloudTree* tree, Walk* walk, double min_square, int64_t* hits, Py_ssize_t room
) noexcept nogil:
    cdef Place place = in_every_lane(walk.place)
    cdef Py_ssize_t visits = 0
    cdef Visit visit
    while walk.pending and visits < LONGEST_WALK and walk.found + LEAF_POINTS <= room:
        walk.pending -= 1
        visit = walk.visits[walk.pending]
        if visit.first_row >= walk.worst.row or visit.square >= walk.worst.square:
            continue
        visits += 1
        if visit.level < 0:
            list_leaf(&tree.leaves[visit.number], walk, &place, min_square, hits)
        else:
            open_branch(tree, walk, &place, visit, True)
    return visits * LEAF_POINTS
