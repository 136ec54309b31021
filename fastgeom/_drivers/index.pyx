"""The spatial index that sparse overlap and NMS share: a packed tree of bounds over shapes in curve order.

A giant shape widens only the nodes above it, and the order adapts to any spread of positions. The shapes of a label
are one range of positions, so labels need no trees of their own.
"""

from libc.math cimport INFINITY
from libc.stdint cimport uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport lower_bound, upper_bound

from fastgeom._drivers.arrays cimport carve, first_frame, new_memory, number_at
from fastgeom._drivers.sorting cimport bit_length, sort_by_key
from fastgeom._drivers.team cimport FINISHED, Outcome, Worker, is_interrupted, run
from fastgeom._kernels.shuffle cimport prefetch
from fastgeom._kernels.table cimport MAX_LEVELS, QUADRI, Node, float_size

cnp.import_array()

include "curve.pxi"

cdef enum:
    LEAF_TASK = 4096  # shapes; a multiple of FAN_OUT squared

cdef struct Job:
    Shapes given
    const int64_t* given_labels
    Index* index


cdef void order_by_label(const int64_t* given, Index* index, Worker* worker) noexcept nogil:
    cdef Py_ssize_t count = index.shapes.count, i
    cdef Keyed* items = sorting_room(index)
    cdef uint64_t sign = <uint64_t>1 << 63
    for i in range(count):
        items[i].key, items[i].payload = given[i] ^ sign, i
    sort_by_key(items, items + count, count, worker)
    for i in range(count):
        index.labels[i], index.rows[i] = items[i].key ^ sign, <int32_t>items[i].payload


cdef Outcome order_task(void* context, Py_ssize_t _, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Index* index = job.index
    cdef Py_ssize_t count = index.shapes.count, i
    cdef int32_t* room = <int32_t*>sorting_room(index)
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
        if stop - start > PILE and is_interrupted(worker):
            break
        order_along_curve(
            job.given, index.rows + start, stop - start, <uint32_t*>room, room + count, room + 2 * count, worker
        )
        start = stop
    return FINISHED


cdef void enclose(const Node* children, Node* parents, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Give these nodes their bounds in the level above. Spare slots there repeat the last."""
    cdef Py_ssize_t i, slot, j
    cdef const Node* child
    cdef Node* parent
    cdef double left, right, bottom, top
    for i in range(start, (stop + FAN_OUT - 1) // FAN_OUT * FAN_OUT):
        child, parent, slot = &children[min(i, stop - 1)], &parents[i // FAN_OUT], i % FAN_OUT
        left, right, bottom, top = INFINITY, -INFINITY, INFINITY, -INFINITY
        for j in range(FAN_OUT):
            left, right = min(left, child.left[j]), max(right, child.right[j])
            bottom, top = min(bottom, child.bottom[j]), max(top, child.top[j])
        parent.left[slot], parent.right[slot], parent.bottom[slot], parent.top[slot] = left, right, bottom, top


cdef inline Py_ssize_t nodes_over(Py_ssize_t count) noexcept nogil:
    return (count + FAN_OUT - 1) // FAN_OUT


cdef Outcome leaf_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t start = task * LEAF_TASK, size = job.index.shapes.stride, i
    cdef Shapes shapes = shapes_between(job.index.shapes, start, start + LEAF_TASK)
    cdef const int32_t* rows = job.index.rows + start
    cdef const char* source
    for i in range(shapes.count):
        source = job.given.data + rows[i] * job.given.stride
        prefetch(job.given.data + rows[min(i + 24, shapes.count - 1)] * job.given.stride)
        # Two copies of a fixed length beat a call of memcpy.
        if size <= 32:
            memcpy(<char*>shapes.data + i * size, source, 16)
            memcpy(<char*>shapes.data + (i + 1) * size - 16, source + size - 16, 16)
        else:
            memcpy(<char*>shapes.data + i * size, source, 32)
            memcpy(<char*>shapes.data + (i + 1) * size - 32, source + size - 32, 32)
    kernels().fill_leaves(shapes, job.index.tree.levels[0] + start // FAN_OUT)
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
    cdef Py_ssize_t label_bytes = 0 if labels is None else 8 * count
    cdef char* free
    memory = new_memory(total * sizeof(Node) + count * (index.shapes.stride + 4) + label_bytes, &free)
    index.tree.levels[0] = <Node*>carve(&free, total * sizeof(Node))
    index.shapes.data = carve(&free, count * index.shapes.stride)
    index.rows = <int32_t*>carve(&free, 4 * count)
    index.labels = NULL
    if labels is not None:
        index.labels = <int64_t*>carve(&free, label_bytes)
        job.given_labels = <int64_t*>cnp.PyArray_DATA(labels)
    for level in range(1, height):
        index.tree.levels[level] = index.tree.levels[level - 1] + widths[level - 1]

    run(order_task, &job, 1, 1, 0)
    run(leaf_task, &job, (count + LEAF_TASK - 1) // LEAF_TASK, threads, 0)
    for level in range(2, height):
        enclose(index.tree.levels[level - 1], index.tree.levels[level], 0, widths[level - 1])
    return memory


cdef Range same_label(const Index* index, const Index* queries, Py_ssize_t query, Range last) noexcept nogil:
    """The positions with a query's label. Queries come in order, so that is usually the last answer."""
    cdef const int64_t* labels = index.labels
    cdef Range found = Range(0, index.shapes.count)
    if not labels:
        return found
    cdef int64_t label = queries.labels[query]
    if last.start < last.stop and labels[last.start] == label:
        return last
    found.start = lower_bound(labels, labels + found.stop, label) - labels
    found.stop = upper_bound(labels + found.start, labels + found.stop, label) - labels
    return found
