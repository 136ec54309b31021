"""NMS of a few boxes, by the plain greedy loop over all their pairs. An index would cost more than it saves."""

cimport numpy as cnp
from libc.stdint cimport int64_t

from fastgeom._drivers.common.arguments cimport first_frame
from fastgeom._drivers.common.dispatch cimport kernels
from fastgeom._drivers.common.sorting cimport Keyed, sort_by_key
from fastgeom._drivers.common.team cimport FINISHED, Outcome, Worker, alone, run
from fastgeom._drivers.overlap.scores cimport Scores, Thresholds, falling_key, scores_of, threshold_at, thresholds_of
from fastgeom._kernels.enums cimport Layout, Measure
from fastgeom._kernels.overlap.table cimport FAN_OUT, Node, doubles_at
from fastgeom._kernels.shapes.table cimport Shapes

cnp.import_array()

cdef enum:
    LEAVES = 4
    MOST = LEAVES * FAN_OUT  # boxes; with more, the index is faster where they overlap much
    MOST_PAIRS = MOST * (MOST - 1) >> 1

MAX_BOXES = MOST

cdef struct Job:
    Shapes shapes
    Scores scores
    const int64_t* labels  # NULL if there are none
    Measure measure
    Thresholds thresholds
    Py_ssize_t max_keep, kept_count
    int64_t kept[MOST]
    int64_t owners[MOST]


cdef inline bint may_overlap(const Job* job, const Node* leaves, size_t a, size_t b) noexcept nogil:
    cdef const Node* first = &leaves[a // FAN_OUT]
    cdef const Node* second = &leaves[b // FAN_OUT]
    cdef size_t i = a % FAN_OUT, j = b % FAN_OUT
    return (
        (first.left[i] <= second.right[j]) & (second.left[j] <= first.right[i])
        & (first.bottom[i] <= second.top[j]) & (second.bottom[j] <= first.top[i])
        & (not job.labels or job.labels[a] == job.labels[b])
    )


cdef Outcome greedy_task(void* context, Py_ssize_t _, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t count = job.shapes.count, pairs = 0, pair = 0, i, j, box
    cdef double threshold
    cdef Keyed order[2 * MOST]
    cdef Node leaves[LEAVES]
    cdef int64_t better[MOST_PAIRS]
    cdef int64_t worse[MOST_PAIRS]
    cdef double overlaps[MOST_PAIRS]
    for box in range(count):
        order[box], job.owners[box] = Keyed(falling_key(job.scores, box), box), -1
    sort_by_key(order, &order[count], count, worker)

    kernels().overlap.fill_leaves(job.shapes, leaves, NULL)
    for i in range(count):
        for j in range(i + 1, count):
            better[pairs], worse[pairs] = order[i].payload, order[j].payload
            pairs += may_overlap(job, leaves, better[pairs], worse[pairs])
    kernels().overlap.pairs(job.shapes, better, job.shapes, worse, pairs, job.measure, doubles_at(overlaps))

    for i in range(count):
        box = order[i].payload
        threshold = threshold_at(job.thresholds, box)
        if job.owners[box] < 0 and job.kept_count < job.max_keep:
            job.kept[job.kept_count] = job.owners[box] = box
            job.kept_count += 1
        while pair < pairs and better[pair] == box:
            if job.owners[box] == box and job.owners[worse[pair]] < 0 and overlaps[pair] > threshold:
                job.owners[worse[pair]] = box
            pair += 1
    return FINISHED


def suppress_few(
    cnp.ndarray boxes, cnp.ndarray scores, cnp.ndarray labels, Layout layout, Measure measure, threshold,
    Py_ssize_t max_keep, cnp.ndarray owner_rows,
):
    """Do as `nms.suppress` does, for up to MAX_BOXES boxes."""
    cdef Job job
    cdef Py_ssize_t i
    job.shapes, job.scores = first_frame(boxes, layout), scores_of(scores)
    job.labels = NULL
    if labels is not None:
        job.labels = <int64_t*>cnp.PyArray_DATA(labels)
    job.measure, job.thresholds, job.max_keep, job.kept_count = measure, thresholds_of(threshold), max_keep, 0
    if job.shapes.count > MOST:
        raise ValueError(f"suppress_few takes at most {MAX_BOXES} boxes, got {job.shapes.count}")
    if job.shapes.count:
        run(greedy_task, &job, 1, alone(), 0)

    cdef cnp.npy_intp length = job.kept_count
    cdef cnp.ndarray kept = cnp.PyArray_EMPTY(1, &length, cnp.NPY_INT64, 0)
    for i in range(length):
        (<int64_t*>cnp.PyArray_DATA(kept))[i] = job.kept[i]
    for i in range(0 if owner_rows is None else job.shapes.count):
        (<int64_t*>cnp.PyArray_DATA(owner_rows))[i] = job.owners[i]
    return kept
