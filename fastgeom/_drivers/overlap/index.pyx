"""The spatial index that sparse overlap and NMS share: a packed tree of bounds over shapes in Hilbert order.

A giant shape widens only the nodes above it, and the order adapts to any spread of positions. The shapes of a label
are one range of positions, so labels need no trees of their own.
"""

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport lower_bound, upper_bound

from fastgeom._drivers.common.arena cimport allocate, reserve
from fastgeom._drivers.common.boxes cimport shapes_of
from fastgeom._drivers.common.ordering cimport PASS_TASK, longest_for_one, sort_on_team
from fastgeom._drivers.common.sorting cimport SmallKeyed, run_start
from fastgeom._drivers.common.team cimport FINISHED, Outcome, Team, Worker, run
from fastgeom._drivers.overlap.hilbert cimport HilbertScratch, hilbert_sort, hilbert_sort_on_team, scratch_from
from fastgeom._drivers.overlap.slant cimport fill_strips, needs_strips
from fastgeom._kernels.compiler cimport ceil_div, prefetch
from fastgeom._kernels.overlap.table cimport MAX_LEVELS, Heights, Strips
from fastgeom._kernels.shapes.table cimport float_size, has_height

import numpy as np

cnp.import_array()

cdef enum:
    LEAF_TASK = 16 * FAN_OUT * FAN_OUT  # shapes; whole nodes of level 1, so that no two tasks write the same node

cdef uint64_t SIGN = <uint64_t>1 << 63  # flipping it orders signed labels as unsigned keys

cdef struct Job:
    Shapes given
    const int64_t* given_labels
    Index* index
    Keyed* by_label
    HilbertScratch scratch
    Py_ssize_t longest  # of the labels that one task sorts
    TurnedBox* node_boxes  # with strips: round each node, in the nodes' own order


cdef inline Range share_of(const Job* job, Py_ssize_t task) noexcept nogil:
    return Range(task * PASS_TASK, min((task + 1) * PASS_TASK, job.given.count))


cdef Outcome pack_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job job = (<Job*>context)[0]
    cdef Range share = share_of(&job, task)
    cdef Py_ssize_t i
    for i in range(share.start, share.stop):
        job.by_label[i] = Keyed(job.given_labels[i] ^ SIGN, i)
    return FINISHED


cdef Outcome unpack_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Range share = share_of(job, task)
    cdef Py_ssize_t i
    cdef int32_t* rows = job.index.rows
    cdef int64_t* labels = job.index.labels
    cdef const Keyed* by_label = job.by_label
    for i in range(share.start, share.stop):
        if labels:
            labels[i], rows[i] = by_label[i].key ^ SIGN, <int32_t>by_label[i].payload
        else:
            rows[i] = <int32_t>i
    return FINISHED


cdef inline Py_ssize_t label_start(const Job* job, Py_ssize_t position) noexcept nogil:
    """The first place from `position` on at which a label starts, or the count."""
    if not job.index.labels:
        return job.given.count if position else 0
    return run_start(job.index.labels, job.given.count, position)


cdef Outcome order_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    """Sort the shapes of each label that starts in the task's share, unless they are too many."""
    cdef Job* job = <Job*>context
    cdef const int64_t* labels = job.index.labels
    cdef Py_ssize_t start = label_start(job, task * PASS_TASK), end = label_start(job, (task + 1) * PASS_TASK), stop
    while start < end and not worker.has_raised:
        stop = start + 1 if labels else end
        while stop < end and labels[stop] == labels[start]:
            stop += 1
        if stop - start <= job.longest:
            hilbert_sort(job.given, job.index.rows + start, stop - start, scratch_from(job.scratch, start), worker)
        start = stop
    return FINISHED


cdef int put_in_order(Job* job, Team team) except -1:
    cdef Index* index = job.index
    cdef Py_ssize_t count = job.given.count, tasks = ceil_div(count, PASS_TASK), position = 0
    cdef Range label
    if index.labels:
        job.by_label = sort_space(index)
        run(pack_task, job, tasks, team, 0)
        job.by_label = sort_on_team(job.by_label, job.by_label + count, count, team)
    run(unpack_task, job, tasks, team, 0)

    static_assert(2 * sizeof(SmallKeyed) + 2 * sizeof(int32_t) <= SORT_ITEMS_PER_SHAPE * sizeof(Keyed))
    job.scratch.unsorted = <SmallKeyed*>sort_space(index)
    job.scratch.by_cell = job.scratch.unsorted + count
    job.scratch.cell_ends = <int32_t*>(job.scratch.by_cell + count)
    job.scratch.shared_cell_ends = job.scratch.cell_ends + count
    job.longest = longest_for_one(count, team)
    if index.labels or count <= job.longest:
        run(order_task, job, tasks, team, 0)
    while position < count:  # steps of this length meet every longer label
        label = same_label(index, index, position, Range(0, 0))
        if label.stop - label.start > job.longest:
            hilbert_sort_on_team(
                job.given, index.rows + label.start, label.stop - label.start, scratch_from(job.scratch, label.start),
                team,
            )
        position = max(position + job.longest, label.stop)
    return 0


