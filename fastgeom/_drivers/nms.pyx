"""Greedy non-maximum suppression.

Boxes are decided one by one in the order of their scores, which is serial. So the threads look ahead: for a batch of
the next undecided boxes they list whom each would suppress, if it is kept. A box in a pile is not worth that gamble, and
is searched only once it has been kept.
"""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from fastgeom._drivers.arrays cimport carve, holds_float32, new_memory
from fastgeom._drivers.index cimport CANDIDATES, Candidates, Index, build_index, evaluate, find_near, same_label
from fastgeom._drivers.sorting cimport Keyed, sort_by_key
from fastgeom._drivers.team cimport FINISHED, PAUSED, Outcome, Worker, out_of_time, run
from fastgeom._kernels.table cimport FAN_OUT, Layout, Mode, Node, Range

cnp.import_array()

cdef enum:
    # Set on the detections benchmarks.
    BATCHES = 48  # a batch is the boxes over this
    SMALLEST_BATCH = 16
    PILE = 96  # neighbours
    LOOKS_PER_TASK = 64
    UNKNOWN = -1

cdef struct Job:
    Index index
    Mode mode
    double threshold
    const char* scores
    bint is_float32
    Keyed* ranking  # positions by falling score
    Keyed* spare
    int32_t* state  # of each position: its rank while undecided, and then ~owner, where the owner is a position
    int64_t* kept  # rows
    Py_ssize_t kept_count, max_keep, next_rank
    # The batch: positions by rank, the same sorted by position, and whom each would suppress.
    Py_ssize_t batch_size, batch_room
    int32_t* batch
    Keyed* by_position
    int32_t* victim_counts
    int32_t* victims
    Range label, unsearched  # of the pile that is being cleared
    bint is_clearing


cdef inline uint64_t falling_key(double score) noexcept nogil:
    """Smaller for a higher score, and the same for both zeros. A float32's low bits stay zero, and are not sorted."""
    cdef uint64_t bits, sign = <uint64_t>1 << 63
    memcpy(&bits, &score, 8)
    return bits if bits & sign else sign - bits


