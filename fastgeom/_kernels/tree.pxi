# The leaves of a tree of bounds, and the search of it.

cdef enum:
    LONGEST_SEARCH = 4096  # nodes; then the driver gets a chance to look at the clock


cdef void bound_shapes(Shape* shape, Shapes shapes, Node* leaves) noexcept nogil:
    cdef Py_ssize_t i, slot
    cdef Bounds bounds
    cdef Node* leaf
    for i in range((shapes.count + FAN_OUT - 1) // FAN_OUT * (FAN_OUT // LANES)):
        prepare(shape, rows_at(&shapes, NULL, i * LANES, shapes.count))
        bounds = bounds_of(shape)
        leaf, slot = &leaves[i * LANES // FAN_OUT], i * LANES % FAN_OUT
        store(leaf.left + slot, bounds.left)
        store(leaf.right + slot, bounds.right)
        store(leaf.bottom + slot, bounds.bottom)
        store(leaf.top + slot, bounds.top)


cdef void fill_leaves(Shapes shapes, Node* leaves) noexcept nogil:
    cdef Quadrilateral quadrilateral
    cdef Rectangle rectangle
    cdef Prism prism
    if shapes.layout == QUADRI:
        bound_shapes(&quadrilateral, shapes, leaves)
    elif has_height(shapes.layout):
        bound_shapes(&prism, shapes, leaves)
    else:
        bound_shapes(&rectangle, shapes, leaves)


cdef inline unsigned children_met(
    const Node* node, const Bounds* query, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    """One bit for each child from `first` to `last` that meets the query. Both may lie outside the node."""
    cdef Bounds children
    cdef unsigned met = 0
    cdef int i
    for i in range(FAN_OUT // LANES):
        children.left = load(node.left + i * LANES)
        children.right = load(node.right + i * LANES)
        children.bottom = load(node.bottom + i * LANES)
        children.top = load(node.top + i * LANES)
        met |= lane_bits(meet(query, &children)) << i * LANES
    return met & (0xffU << max(first, 0)) & (0xffU >> max(FAN_OUT - 1 - last, 0))


cdef Py_ssize_t search_tree(
    const Tree* tree, const Node* leaf, int slot, Range* within, int64_t* found, Py_ssize_t room
) noexcept nogil:
    cdef Bounds query
    query.left, query.right = splat(leaf.left[slot]), splat(leaf.right[slot])
    query.bottom, query.top = splat(leaf.bottom[slot]), splat(leaf.top[slot])
    cdef Py_ssize_t first = within.start, last = within.stop - 1, count = 0, visits = 0, base
    cdef unsigned pending[MAX_LEVELS]
    cdef unsigned met
    cdef int top = 0, level
    within.start = within.stop
    if first > last:
        return 0
    while (first ^ last) >> 3 * (top + 1):  # start at the lowest node that holds the whole range
        top += 1
    cdef Py_ssize_t node = first >> 3 * (top + 1)
    level = top
    while True:
        base = node * FAN_OUT
        met = children_met(&tree.levels[level][node], &query, (first >> 3 * level) - base, (last >> 3 * level) - base)
        visits += 1
        if count + FAN_OUT > room or visits > LONGEST_SEARCH:
            within.start = max(base << 3 * level, first)
            return count
        if level == 0:
            for slot in range(FAN_OUT):
                found[count] = base + slot
                count += met >> slot & 1
            met = 0
        while not met:
            if level == top:
                return count
            level += 1
            node >>= 3
            met = pending[level]
        pending[level] = met & (met - 1)
        node = node * FAN_OUT + lowest_bit(met)
        level -= 1
