# The leaves of a tree of bounds, and the search of that tree.

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

from fastgeom._kernels.compiler cimport ceil_div, static_assert
from fastgeom._kernels.overlap.table cimport (
    FAN_OUT, FAN_OUT_BITS, Heights, Node, Strips, Tree, TurnedBox, reach_along,
)
from fastgeom._kernels.ranges cimport Range
from fastgeom._kernels.shapes.batch cimport BATCH
from fastgeom._kernels.shapes.bounds cimport Bounds, meet
from fastgeom._kernels.shapes.shape cimport Shape, bounds_of, prepare, z_range
from fastgeom._kernels.shapes.table cimport Shapes
from fastgeom._kernels.simd.vector cimport *


cdef enum:
    WIDEST_SEARCH = 256  # nodes on a level, in one call; so the driver can soon look at the clock
    ALL_CHILDREN = (1 << FAN_OUT) - 1

# For each byte: the places of its set bits, and their number.
cdef extern from * nogil:
    """
    static constexpr struct SetBits {
        unsigned char places[256][8] = {}, counts[256] = {};
        constexpr SetBits() {
            for (int byte = 0; byte < 256; byte++)
                for (unsigned char bit = 0; bit < 8; bit++)
                    if (byte >> bit & 1) places[byte][counts[byte]++] = bit;
        }
    } SET_BITS;
    """
    ctypedef struct SetBits:
        uint8_t places[256][8]
        uint8_t counts[256]
    const SetBits SET_BITS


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