cdef Outcome rank_task(void* context, Py_ssize_t _, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t i, count = job.index.shapes.count
    for i in range(count):
        job.state[job.index.rows[i]] = <int32_t>i
    for i in range(count):
        job.ranking[i].key = falling_key((<float*>job.scores)[i] if job.is_float32 else (<double*>job.scores)[i])
        job.ranking[i].payload = job.state[i]
    sort_by_key(job.ranking, job.spare, count)
    for i in range(count):
        job.state[job.ranking[i].payload] = <int32_t>i
    next_batch(job)
    return FINISHED


cdef void next_batch(Job* job) noexcept nogil:
    cdef int32_t position
    job.batch_size = 0
    while job.next_rank < job.index.shapes.count and job.batch_size < job.batch_room:
        position = <int32_t>job.ranking[job.next_rank].payload
        job.next_rank += 1
        job.batch[job.batch_size] = position
        job.victim_counts[job.batch_size] = UNKNOWN if job.threshold < 1 else 0  # nothing passes 1, even in a pile
        job.by_position[job.batch_size].key, job.by_position[job.batch_size].payload = position, job.batch_size
        job.batch_size += job.state[position] >= 0
    sort_by_key(job.by_position, job.spare, job.batch_size)  # neighbouring searches share the cache


cdef inline void add_lower(Job* job, Candidates* pairs, Py_ssize_t position, int32_t rank, Py_ssize_t found) noexcept nogil:
    """Take up those just found that are undecided and rank lower."""
    cdef Py_ssize_t i, other, count = pairs.count
    for i in range(count, count + found):
        other = pairs.second[i]
        pairs.first[count], pairs.second[count] = position, other
        count += job.state[other] > rank
    pairs.count = count


cdef Outcome look_ahead_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Candidates* pairs = <Candidates*>worker.scratch
    cdef int32_t slots[CANDIDATES]  # in the batch, of each pair's first box
    cdef Py_ssize_t stop = min((task + 1) * LOOKS_PER_TASK, job.batch_size), look, i, position, slot, found, start
    cdef Range label = Range(0, 0), unsearched
    pairs.count = 0
    for look in range(task * LOOKS_PER_TASK, stop):
        position, slot, start = job.by_position[look].key, job.by_position[look].payload, pairs.count
        label = unsearched = same_label(&job.index, &job.index, position, label)
        found = find_near(&job.index, &job.index, position, &unsearched, pairs.second + start, PILE)
        if unsearched.start == unsearched.stop:
            job.victim_counts[slot] = 0
            add_lower(job, pairs, position, job.state[position], found)
            for i in range(start, pairs.count):
                slots[i] = <int32_t>slot
        if pairs.count + PILE > CANDIDATES or look == stop - 1:
            evaluate(pairs, &job.index, &job.index, job.mode)
            for i in range(pairs.count):
                slot = slots[i]
                job.victims[slot * PILE + job.victim_counts[slot]] = <int32_t>pairs.second[i]
                job.victim_counts[slot] += pairs.value[i] > job.threshold
            pairs.count = 0
    return FINISHED


cdef void forget(Job* job, Py_ssize_t position) noexcept nogil:
    """Hide a decided box from later searches, and with it any node that it leaves empty."""
    cdef int level = 0, slot
    cdef Node* node
    while True:
        node = &job.index.tree.levels[level][position // FAN_OUT]
        node.left[position % FAN_OUT] = INFINITY
        position //= FAN_OUT
        level += 1
        for slot in range(FAN_OUT):
            if node.left[slot] < INFINITY:
                return
        if (job.index.shapes.count - 1) >> 3 * level == 0:
            return


cdef bint clear_pile(Job* job, Py_ssize_t position, Worker* worker) noexcept nogil:
    """Suppress what a kept box overlaps. False means that time ran out first."""
    cdef Candidates* pairs = <Candidates*>worker.scratch
    cdef Py_ssize_t found, i
    while job.unsearched.start < job.unsearched.stop:
        found = find_near(&job.index, &job.index, position, &job.unsearched, pairs.second, CANDIDATES)
        for i in range(found):
            if job.state[pairs.second[i]] < 0 and pairs.second[i] != position:
                forget(job, pairs.second[i])
        pairs.count = 0
        add_lower(job, pairs, position, -1, found)
        evaluate(pairs, &job.index, &job.index, job.mode)
        for i in range(pairs.count):
            if pairs.value[i] > job.threshold:
                job.state[pairs.second[i]] = ~position
        if found >= PILE - FAN_OUT and out_of_time(worker):
            return False
    return True


cdef Outcome decide_task(void* context, Py_ssize_t _, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t slot, i
    cdef int32_t position, victim
    for slot in range(worker.cursor, job.batch_size):
        position = job.batch[slot]
        if not job.is_clearing:
            if job.kept_count == job.max_keep:
                break
            if job.state[position] < 0:
                continue
            job.state[position] = ~position
            job.kept[job.kept_count] = job.index.rows[position]
            job.kept_count += 1
            if job.victim_counts[slot] != UNKNOWN:
                for i in range(job.victim_counts[slot]):
                    victim = job.victims[slot * PILE + i]
                    job.state[victim] = ~position if job.state[victim] >= 0 else job.state[victim]
                continue
            job.label = job.unsearched = same_label(&job.index, &job.index, position, job.label)
        job.is_clearing = not clear_pile(job, position, worker)
        if job.is_clearing:
            worker.cursor = slot
            return PAUSED
    next_batch(job)
    return FINISHED


def suppress(
    cnp.ndarray boxes, cnp.ndarray scores, cnp.ndarray labels, Layout layout, Mode mode, double threshold,
    Py_ssize_t max_keep, cnp.ndarray owners, int threads,
):
    """Give the kept rows of one or more boxes, and fill `owners` if it is given."""
    cdef Job job
    cdef cnp.npy_intp count = boxes.shape[0], i
    cdef char* free
    memory = [build_index(&job.index, boxes, layout, labels, threads)]
    job.mode, job.threshold, job.max_keep = mode, threshold, max_keep
    job.scores, job.is_float32 = cnp.PyArray_BYTES(scores), holds_float32(scores)
    job.kept_count = job.next_rank = job.is_clearing = 0
    job.label = Range(0, 0)
    job.batch_room = max(min(count // BATCHES, 4 * max_keep), <Py_ssize_t>SMALLEST_BATCH)
    memory.append(new_memory(count * (2 * sizeof(Keyed) + 12) + job.batch_room * (sizeof(Keyed) + 8 + 4 * PILE), &free))
    job.ranking = <Keyed*>carve(&free, count * sizeof(Keyed))
    job.spare = <Keyed*>carve(&free, count * sizeof(Keyed))
    job.state = <int32_t*>carve(&free, 4 * count)
    job.kept = <int64_t*>carve(&free, 8 * count)
    job.by_position = <Keyed*>carve(&free, job.batch_room * sizeof(Keyed))
    job.batch = <int32_t*>carve(&free, 4 * job.batch_room)
    job.victim_counts = <int32_t*>carve(&free, 4 * job.batch_room)
    job.victims = <int32_t*>carve(&free, 4 * PILE * job.batch_room)

    run(rank_task, &job, 1, 1, 0)
    while job.batch_size and job.kept_count < max_keep:
        run(look_ahead_task, &job, (job.batch_size - 1) // LOOKS_PER_TASK + 1, threads, sizeof(Candidates))
        run(decide_task, &job, 1, 1, sizeof(Candidates))

    cdef int64_t* owner
    if owners is not None:
        owner = <int64_t*>cnp.PyArray_DATA(owners)
        with nogil:
            for i in range(count):
                owner[job.index.rows[i]] = job.index.rows[~job.state[i]] if job.state[i] < 0 else -1
    count = job.kept_count
    kept = cnp.PyArray_EMPTY(1, &count, cnp.NPY_INT64, 0)
    memcpy(cnp.PyArray_DATA(kept), job.kept, 8 * count)
    return kept
