"""The spatial index that sparse overlap and NMS share: a packed tree of bounds over shapes in Hilbert order.

A giant shape widens only the nodes above it, and the order adapts to any spread of positions. The shapes of a label
are one range of positions, so labels need no trees of their own.
"""

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport lower_bound, upper_bound

from fastgeom._drivers.common.arena cimport allocate, reserve
from fastgeom._drivers.common.arguments cimport first_frame
from fastgeom._drivers.common.sorting cimport SmallKeyed, sort_by_key
from fastgeom._drivers.common.team cimport FINISHED, Outcome, Worker, is_interrupted, run
from fastgeom._drivers.overlap.hilbert cimport HilbertScratch, hilbert_sort
from fastgeom._kernels.compiler cimport ceil_div, prefetch
from fastgeom._kernels.overlap.table cimport MAX_LEVELS
from fastgeom._kernels.shapes.table cimport float_size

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
        hilbert_sort(&job.given, index.rows + start, stop - start, scratch, worker)
        if is_interrupted(worker, stop - start):
            break
        start = stop
    return FINISHED


cdef inline void widen_bounds(
    const Node* node, double* left, double* right, double* bottom, double* top
) noexcept nogil:
    cdef int i
    for i in range(FAN_OUT):
        left[0], right[0] = min(left[0], node.left[i]), max(right[0], node.right[i])
        bottom[0], top[0] = min(bottom[0], node.bottom[i]), max(top[0], node.top[i])


cdef void enclose(const Node* children, Node* parents, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Write the bounds of children[start:stop] into their parents. Spare slots repeat the last child."""
    cdef Py_ssize_t i, slot
    cdef const Node* child
    cdef Node* parent
    cdef double left, right, bottom, top
    for i in range(start, nodes_over(stop) * FAN_OUT):
        child, parent, slot = &children[min(i, stop - 1)], &parents[i // FAN_OUT], i % FAN_OUT
        left, right, bottom, top = INFINITY, -INFINITY, INFINITY, -INFINITY
        widen_bounds(child, &left, &right, &bottom, &top)
        parent.left[slot], parent.right[slot], parent.bottom[slot], parent.top[slot] = left, right, bottom, top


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
        # A row is 16 to 64 bytes. Copying its two ends, with fixed lengths, is faster than a call of memcpy.
        if size <= 32:
            memcpy(<char*>shapes.data + i * size, source, 16)
            memcpy(<char*>shapes.data + (i + 1) * size - 16, source + size - 16, 16)
        else:
            memcpy(<char*>shapes.data + i * size, source, 32)
            memcpy(<char*>shapes.data + (i + 1) * size - 32, source + size - 32, 32)
    kernels().overlap.fill_leaves(shapes, job.index.tree.levels[0] + start // FAN_OUT)
    enclose(job.index.tree.levels[0], job.index.tree.levels[1], start // FAN_OUT, nodes_over(start + shapes.count))
    return FINISHED


cdef object build_index(Index* index, cnp.ndarray boxes, Layout layout, cnp.ndarray labels, int threads):
    """Index one or more boxes, and give the object that owns the memory."""
    cdef Job job
    job.index = index
    job.given = index.shapes = first_frame(boxes, layout)
    index.shapes.stride = boxes.shape[1] * float_size(job.given.is_float32)
    cdef Py_ssize_t count = job.given.count, total = 0
    cdef Py_ssize_t widths[MAX_LEVELS]
    cdef int height = 0, level
    while height < 2 or widths[height - 1] > 1:
        widths[height] = nodes_over(widths[height - 1] if height else count)
        total += widths[height]
        height += 1
    cdef Py_ssize_t size = 0
    cdef Py_ssize_t nodes_at = reserve(&size, total * sizeof(Node))
    cdef Py_ssize_t shapes_at = reserve(&size, count * index.shapes.stride)
    cdef Py_ssize_t rows_at = reserve(&size, count * sizeof(int32_t))
    cdef Py_ssize_t labels_at = reserve(&size, 0 if labels is None else count * sizeof(int64_t))
    cdef char* base
    memory = allocate(size, &base)
    index.tree.levels[0], index.shapes.data = <Node*>(base + nodes_at), base + shapes_at
    index.rows = <int32_t*>(base + rows_at)
    index.labels = NULL
    if labels is not None:
        index.labels, job.given_labels = <int64_t*>(base + labels_at), <int64_t*>cnp.PyArray_DATA(labels)
    for level in range(1, height):
        index.tree.levels[level] = index.tree.levels[level - 1] + widths[level - 1]

    run(order_task, &job, 1, 1, 0)
    run(leaf_task, &job, ceil_div(count, LEAF_TASK), threads, 0)
    for level in range(2, height):
        enclose(index.tree.levels[level - 1], index.tree.levels[level], 0, widths[level - 1])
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


def joint_bounds(cnp.ndarray boxes, Layout layout):
    """Give the lowest and the highest x and y of a set. No shape outside those bounds overlaps one of the set."""
    cdef Shapes shapes = first_frame(boxes, layout)
    cdef Node leaf
    cdef Py_ssize_t i
    cdef double left = INFINITY, right = -INFINITY, bottom = INFINITY, top = -INFINITY
    with nogil:
        for i in range(nodes_over(shapes.count)):
            kernels().overlap.fill_leaves(slice_shapes(shapes, i * FAN_OUT, (i + 1) * FAN_OUT), &leaf)
            widen_bounds(&leaf, &left, &right, &bottom, &top)
    return np.array([left, bottom]), np.array([right, top])