cdef inline unsigned ranges_met(const double* lows, const double* highs, double low, double high) noexcept nogil:
    cdef unsigned met = 0
    cdef int i
    for i in range(FAN_OUT // LANES):
        met |= lane_bits(
            at_most(splat(low), load(highs + i * LANES)) & at_most(load(lows + i * LANES), splat(high))
        ) << i * LANES
    return met


cdef inline unsigned strips_met(const Strips* strips, const TurnedBox* query) noexcept nogil:
    cdef double centre = query.x * strips.normal_x + query.y * strips.normal_y
    cdef double reach = reach_along(query, strips.normal_x, strips.normal_y)
    return ranges_met(strips.low, strips.high, centre - reach, centre + reach)


cdef inline unsigned met_across(const Node* node, const TurnedBox* query) noexcept nogil:
    """The children whose bounds meet the strip that the query lies in. Its own padding covers the rounding here."""
    cdef double x = -query.along_y, y = query.along_x, centre = query.x * x + query.y * y
    cdef vec first, second, third, fourth
    cdef unsigned met = 0
    cdef int i
    for i in range(FAN_OUT // LANES):
        first, second = splat(x) * load(node.left + i * LANES), splat(x) * load(node.right + i * LANES)
        third, fourth = splat(y) * load(node.bottom + i * LANES), splat(y) * load(node.top + i * LANES)
        met |= lane_bits(
            at_most(splat(centre - query.half_width), maximum(first, second) + maximum(third, fourth))
            & at_most(minimum(first, second) + minimum(third, fourth), splat(centre + query.half_width))
        ) << i * LANES
    return met


cdef inline Py_ssize_t ancestor(Py_ssize_t position, int levels) noexcept nogil:
    return position >> FAN_OUT_BITS * levels


cdef inline Py_ssize_t list_children(int64_t* out, int64_t first_child, unsigned met) noexcept nogil:
    """With no branch: it writes FAN_OUT numbers, and gives how many of them count."""
    cdef uint8_t slots[FAN_OUT]
    cdef int i
    memcpy(slots, SET_BITS.places[met], FAN_OUT)
    for i in range(FAN_OUT):
        out[i] = first_child + slots[i]
    return SET_BITS.counts[met]


cdef inline void set_inner_range(vec* inner_low, vec* inner_high, double low, double high, double inset) noexcept nogil:
    """Move both ends in, less what rounding may have moved them by. An empty range stays as it is."""
    cdef double step = inset * (high - low) - 2 * DBL_EPSILON * (fabs(low) + fabs(high))
    step = step if step > 0 else 0
    inner_low[0], inner_high[0] = splat(low + step), splat(high - step)


cdef inline mask reaches_into(double query_low, double query_high, vec low, vec high, double inset) noexcept nogil:
    """The test that `set_inner_range` prepares, with the roles swapped."""
    cdef vec step = splat(inset) * (high - low) - splat(2 * DBL_EPSILON) * (magnitude(low) + magnitude(high))
    return at_most(low + step, splat(query_high)) & at_most(splat(query_low), high - step)


cdef inline unsigned shapes_reached(const Node* leaf, const Node* queries, int slot, double inset) noexcept nogil:
    """This rules out the shapes that are much larger than the query."""
    cdef unsigned met = 0
    cdef int vector, i
    for vector in range(FAN_OUT // LANES):
        i = vector * LANES
        met |= lane_bits(
            reaches_into(queries.left[slot], queries.right[slot], load(leaf.left + i), load(leaf.right + i), inset)
            & reaches_into(queries.bottom[slot], queries.top[slot], load(leaf.bottom + i), load(leaf.top + i), inset)
        ) << i
    return met


cdef inline Py_ssize_t search_tree(
    const Tree* tree, const Tree* queries, Py_ssize_t query, double inset, const TurnedBox* turned, Range* within,
    int64_t* found, Py_ssize_t capacity,
) noexcept nogil:
    """Go down a level at a time, which mispredicts fewer branches than depth first. The positions come out rising."""
    cdef const Node* leaf = &queries.levels[0][ancestor(query, 1)]
    cdef int slot = query & FAN_OUT - 1
    cdef Bounds bounds
    bounds.left, bounds.right = splat(leaf.left[slot]), splat(leaf.right[slot])
    bounds.bottom, bounds.top = splat(leaf.bottom[slot]), splat(leaf.top[slot])
    if inset > 0:
        set_inner_range(&bounds.left, &bounds.right, leaf.left[slot], leaf.right[slot], inset)
        set_inner_range(&bounds.bottom, &bounds.top, leaf.bottom[slot], leaf.top[slot], inset)
    cdef double low = 0, high = 0
    cdef bint tests_heights = False
    if tree.heights[0]:
        low, high = queries.heights[0][ancestor(query, 1)].low[slot], queries.heights[0][ancestor(query, 1)].high[slot]
        tests_heights = high < tree.highest_low or tree.lowest_high < low
    cdef Py_ssize_t first = within.start, last = within.stop - 1, count = 1, node_count, room, node, i
    cdef int64_t lists[2][WIDEST_SEARCH]  # the nodes to visit, on even and on odd levels
    cdef const int64_t* nodes
    cdef int64_t* children
    cdef unsigned met
    cdef int top = 0, level
    within.start = within.stop
    if first > last:
        return 0
    while ancestor(first, top + 1) != ancestor(last, top + 1):  # start at the lowest node that holds the whole range
        top += 1
    lists[top & 1][0] = ancestor(first, top + 1)
    for level in range(top, -1, -1):
        nodes, node_count, count = lists[level & 1], count, 0
        children, room = &lists[~level & 1][0] if level else found, WIDEST_SEARCH if level else capacity
        for i in range(node_count):
            node = nodes[i]
            if count + FAN_OUT > room:  # leave the rest to the next call
                within.start = max(node << FAN_OUT_BITS * (level + 1), first)
                break
            met = children_met(
                &tree.levels[level][node], &bounds, ancestor(first, level) - node * FAN_OUT,
                ancestor(last, level) - node * FAN_OUT,
            )
            if inset > 0.5 and level == 0:
                met &= shapes_reached(&tree.levels[0][node], leaf, slot, inset)
            if tests_heights:
                met &= ranges_met(tree.heights[level][node].low, tree.heights[level][node].high, low, high)
            if turned:
                met &= met_across(&tree.levels[level][node], turned)
                if tree.strips[0]:
                    met &= strips_met(&tree.strips[level][node], turned)
            count += list_children(children + count, node * FAN_OUT, met)
    return count
