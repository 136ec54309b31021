# The leaves of a tree of bounds, and the search of that tree.

from libc.stdint cimport int64_t

from fastgeom._kernels.compiler cimport ceil_div, lowest_bit, static_assert
from fastgeom._kernels.overlap.table cimport FAN_OUT, FAN_OUT_BITS, MAX_LEVELS, Heights, Node, Tree
from fastgeom._kernels.ranges cimport Range
from fastgeom._kernels.shapes.batch cimport BATCH
from fastgeom._kernels.shapes.bounds cimport Bounds, meet
from fastgeom._kernels.shapes.shape cimport Shape, bounds_of, prepare, z_range
from fastgeom._kernels.shapes.table cimport Shapes
from fastgeom._kernels.simd.vector cimport *


cdef enum:
    LONGEST_SEARCH = 4096  # nodes; then the search returns, so that the driver can look at the clock
    ALL_CHILDREN = (1 << FAN_OUT) - 1


cdef inline void bound_shapes(Shape* geometry, Shapes shapes, Node* leaves, Heights* heights) noexcept nogil:
    static_assert(FAN_OUT % LANES == 0)
    cdef Py_ssize_t i, slot, vectors = ceil_div(shapes.count, FAN_OUT) * (FAN_OUT // LANES)
    cdef Shape batch[BATCH]
    cdef Bounds bounds
    cdef vec low, high
    cdef Node* leaf
    for i in range(vectors):
        if i % BATCH == 0:
            prepare(&batch[0], min(vectors - i, <Py_ssize_t>BATCH), &shapes, NULL, i * LANES, shapes.count)
        bounds = bounds_of(&batch[i % BATCH])
        leaf, slot = &leaves[i * LANES // FAN_OUT], i * LANES % FAN_OUT
        store(leaf.left + slot, bounds.left)
        store(leaf.right + slot, bounds.right)
        store(leaf.bottom + slot, bounds.bottom)
        store(leaf.top + slot, bounds.top)
        if heights:
            z_range(&batch[i % BATCH], &low, &high)
            store(heights[leaf - leaves].low + slot, low)
            store(heights[leaf - leaves].high + slot, high)


cdef inline unsigned children_met(
    const Node* node, const Bounds* query, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    """One bit for each child from `first` to `last` that meets the query. Those limits may lie outside the node."""
    cdef Bounds children
    cdef unsigned met = 0
    cdef int i
    for i in range(FAN_OUT // LANES):
        children.left = load(node.left + i * LANES)
        children.right = load(node.right + i * LANES)
        children.bottom = load(node.bottom + i * LANES)
        children.top = load(node.top + i * LANES)
        met |= lane_bits(meet(query, &children)) << i * LANES
    return met & (ALL_CHILDREN << max(first, 0)) & (ALL_CHILDREN >> max(FAN_OUT - 1 - last, 0))


cdef inline unsigned heights_met(const Heights* node, double low, double high) noexcept nogil:
    cdef unsigned met = 0
    cdef int i
    for i in range(FAN_OUT // LANES):
        met |= lane_bits(
            at_most(splat(low), load(node.high + i * LANES)) & at_most(load(node.low + i * LANES), splat(high))
        ) << i * LANES
    return met


cdef inline Py_ssize_t ancestor(Py_ssize_t position, int levels) noexcept nogil:
    return position >> FAN_OUT_BITS * levels


cdef inline Py_ssize_t search_tree(
    const Tree* tree, const Tree* queries, Py_ssize_t query, Range* within, int64_t* found, Py_ssize_t capacity
) noexcept nogil:
    """Walk the tree depth first, so the positions come out in rising order."""
    cdef const Node* leaf = &queries.levels[0][ancestor(query, 1)]
    cdef int slot = query & FAN_OUT - 1
    cdef Bounds bounds
    bounds.left, bounds.right = splat(leaf.left[slot]), splat(leaf.right[slot])
    bounds.bottom, bounds.top = splat(leaf.bottom[slot]), splat(leaf.top[slot])
    cdef double low = 0, high = 0
    cdef bint tests_heights = False
    if tree.heights[0]:
        low, high = queries.heights[0][ancestor(query, 1)].low[slot], queries.heights[0][ancestor(query, 1)].high[slot]
        tests_heights = high < tree.highest_low or tree.lowest_high < low
    cdef Py_ssize_t first = within.start, last = within.stop - 1, count = 0, visits = 0, first_child
    cdef unsigned unvisited[MAX_LEVELS]  # on each level of the current path, the children that are still to visit
    cdef unsigned met
    cdef int top = 0, level
    within.start = within.stop
    if first > last:
        return 0
    while ancestor(first, top + 1) != ancestor(last, top + 1):  # start at the lowest node that holds the whole range
        top += 1
    cdef Py_ssize_t node = ancestor(first, top + 1)
    level = top
    while True:
        first_child = node * FAN_OUT
        met = children_met(
            &tree.levels[level][node], &bounds, ancestor(first, level) - first_child,
            ancestor(last, level) - first_child,
        )
        if tests_heights:
            met &= heights_met(&tree.heights[level][node], low, high)
        visits += 1
        if count + FAN_OUT > capacity or visits > LONGEST_SEARCH:
            within.start = max(first_child << FAN_OUT_BITS * level, first)
            return count
        if level == 0:
            for slot in range(FAN_OUT):
                found[count] = first_child + slot
                count += met >> slot & 1
            met = 0
        while not met:
            if level == top:
                return count
            level += 1
            node = ancestor(node, 1)
            met = unvisited[level]
        unvisited[level] = met & (met - 1)
        node = node * FAN_OUT + lowest_bit(met)
        level -= 1
