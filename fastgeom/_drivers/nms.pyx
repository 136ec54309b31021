"""Greedy non-maximum suppression, without going through the boxes in order.

A box is kept exactly when every better box that overlaps it is suppressed. That can be settled anywhere, from the
neighbours alone, so each thread takes a region that fits in its cache. Where a better neighbour is still open, the
thread settles that one first. A settled state is a fact of the input, so threads that meet can only agree.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy
from libcpp.atomic cimport atomic
from libcpp.vector cimport vector

from fastgeom._drivers.arrays cimport carve, holds_float32, new_memory
from fastgeom._drivers.buffers cimport Buffer
from fastgeom._drivers.index cimport CANDIDATES, Index, build_index, find_near, overlaps_of, same_label, sorting_room
from fastgeom._drivers.sorting cimport Keyed, sort_by_key
from fastgeom._drivers.team cimport FINISHED, OUT_OF_MEMORY, PAUSED, Outcome, Worker, is_interrupted, out_of_time, run
from fastgeom._kernels.shuffle cimport prefetch
from fastgeom._kernels.table cimport Layout, Mode, Range, float_size

cnp.import_array()

cdef enum:
    REGION = 1024  # positions, whose shapes and leaves fit in the second-level cache
    OPEN = -1
    STACK_SPACING = 4  # keeps the threads' stacks off each other's cache lines
    BETWEEN_LOOKS = 4096  # neighbours, between looks at the clock

# A box that a thread is settling.
cdef struct Question:
    int32_t box
    bint is_kept  # then it is suppressing its neighbours
    Range label, unsearched

cdef struct Scratch:
    Keyed region[REGION]
    Keyed spare[REGION]
    Range label
    int64_t near[CANDIDATES]
    int64_t chosen[CANDIDATES]
    double values[CANDIDATES]

cdef cppclass Job:
    Index index
    Mode mode
    double threshold
    bint wants_owners, is_float32
    const char* scores
    uint64_t* keys
    Py_ssize_t kept_count
    atomic[int32_t]* owners  # a position's best kept suppressor so far, itself if it is kept, or OPEN
    vector[Buffer[Question]] stacks  # one in STACK_SPACING is used


cdef inline uint64_t falling_key(double score) noexcept nogil:
    """Smaller for a higher score, and the same for both zeros. A float32's low bits stay zero, and are not sorted."""
    cdef uint64_t bits, sign = <uint64_t>1 << 63
    memcpy(&bits, &score, 8)
    return bits if bits & sign else sign - bits