cdef inline double min_of(const double* v) noexcept nogil:
    static_assert(FAN_OUT == 8)
    return min(min(min(v[0], v[1]), min(v[2], v[3])), min(min(v[4], v[5]), min(v[6], v[7])))


cdef inline double max_of(const double* v) noexcept nogil:
    return max(max(max(v[0], v[1]), max(v[2], v[3])), max(max(v[4], v[5]), max(v[6], v[7])))


cdef void enclose(Tree* tree, int level, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Write the bounds of a level's nodes from `start` to `stop` into their parents. Spare slots repeat the last."""
    cdef Py_ssize_t i, child, parent, slot
    cdef const Node* nodes = tree.levels[level]
    cdef Node* parents = tree.levels[level + 1]
    for i in range(start, nodes_over(stop) * FAN_OUT):
        child, parent, slot = min(i, stop - 1), i // FAN_OUT, i % FAN_OUT
        parents[parent].left[slot], parents[parent].right[slot] = min_of(nodes[child].left), max_of(nodes[child].right)
        parents[parent].bottom[slot], parents[parent].top[slot] = min_of(nodes[child].bottom), max_of(nodes[child].top)
        if tree.heights[0]:
            tree.heights[level + 1][parent].low[slot] = min_of(tree.heights[level][child].low)
            tree.heights[level + 1][parent].high[slot] = max_of(tree.heights[level][child].high)


cdef void find_common_heights(Tree* tree, Py_ssize_t leaves) noexcept nogil:
    cdef Py_ssize_t i
    tree.highest_low, tree.lowest_high = -INFINITY, INFINITY
    for i in range(leaves):
        tree.highest_low = max(tree.highest_low, max_of(tree.heights[0][i].low))
        tree.lowest_high = min(tree.lowest_high, min_of(tree.heights[0][i].high))


cdef inline Py_ssize_t nodes_over(Py_ssize_t count) noexcept nogil:
    return ceil_div(count, FAN_OUT)


cdef void fill_leaf_strips(const Job* job, Shapes shapes, Py_ssize_t first_leaf) noexcept nogil:
    cdef TurnedBox boxes[FAN_OUT]
    cdef Py_ssize_t leaf, i, count
    for leaf in range(nodes_over(shapes.count)):
        count = min(shapes.count - leaf * FAN_OUT, <Py_ssize_t>FAN_OUT)
        for i in range(count):
            boxes[i] = box_round(&shapes, leaf * FAN_OUT + i)
        job.node_boxes[first_leaf + leaf] = fill_strips(job.index.tree.strips[0] + first_leaf + leaf, boxes, count)


cdef void fill_upper_strips(const Job* job, const Py_ssize_t* widths, int height) noexcept nogil:
    cdef TurnedBox* below = job.node_boxes
    cdef Py_ssize_t node, count
    cdef int level
    for level in range(1, height):
        for node in range(widths[level]):
            count = min(widths[level - 1] - node * FAN_OUT, <Py_ssize_t>FAN_OUT)
            below[widths[level - 1] + node] = fill_strips(
                job.index.tree.strips[level] + node, below + node * FAN_OUT, count
            )
        below += widths[level - 1]


cdef Outcome leaf_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t start = task * LEAF_TASK, size = job.index.shapes.stride, i
    cdef Shapes shapes = slice_shapes(job.index.shapes, start, start + LEAF_TASK)
    cdef const int32_t* rows = job.index.rows + start
    cdef const char* source
    for i in range(shapes.count):
        source = job.given.data + rows[i] * job.given.stride
        prefetch(job.given.data + rows[min(i + 24, shapes.count - 1)] * job.given.stride)
        # Copying a row's two ends, with fixed lengths, is faster than a call of memcpy.
        if not 16 <= size <= 64:
            memcpy(<char*>shapes.data + i * size, source, size)
        elif size <= 32:
            memcpy(<char*>shapes.data + i * size, source, 16)
            memcpy(<char*>shapes.data + (i + 1) * size - 16, source + size - 16, 16)
        else:
            memcpy(<char*>shapes.data + i * size, source, 32)
            memcpy(<char*>shapes.data + (i + 1) * size - 32, source + size - 32, 32)
    cdef Tree* tree = &job.index.tree
    cdef Py_ssize_t leaf = start // FAN_OUT
    kernels().overlap.fill_leaves(shapes, tree.levels[0] + leaf, tree.heights[0] + leaf if tree.heights[0] else NULL)
    enclose(tree, 0, leaf, nodes_over(start + shapes.count))
    if tree.strips[0]:
        fill_leaf_strips(job, shapes, leaf)
    return FINISHED


cdef object build_index(Index* index, Boxes boxes, cnp.ndarray labels, Team team):
    """Index one or more boxes, and return the object that owns the memory."""
    cdef Job job
    job.index = index
    job.given = index.shapes = shapes_of(boxes)
    index.shapes.stride = boxes.format.columns * float_size(job.given.is_float32)
    cdef Py_ssize_t count = job.given.count, total = 0
    cdef Py_ssize_t widths[MAX_LEVELS]
    cdef int height = 0, level
    while height < 2 or widths[height - 1] > 1:
        widths[height] = nodes_over(widths[height - 1] if height else count)
        total += widths[height]
        height += 1
    cdef Py_ssize_t size = 0
    cdef Py_ssize_t nodes_at = reserve(&size, total * sizeof(Node))
    cdef bint is_3d = has_height(&job.given)
    cdef Py_ssize_t heights_at = reserve(&size, total * sizeof(Heights) if is_3d else 0)
    cdef bint has_strips = needs_strips(job.given)
    index.is_slanted = has_strips
    cdef Py_ssize_t strips_at = reserve(&size, total * sizeof(Strips) if has_strips else 0)
    cdef Py_ssize_t node_boxes_at = reserve(&size, total * sizeof(TurnedBox) if has_strips else 0)
    cdef Py_ssize_t shapes_at = reserve(&size, count * index.shapes.stride)
    cdef Py_ssize_t rows_at = reserve(&size, count * sizeof(int32_t))
    cdef Py_ssize_t labels_at = reserve(&size, 0 if labels is None else count * sizeof(int64_t))
    cdef char* base
    memory = allocate(size, &base)
    index.tree.levels[0], index.shapes.data = <Node*>(base + nodes_at), base + shapes_at
    index.rows = <int32_t*>(base + rows_at)
    index.tree.heights[0] = <Heights*>(base + heights_at) if is_3d else NULL
    index.tree.strips[0] = <Strips*>(base + strips_at) if has_strips else NULL
    job.node_boxes = <TurnedBox*>(base + node_boxes_at)
    index.labels = NULL
    if labels is not None:
        index.labels, job.given_labels = <int64_t*>(base + labels_at), <int64_t*>cnp.PyArray_DATA(labels)
    for level in range(1, height):
        index.tree.levels[level] = index.tree.levels[level - 1] + widths[level - 1]
        index.tree.heights[level] = index.tree.heights[level - 1] + widths[level - 1] if is_3d else NULL
        index.tree.strips[level] = index.tree.strips[level - 1] + widths[level - 1] if has_strips else NULL

    put_in_order(&job, team)
    run(leaf_task, &job, ceil_div(count, LEAF_TASK), team, 0)
    for level in range(2, height):
        enclose(&index.tree, level - 1, 0, widths[level - 1])
    if has_strips:
        fill_upper_strips(&job, widths, height)
    if is_3d:
        find_common_heights(&index.tree, widths[0])
    return memory


cdef Range same_label(const Index* index, const Index* queries, Py_ssize_t query, Range previous) noexcept nogil:
    """The positions with a query's label. `previous`, the last query's range, is reused if the label is the same."""
    cdef const int64_t* labels = index.labels
    cdef Range found = Range(0, index.shapes.count)
    if not labels:
        return found
    cdef int64_t label = queries.labels[query]
    if previous.start < previous.stop and labels[previous.start] == label:
        return previous
    found.start = lower_bound(labels, labels + found.stop, label) - labels
    found.stop = upper_bound(labels + found.start, labels + found.stop, label) - labels
    return found


def joint_bounds(Boxes boxes):
    """Return the lowest and the highest x and y of a set. No shape outside those bounds overlaps one of the set."""
    cdef Shapes shapes = shapes_of(boxes)
    cdef Node leaf
    cdef Py_ssize_t i
    cdef double left = INFINITY, right = -INFINITY, bottom = INFINITY, top = -INFINITY
    with nogil:
        for i in range(nodes_over(shapes.count)):
            kernels().overlap.fill_leaves(slice_shapes(shapes, i * FAN_OUT, (i + 1) * FAN_OUT), &leaf, NULL)
            left, right = min(left, min_of(leaf.left)), max(right, max_of(leaf.right))
            bottom, top = min(bottom, min_of(leaf.bottom)), max(top, max_of(leaf.top))
    return np.array([left, bottom]), np.array([right, top])
