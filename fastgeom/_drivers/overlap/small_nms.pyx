"""NMS of a few boxes, by the plain greedy loop. An index would cost more than it saves."""

cimport numpy as cnp
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from fastgeom._drivers.common.boxes cimport Boxes, clean_boxes, shapes_of
from fastgeom._drivers.common.dispatch cimport kernels
from fastgeom._drivers.common.scores cimport Scores, falling_key, scores_of
from fastgeom._drivers.common.sorting cimport Keyed, sort_by_key
from fastgeom._drivers.common.team cimport FINISHED, Outcome, Worker, alone, run, run_brief
from fastgeom._drivers.common.validation cimport first_nan, is_plain_floats
from fastgeom._drivers.overlap.thresholds cimport Thresholds, thresholds_of
from fastgeom._kernels.enums cimport Measure
from fastgeom._kernels.overlap.table cimport MAX_RANKED, Ranking

cnp.import_array()

cdef enum:
    ALWAYS_FEW = 32  # boxes
    FEW = 128  # over a pair's cost; with more, the index is faster

cdef struct Job:
    Ranking ranking
    Scores scores


cdef Outcome greedy_task(void* context, Py_ssize_t _, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t count = job.ranking.shapes.count, i
    cdef Keyed order[2 * MAX_RANKED]
    cdef int64_t rows[MAX_RANKED]
    for i in range(count):
        order[i] = Keyed(falling_key(job.scores, i), i)
    sort_by_key(order, &order[count], count, worker)
    for i in range(count):
        rows[i] = order[i].payload
    job.ranking.rows, job.ranking.scratch = rows, worker.scratch
    kernels().overlap.suppress_ranked(&job.ranking)
    return FINISHED


cpdef bint are_few(Py_ssize_t count, double pair_cost) noexcept:
    return count <= ALWAYS_FEW or count <= MAX_RANKED and count * pair_cost <= FEW


def suppress_if_few(value, spec, scores, threshold, double padding):
    """Run a tiny call with no step in Python. Return None unless the boxes are few and nothing needs converting."""
    cdef Boxes boxes = clean_detections(value, spec, scores, threshold)
    if boxes is None:
        return None
    cdef Py_ssize_t count = boxes.rows.shape[0]
    if count > ALWAYS_FEW and not are_few(count, spec[0].pair_cost):
        return None
    return suppress_few(boxes, <cnp.ndarray>scores, None, Measure.IOU, <double>threshold * padding, count, None)


cpdef clean_detections(value, spec, scores, threshold):
    """Return the boxes, if they are one small set and they, their scores and the threshold all need no conversion."""
    if not (type(threshold) is float and 0 <= <double>threshold <= 1 and is_plain_floats(scores)):
        return None
    cdef Boxes boxes = clean_boxes(value, spec, MAX_RANKED)
    cdef cnp.ndarray given = <cnp.ndarray>scores
    if boxes is None or boxes.rows.ndim != 2 or given.ndim != 1 or given.shape[0] != boxes.rows.shape[0]:
        return None
    return boxes if first_nan(given) < 0 else None


cpdef suppress_few(
    Boxes boxes, cnp.ndarray scores, cnp.ndarray labels, Measure measure, threshold, Py_ssize_t max_keep,
    cnp.ndarray owner_rows,
):
    """Take and give what `nms.suppress` does."""
    cdef Job job
    cdef Ranking* ranking = &job.ranking
    cdef Thresholds thresholds = thresholds_of(threshold)
    cdef int64_t kept_rows[MAX_RANKED]
    ranking.shapes, job.scores = shapes_of(boxes), scores_of(scores)
    if ranking.shapes.count > MAX_RANKED:
        raise ValueError(f"suppress_few takes at most {MAX_RANKED} boxes, got {ranking.shapes.count}")
    ranking.thresholds, ranking.threshold_step = thresholds.by_row, 1
    if not thresholds.by_row:
        ranking.thresholds, ranking.threshold_step = &thresholds.common, 0
    ranking.measure, ranking.max_keep, ranking.kept, ranking.kept_count = measure, max_keep, kept_rows, 0
    ranking.labels = ranking.owners = NULL
    if labels is not None:
        ranking.labels = <int64_t*>cnp.PyArray_DATA(labels)
    if owner_rows is not None:
        ranking.owners = <int64_t*>cnp.PyArray_DATA(owner_rows)
        memset(ranking.owners, -1, ranking.shapes.count * sizeof(int64_t))
    cdef size_t scratch_bytes = kernels().overlap.matrix_scratch_bytes(ranking.shapes, ranking.shapes)
    if ranking.shapes.count > ALWAYS_FEW:
        run(greedy_task, &job, 1, alone(), scratch_bytes)
    elif ranking.shapes.count:
        run_brief(greedy_task, &job, scratch_bytes)

    cdef cnp.npy_intp length = ranking.kept_count
    cdef cnp.ndarray kept = cnp.PyArray_EMPTY(1, &length, cnp.NPY_INT64, 0)
    memcpy(cnp.PyArray_DATA(kept), kept_rows, length * sizeof(int64_t))
    return kept