cdef inline bint is_better(const Job* job, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    if job.keys[a] == job.keys[b]:
        return job.index.rows[a] < job.index.rows[b]
    return job.keys[a] < job.keys[b]


cdef inline Range region_of(const Job* job, Py_ssize_t task) noexcept nogil:
    return Range(task * REGION, min((task + 1) * REGION, job.index.shapes.count))


cdef Outcome open_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Range region = region_of(job, task)
    cdef Py_ssize_t box, row
    for box in range(region.start, region.stop):
        row = job.index.rows[box]
        prefetch(job.scores + job.index.rows[min(box + 32, region.stop - 1)] * float_size(job.is_float32))
        job.keys[box] = falling_key((<float*>job.scores)[row] if job.is_float32 else (<double*>job.scores)[row])
        (<int32_t*>job.owners)[box] = OPEN if job.threshold < 1 else <int32_t>box  # nothing passes 1, even in a pile
    return FINISHED


cdef inline void claim(Job* job, Py_ssize_t victim, int32_t kept) noexcept nogil:
    cdef int32_t owner = job.owners[victim].load()
    while (owner == OPEN or is_better(job, kept, owner)) and not job.owners[victim].compare_exchange_weak(owner, kept):
        pass


cdef int32_t best_threat(Job* job, int32_t box, Scratch* scratch, Py_ssize_t near) noexcept nogil:
    """The best neighbour that is better, is not known to be suppressed, and overlaps enough; or else the box itself."""
    cdef Py_ssize_t i, count = 0
    cdef int32_t other, owner, best = box
    for i in range(near):
        other = <int32_t>scratch.near[i]
        owner = job.owners[other].load()
        scratch.chosen[count] = other
        count += is_better(job, other, box) & ((owner == OPEN) | (owner == other))
    if count:
        overlaps_of(&job.index, box, scratch.chosen, count, False, job.mode, scratch.values)
    for i in range(count):
        if scratch.values[i] > job.threshold and is_better(job, scratch.chosen[i], best):
            best = <int32_t>scratch.chosen[i]
    return best


cdef void suppress_neighbours(Job* job, int32_t kept, Scratch* scratch, Py_ssize_t near) noexcept nogil:
    cdef Py_ssize_t i, count = 0
    cdef int32_t other, owner
    cdef bint is_claimable
    for i in range(near):
        other = <int32_t>scratch.near[i]
        owner = job.owners[other].load()
        is_claimable = owner == OPEN
        if job.wants_owners and not is_claimable:
            is_claimable = owner != other and is_better(job, kept, owner)
        scratch.chosen[count] = other
        count += is_claimable & is_better(job, kept, other)
    if count:
        overlaps_of(&job.index, kept, scratch.chosen, count, True, job.mode, scratch.values)
    for i in range(count):
        if scratch.values[i] > job.threshold:
            claim(job, scratch.chosen[i], kept)


cdef bint ask(Buffer[Question]* stack, int32_t box, Range label) noexcept nogil:
    if not stack.resize(stack.size + 1):
        return False
    cdef Question* question = &stack.data[stack.size - 1]
    question.box, question.is_kept = box, False
    question.label = question.unsearched = label
    return True


cdef Py_ssize_t take_step(Job* job, Buffer[Question]* stack, Scratch* scratch) noexcept nogil:
    """Work on the top question, for one list of neighbours. Give their number, or -1 if memory ran out."""
    cdef Question* question = &stack.data[stack.size - 1]
    cdef int32_t box = question.box, threat, expected = OPEN
    cdef Range before = question.unsearched
    if not question.is_kept and job.owners[box].load() != OPEN:
        stack.size -= 1
        return 0
    cdef Py_ssize_t near = find_near(&job.index, &job.index, box, &question.unsearched, scratch.near, CANDIDATES)
    if not question.is_kept:
        threat = best_threat(job, box, scratch, near)
        if threat != box:
            question.unsearched = before  # if that one turns out suppressed, these are looked at again
            if job.owners[threat].load() == threat:
                claim(job, box, threat)
            elif not ask(stack, threat, question.label):
                return -1
            return near
        if question.unsearched.start < question.unsearched.stop:
            return near
        question.is_kept = job.owners[box].compare_exchange_strong(expected, box)  # only one thread sees to it
        if not question.is_kept:
            return near
        question.unsearched = Range(question.label.start, before.start)  # the last list is still at hand
    suppress_neighbours(job, box, scratch, near)
    stack.size -= question.unsearched.start == question.unsearched.stop
    return near


cdef Outcome settle_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Scratch* scratch = <Scratch*>worker.scratch
    cdef Buffer[Question]* stack = &job.stacks[worker.slot * STACK_SPACING]
    cdef Range region = region_of(job, task)
    cdef Py_ssize_t count = region.stop - region.start, effort = 0, near, i
    cdef int32_t box
    if worker.cursor == 0:
        # With the best first, few boxes find a better one open. It is only for speed, so the top bits will do.
        for i in range(count):
            scratch.region[i] = Keyed(job.keys[region.start + i] >> 38, region.start + i)
        sort_by_key(scratch.region, scratch.spare, count, worker)
        scratch.label = Range(0, 0)
    while stack.size or worker.cursor < count:
        if not stack.size:
            box = <int32_t>scratch.region[worker.cursor].payload
            worker.cursor += 1
            if job.owners[box].load() != OPEN:
                continue
            scratch.label = same_label(&job.index, &job.index, box, scratch.label)
            if not ask(stack, box, scratch.label):
                return OUT_OF_MEMORY
        near = take_step(job, stack, scratch)
        if near < 0:
            return OUT_OF_MEMORY
        effort += near + 16
        if effort > BETWEEN_LOOKS:
            effort = 0
            if out_of_time(worker):
                return PAUSED
    return FINISHED


cdef Outcome list_task(void* context, Py_ssize_t _, Worker* worker) noexcept nogil:
    """List the kept positions in the index's sorting room, by falling score and rising row."""
    cdef Job* job = <Job*>context
    cdef const int32_t* owners = <int32_t*>job.owners
    cdef Keyed* kept = sorting_room(&job.index)
    cdef Py_ssize_t box, count = 0
    for box in range(job.index.shapes.count):
        kept[count] = Keyed(job.index.rows[box], box)
        count += owners[box] == box
    sort_by_key(kept, kept + count, count, worker)
    for box in range(count):
        if box % BETWEEN_LOOKS == 0 and is_interrupted(worker):
            return FINISHED
        kept[box].key = job.keys[kept[box].payload]
    sort_by_key(kept, kept + count, count, worker)
    job.kept_count = count
    return FINISHED


def suppress(
    cnp.ndarray boxes, cnp.ndarray scores, cnp.ndarray labels, Layout layout, Mode mode, double threshold,
    Py_ssize_t max_keep, cnp.ndarray owner_rows, int threads,
):
    """Give the kept rows of one or more boxes, and fill `owner_rows` if it is given."""
    cdef Job job
    cdef Py_ssize_t count = boxes.shape[0], regions = (count + REGION - 1) // REGION, i
    cdef char* free
    cdef bint is_cut
    memory = build_index(&job.index, boxes, layout, labels, threads), new_memory(12 * count, &free)
    job.keys = <uint64_t*>carve(&free, 8 * count)
    job.owners = <atomic[int32_t]*>carve(&free, 4 * count)
    job.mode, job.threshold, job.wants_owners = mode, threshold, owner_rows is not None
    job.scores, job.is_float32 = cnp.PyArray_BYTES(scores), holds_float32(scores)
    job.stacks.resize(threads * STACK_SPACING)
    run(open_task, &job, regions, threads, 0)
    run(settle_task, &job, regions, threads, sizeof(Scratch))
    run(list_task, &job, 1, 1, 0)

    cdef Keyed* kept = sorting_room(&job.index)
    cdef cnp.npy_intp length = min(job.kept_count, max_keep)
    cdef cnp.ndarray kept_rows = cnp.PyArray_EMPTY(1, &length, cnp.NPY_INT64, 0)
    cdef int64_t* rows = <int64_t*>cnp.PyArray_DATA(kept_rows)
    cdef int32_t* owners = <int32_t*>job.owners
    for i in range(length):
        rows[i] = job.index.rows[kept[i].payload]
    if job.wants_owners:
        rows = <int64_t*>cnp.PyArray_DATA(owner_rows)
        with nogil:
            for i in range(length, job.kept_count):
                owners[kept[i].payload] = OPEN  # cut off
            for i in range(count):
                is_cut = owners[i] == OPEN or owners[owners[i]] == OPEN
                rows[job.index.rows[i]] = -1 if is_cut else job.index.rows[owners[i]]
    del memory
    return kept_rows
