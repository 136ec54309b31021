"""NMS of a few boxes, by the plain greedy loop over their matrix. An index would cost more than it saves."""

cimport numpy as cnp
from libc.stdint cimport int64_t

from fastgeom._drivers.common.arguments cimport first_frame
from fastgeom._drivers.common.dispatch cimport kernels
from fastgeom._drivers.common.sorting cimport Keyed, sort_by_key
from fastgeom._drivers.common.team cimport FINISHED, Outcome, Worker, alone, run
from fastgeom._drivers.overlap.scores cimport Scores, falling_key, scores_of
from fastgeom._kernels.enums cimport Layout, Measure
from fastgeom._kernels.overlap.table cimport Results
from fastgeom._kernels.shapes.table cimport Shapes

cnp.import_array()

cdef enum:
    MOST = 32  # boxes; with more, the index is faster where they overlap much

MAX_BOXES = MOST

cdef struct Job:
    Shapes shapes
    Scores scores
    const int64_t* labels  # NULL if there are none
    Measure measure
    double threshold
    Py_ssize_t max_keep, kept_count
    int64_t kept[MOST]
    int64_t owners[MOST]


cdef Outcome greedy_task(void* context, Py_ssize_t _, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t count = job.shapes.count, i, box, other
    cdef double overlaps[MOST * MOST]
    cdef Keyed order[2 * MOST]
    kernels().overlap.matrix(
        job.shapes, job.shapes, job.measure, Results(<char*>overlaps, count * sizeof(double), False, False),
        worker.scratch,
    )
    for box in range(count):
        order[box], job.owners[box] = Keyed(falling_key(job.scores, box), box), -1
    sort_by_key(order, &order[count], count, worker)
    for i in range(count):
        box = order[i].payload
        if job.owners[box] >= 0 or job.kept_count == job.max_keep:
            continue
        job.kept[job.kept_count] = job.owners[box] = box
        job.kept_count += 1
        for other in range(count):
            if overlaps[box * count + other] > job.threshold and job.owners[other] < 0:
                if not job.labels or job.labels[other] == job.labels[box]:
                    job.owners[other] = box
    return FINISHED


def suppress_few(
    cnp.ndarray boxes, cnp.ndarray scores, cnp.ndarray labels, Layout layout, Measure measure, double threshold,
    Py_ssize_t max_keep, cnp.ndarray owner_rows,
):
    """Do as `nms.suppress` does, for up to MAX_BOXES boxes."""
    cdef Job job
    cdef Py_ssize_t i
    job.shapes, job.scores = first_frame(boxes, layout), scores_of(scores)
    job.labels = NULL
    if labels is not None:
        job.labels = <int64_t*>cnp.PyArray_DATA(labels)
    job.measure, job.threshold, job.max_keep, job.kept_count = measure, threshold, max_keep, 0
    if job.shapes.count > MOST:
        raise ValueError(f"suppress_few takes at most {MAX_BOXES} boxes, got {job.shapes.count}")
    if job.shapes.count:
        run(greedy_task, &job, 1, alone(), kernels().overlap.matrix_scratch_bytes(job.shapes, job.shapes))

    cdef cnp.npy_intp length = job.kept_count
    cdef cnp.ndarray kept = cnp.PyArray_EMPTY(1, &length, cnp.NPY_INT64, 0)
    for i in range(length):
        (<int64_t*>cnp.PyArray_DATA(kept))[i] = job.kept[i]
    for i in range(0 if owner_rows is None else job.shapes.count):
        (<int64_t*>cnp.PyArray_DATA(owner_rows))[i] = job.owners[i]
    return kept
