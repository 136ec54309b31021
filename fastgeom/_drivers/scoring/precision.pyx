"""The average precision and the recall of each class, at each threshold."""

cimport numpy as cnp
from libc.math cimport NAN
from libc.stdint cimport int8_t, int32_t, int64_t

from fastgeom._drivers.common.buffers cimport Buffer
from fastgeom._drivers.common.team cimport FINISHED, OUT_OF_MEMORY, Outcome, Team, Worker, run
from fastgeom._kernels.enums cimport Verdict

import numpy as np

cnp.import_array()

cdef struct Job:
    const int8_t* verdicts  # by class and falling score, and then by threshold
    const int64_t* starts  # of each class's detections
    const int64_t* label_counts
    const double* recall_levels  # rising; with none, the result is the area under the envelope
    Py_ssize_t threshold_count, level_count
    double* ap
    double* recall


cdef inline Py_ssize_t fewest_for(const Job* job, Py_ssize_t level, double labels) noexcept nogil:
    """The fewest right detections, and at least 1, whose recall reaches a level. Below the first level it is 0."""
    if level < 0:
        return 0
    cdef Py_ssize_t right = max(<Py_ssize_t>(job.recall_levels[level] * labels) - 1, 1)
    while job.recall_levels[level] > right / labels:
        right += 1
    return right


cdef double envelope_mean(const Job* job, const int32_t* counted, Py_ssize_t right, double labels) noexcept nogil:
    """Walk from the worst right detection to the best. `counted` has each one's rank among those that count.

    `envelope` is the best precision at the current recall or above.
    """
    cdef Py_ssize_t level = job.level_count - 1
    cdef double envelope = 0, total = 0
    while level >= 0 and job.recall_levels[level] > right / labels:
        level -= 1
    cdef Py_ssize_t fewest = fewest_for(job, level, labels)
    for right in range(right, 0, -1):
        envelope = max(envelope, <double>right / counted[right - 1])
        if job.level_count == 0:
            total += envelope
        while right <= fewest:
            total += envelope
            level -= 1
            fewest = fewest_for(job, level, labels)
    return total / (job.level_count or labels)


cdef Outcome curve_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef const Job* job = <Job*>context
    cdef Py_ssize_t number = task // job.threshold_count, step = job.threshold_count, right = 0, counted = 0, i
    cdef Py_ssize_t count = job.starts[number + 1] - job.starts[number]
    cdef const int8_t* verdicts = job.verdicts + job.starts[number] * job.threshold_count + task % job.threshold_count
    cdef double labels = job.label_counts[number]
    cdef Buffer[int32_t] ranks
    if not ranks.resize(min(count, job.label_counts[number]) + 1):
        return OUT_OF_MEMORY
    for i in range(count):
        counted += verdicts[i * step] != Verdict.UNCOUNTED
        ranks.data[right] = <int32_t>counted
        right += verdicts[i * step] == Verdict.RIGHT
    job.recall[task] = right / labels if labels else NAN
    job.ap[task] = envelope_mean(job, ranks.data, right, labels) if labels else NAN
    return FINISHED


def average_precision(
    cnp.ndarray verdicts, cnp.ndarray starts, cnp.ndarray label_counts, cnp.ndarray recall_levels, Team team
):
    """Return the AP and the recall. The arguments are Job's, as contiguous arrays."""
    ap, recall = np.empty((2, len(label_counts), verdicts.shape[1]))
    cdef Job job = Job(
        <int8_t*>cnp.PyArray_DATA(verdicts), <int64_t*>cnp.PyArray_DATA(starts),
        <int64_t*>cnp.PyArray_DATA(label_counts), <double*>cnp.PyArray_DATA(recall_levels), verdicts.shape[1],
        len(recall_levels), <double*>cnp.PyArray_DATA(ap), <double*>cnp.PyArray_DATA(recall),
    )
    run(curve_task, &job, ap.size, team, 0)
    return ap, recall
