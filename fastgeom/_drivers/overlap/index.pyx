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
from fastgeom._drivers.common.sorting cimport SmallKeyed, sort_by_key
from fastgeom._drivers.common.team cimport FINISHED, Outcome, Team, Worker, alone, is_interrupted, run
from fastgeom._drivers.overlap.hilbert cimport HilbertScratch, hilbert_sort
from fastgeom._kernels.compiler cimport ceil_div, prefetch
from fastgeom._kernels.overlap.table cimport MAX_LEVELS, Heights
from fastgeom._kernels.shapes.table cimport float_size, has_height

import numpy as np

cnp.import_array()

cdef enum:
    LEAF_TASK = 64 * FAN_OUT * FAN_OUT  # shapes; whole nodes of level 1, so that no two tasks write the same node

cdef struct Job:
    Shapes given
    const int64_t* given_labels
    Index* index


cdef void order_by_label(const int64_t* given, Index* index, Worker* worker) noexcept nogil:
    cdef Py_ssize_t count = index.shapes.count, i
    cdef Keyed* items = sort_space(index)
    cdef uint64_t sign = <uint64_t>1 << 63  # flipping it orders signed labels as unsigned keys
    for i in range(count):
        items[i].key, items[i].payload = given[i] ^ sign, i
    sort_by_key(items, items + count, count, worker)
    for i in range(count):
        index.labels[i], index.rows[i] = items[i].key ^ sign, <int32_t>items[i].payload


cdef Outcome order_task(void* context, Py_ssize_t _, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Index* index = job.index
    cdef Py_ssize_t count = index.shapes.count, i
    cdef HilbertScratch scratch
    static_assert(2 * sizeof(SmallKeyed) + sizeof(int32_t) <= SORT_ITEMS_PER_SHAPE * sizeof(Keyed))
    scratch.unsorted = <SmallKeyed*>sort_space(index)
    scratch.by_cell = scratch.unsorted + count
    scratch.cell_ends = <int32_t*>(scratch.by_cell + count)
    cdef Py_ssize_t start = 0, stop
    if index.labels:
        order_by_label(job.given_labels, index, worker)
    else:
        for i in range(count):
            index.rows[i] = <int32_t>i
    while start < count:
        stop = start + 1 if index.labels else count
        while stop < count and index.labels[stop] == index.labels[start]:
            stop += 1
        hilbert_sort(job.given, index.rows + start, stop - start, scratch, worker)
        if is_interrupted(worker, stop - start):
            break
        start = stop
    return FINISHED


cdef inline double least(const double* v) noexcept nogil:
    static_assert(FAN_OUT == 8)
    return min(min(min(v[0], v[1]), min(v[2], v[3])), min(min(v[4], v[5]), min(v[6], v[7])))


cdef inline double greatest(const double* v) noexcept nogil:
    return max(max(max(v[0], v[1]), max(v[2], v[3])), max(max(v[4], v[5]), max(v[6], v[7])))


cdef void enclose(Tree* tree, int level, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Write the bounds of a level's nodes from `start` to `stop` into their parents. Spare slots repeat the last."""
    cdef Py_ssize_t i, child, parent, slot
    cdef const Node* nodes = tree.levels[level]
    cdef Node* parents = tree.levels[level + 1]
    for i in range(start, nodes_over(stop) * FAN_OUT):
        child, parent, slot = min(i, stop - 1), i // FAN_OUT, i % FAN_OUT
        parents[parent].left[slot], parents[parent].right[slot] = least(nodes[child].left), greatest(nodes[child].right)
        parents[parent].bottom[slot], parents[parent].top[slot] = least(nodes[child].bottom), greatest(nodes[child].top)
        if tree.heights[0]:
            tree.heights[level + 1][parent].low[slot] = least(tree.heights[level][child].low)
            tree.heights[level + 1][parent].high[slot] = greatest(tree.heights[level][child].high)


cdef void find_common_heights(Tree* tree, Py_ssize_t leaves) noexcept nogil:
    cdef Py_ssize_t i
    tree.highest_low, tree.lowest_high = -INFINITY, INFINITY
    for i in range(leaves):
        tree.highest_low = max(tree.highest_low, greatest(tree.heights[0][i].low))
        tree.lowest_high = min(tree.lowest_high, least(tree.heights[0][i].high))


cdef inline Py_ssize_t nodes_over(Py_ssize_t count) noexcept nogil:
    return ceil_div(count, FAN_OUT)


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
    return FINISHED


cdef object build_index(Index* index, Boxes boxes, cnp.ndarray labels, Team team):
    """Index one or more boxes, and give the object that owns the memory."""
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
    cdef Py_ssize_t shapes_at = reserve(&size, count * index.shapes.stride)
    cdef Py_ssize_t rows_at = reserve(&size, count * sizeof(int32_t))
    cdef Py_ssize_t labels_at = reserve(&size, 0 if labels is None else count * sizeof(int64_t))
    cdef char* base
    memory = allocate(size, &base)
    index.tree.levels[0], index.shapes.data = <Node*>(base + nodes_at), base + shapes_at
    index.rows = <int32_t*>(base + rows_at)
    index.tree.heights[0] = <Heights*>(base + heights_at) if is_3d else NULL
    index.labels = NULL
    if labels is not None:
        index.labels, job.given_labels = <int64_t*>(base + labels_at), <int64_t*>cnp.PyArray_DATA(labels)
    for level in range(1, height):
        index.tree.levels[level] = index.tree.levels[level - 1] + widths[level - 1]
        index.tree.heights[level] = index.tree.heights[level - 1] + widths[level - 1] if is_3d else NULL

    run(order_task, &job, 1, alone(), 0)
    run(leaf_task, &job, ceil_div(count, LEAF_TASK), team, 0)
    for level in range(2, height):
        enclose(&index.tree, level - 1, 0, widths[level - 1])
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
    """Give the lowest and the highest x and y of a set. No shape outside those bounds overlaps one of the set."""
    cdef Shapes shapes = shapes_of(boxes)
    cdef Node leaf
    cdef Py_ssize_t i
    cdef double left = INFINITY, right = -INFINITY, bottom = INFINITY, top = -INFINITY
    with nogil:
        for i in range(nodes_over(shapes.count)):
            kernels().overlap.fill_leaves(slice_shapes(shapes, i * FAN_OUT, (i + 1) * FAN_OUT), &leaf, NULL)
            left, right = min(left, least(leaf.left)), max(right, greatest(leaf.right))
            bottom, top = min(bottom, least(leaf.bottom)), max(top, greatest(leaf.top))
    return np.array([left, bottom]), np.array([right, top])
