"""Greedy non-maximum suppression, without going through the boxes in order of score.

A box is kept exactly when every better box that overlaps it is suppressed. So it can be decided from its neighbours
alone, and each thread takes a region of the index that fits in its cache. If a better neighbour is still undecided,
the thread decides that one first, even outside its region. Each box has only one right outcome, so two threads that
reach the same box agree.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint64_t
from libcpp.atomic cimport atomic, memory_order_release
from libcpp.vector cimport vector

from fastgeom._drivers.common.arena cimport allocate, reserve
from fastgeom._drivers.common.boxes cimport Boxes, team_to_measure
from fastgeom._drivers.common.buffers cimport Buffer
from fastgeom._drivers.common.scores cimport Scores, falling_key, scores_of
from fastgeom._drivers.common.sorting cimport Keyed, sort_by_key, sort_roughly
from fastgeom._drivers.common.team cimport (
    FINISHED, OUT_OF_MEMORY, PAUSED, Outcome, Team, Worker, alone, is_interrupted, run, should_pause,
)
from fastgeom._drivers.overlap.index cimport (
    CANDIDATES, Index, build_index, find_near, overlaps_of, same_label, sort_space,
)
from fastgeom._drivers.overlap.thresholds cimport Thresholds, threshold_at, thresholds_of
from fastgeom._kernels.compiler cimport ceil_div, prefetch, static_assert
from fastgeom._kernels.enums cimport Measure
from fastgeom._kernels.ranges cimport Range

cnp.import_array()

cdef enum:
    REGION = 1024  # positions, whose shapes and leaves fit in the second-level cache
    ROUGH_PART = 32  # boxes that may be visited out of order
    UNDECIDED = -1
    STACK_SPACING = 4  # keeps the threads' stacks off each other's cache lines

# An entry on a thread's stack: a box that it has started to decide.
cdef struct PendingBox:
    int32_t box
    bint is_kept  # then all that is left is to suppress its neighbours
    Range label_range  # the positions with its label
    Range unsearched  # those of them that the search has not reached

cdef struct Scratch:
    Keyed region[REGION]
    Keyed spare[REGION]
    Range label_range
    int64_t near[CANDIDATES]
    int64_t candidates[CANDIDATES]
    double values[CANDIDATES]

cdef cppclass Job:
    Index index
    Measure measure
    Thresholds thresholds
    bint wants_owners
    const int64_t* known_owners  # by row, if the kept boxes are known already and only their neighbours are wanted
    Scores scores
    uint64_t* keys  # each position's score, as `falling_key` gives it
    Py_ssize_t kept_count
    atomic[int32_t]* owners  # a position's best kept suppressor so far, itself if it is kept, or UNDECIDED
    vector[Buffer[PendingBox]] stacks  # a thread's is at its slot times STACK_SPACING


cdef inline bint precedes(uint64_t key, int32_t row, uint64_t other_key, int32_t other_row) noexcept nogil:
    """With no branch: every box meets itself among its neighbours, so one on equal keys would be mispredicted."""
    return (key < other_key) | ((key == other_key) & (row < other_row))


cdef inline bint is_better(const Job* job, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return precedes(job.keys[a], job.index.rows[a], job.keys[b], job.index.rows[b])


cdef inline Range region_of(const Job* job, Py_ssize_t task) noexcept nogil:
    return Range(task * REGION, min((task + 1) * REGION, job.index.shapes.count))


cdef Outcome start_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Range region = region_of(job, task)
    cdef Py_ssize_t box
    cdef Scores scores = job.scores
    cdef const int32_t* rows = job.index.rows
    cdef int32_t* owners = <int32_t*>job.owners
    cdef uint64_t* keys = job.keys
    for box in range(region.start, region.stop):
        prefetch(scores.data + rows[min(box + 32, region.stop - 1)] * scores.item_size)
        keys[box], owners[box] = falling_key(scores, rows[box]), UNDECIDED
    if job.known_owners or job.thresholds.common >= 1:  # no overlap exceeds 1, so then every box is kept unsearched
        for box in range(region.start, region.stop):
            if not job.known_owners or job.known_owners[rows[box]] == rows[box]:
                owners[box] = <int32_t>box
    return FINISHED


cdef inline void suppress_by(Job* job, Py_ssize_t box, int32_t kept) noexcept nogil:
    """Make `kept` the owner of `box`, unless that has a better owner already."""
    if not job.wants_owners:  # then any suppressor will do, and a plain store is much cheaper than an exchange
        job.owners[box].store(kept, memory_order_release)
        return
    cdef int32_t owner = job.owners[box].load()
    while owner == UNDECIDED or is_better(job, kept, owner):
        if job.owners[box].compare_exchange_weak(owner, kept):
            return


cdef int32_t best_suppressor(Job* job, int32_t box, Scratch* scratch, Py_ssize_t near_count) noexcept nogil:
    """Give the best neighbour that may suppress the box, or the box itself if there is none.

    Such a neighbour is better than the box, overlaps it by more than the threshold, and is kept or undecided.
    """
    cdef Py_ssize_t i, count = 0
    cdef int32_t other, owner, best = box
    cdef double threshold = threshold_at(job.thresholds, job.index.rows[box])
    cdef atomic[int32_t]* owners = job.owners
    cdef const uint64_t* keys = job.keys
    cdef const int32_t* rows = job.index.rows
    cdef uint64_t key = keys[box]
    cdef int32_t row = rows[box]
    for i in range(near_count):
        other = <int32_t>scratch.near[i]
        owner = owners[other].load()
        scratch.candidates[count] = other
        count += precedes(keys[other], rows[other], key, row) & ((owner == UNDECIDED) | (owner == other))
    if count:
        overlaps_of(&job.index, box, scratch.candidates, count, False, job.measure, scratch.values)
    for i in range(count):
        if scratch.values[i] > threshold and is_better(job, scratch.candidates[i], best):
            best = <int32_t>scratch.candidates[i]
    return best


cdef void suppress_neighbours(Job* job, int32_t kept, Scratch* scratch, Py_ssize_t near_count) noexcept nogil:
    cdef Py_ssize_t i, count = 0
    cdef int32_t other, owner
    cdef bint may_own, wants_owners = job.wants_owners
    cdef atomic[int32_t]* owners = job.owners
    cdef const uint64_t* keys = job.keys
    cdef const int32_t* rows = job.index.rows
    cdef uint64_t key = keys[kept]
    cdef int32_t row = rows[kept]
    cdef double threshold = threshold_at(job.thresholds, job.index.rows[kept])
    for i in range(near_count):
        other = <int32_t>scratch.near[i]
        owner = owners[other].load()
        may_own = owner == UNDECIDED
        if wants_owners and not may_own:
            may_own = owner != other and is_better(job, kept, owner)
        scratch.candidates[count] = other
        count += may_own & precedes(key, row, keys[other], rows[other])
    if count:
        overlaps_of(&job.index, kept, scratch.candidates, count, True, job.measure, scratch.values)
    for i in range(count):
        if scratch.values[i] > threshold:
            suppress_by(job, scratch.candidates[i], kept)


cdef bint push(Buffer[PendingBox]* stack, int32_t box, bint is_kept, Range label_range) noexcept nogil:
    if not stack.resize(stack.size + 1):
        return False
    cdef PendingBox* pending = &stack.data[stack.size - 1]
    pending.box, pending.is_kept = box, is_kept
    pending.label_range = pending.unsearched = label_range
    return True


cdef Py_ssize_t take_step(Job* job, Buffer[PendingBox]* stack, Scratch* scratch) noexcept nogil:
    """Process one list of neighbours of the box on top of the stack. Give their number, or -1 if memory ran out."""
    cdef PendingBox* pending = &stack.data[stack.size - 1]
    cdef int32_t box = pending.box, suppressor, expected = UNDECIDED
    cdef Range before = pending.unsearched
    if not pending.is_kept and job.owners[box].load() != UNDECIDED:
        stack.size -= 1
        return 0
    cdef Py_ssize_t near_count = find_near(&job.index, &job.index, box, &pending.unsearched, scratch.near, CANDIDATES)
    if not pending.is_kept:
        suppressor = best_suppressor(job, box, scratch, near_count)
        if suppressor != box:
            pending.unsearched = before  # if the suppressor is itself suppressed, this list is needed again
            if job.owners[suppressor].load() == suppressor:
                suppress_by(job, box, suppressor)
            elif not push(stack, suppressor, False, pending.label_range):
                return -1
            return near_count
        if pending.unsearched.start < pending.unsearched.stop:
            return near_count
        # If several threads get here, the one that wins this exchange suppresses the neighbours.
        pending.is_kept = job.owners[box].compare_exchange_strong(expected, box)
        if not pending.is_kept:
            return near_count
        # The last list is still in `scratch`, so only the positions before it must be searched again.
        pending.unsearched = Range(pending.label_range.start, before.start)
    suppress_neighbours(job, box, scratch, near_count)
    stack.size -= pending.unsearched.start == pending.unsearched.stop
    return near_count


cdef Outcome decide_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Scratch* scratch = <Scratch*>worker.scratch
    cdef Buffer[PendingBox]* stack = &job.stacks[worker.slot * STACK_SPACING]
    cdef Range region = region_of(job, task)
    cdef Py_ssize_t count = region.stop - region.start, near_count, i
    cdef int32_t box
    if worker.cursor == 0:
        # Visit by falling score, so that few boxes wait for a better one. Any order is correct, so a rough one will do.
        for i in range(count):
            scratch.spare[i] = Keyed(job.keys[region.start + i], region.start + i)
        if sort_roughly(scratch.spare, scratch.region, count) > ROUGH_PART:
            sort_by_key(scratch.region, scratch.spare, count, worker)
        scratch.label_range = Range(0, 0)
    while stack.size or worker.cursor < count:
        if not stack.size:
            box = <int32_t>scratch.region[worker.cursor].payload
            worker.cursor += 1
            if job.owners[box].load() != (box if job.known_owners else UNDECIDED):
                continue
            scratch.label_range = same_label(&job.index, &job.index, box, scratch.label_range)
            if not push(stack, box, job.known_owners != NULL, scratch.label_range):
                return OUT_OF_MEMORY
        near_count = take_step(job, stack, scratch)
        if near_count < 0:
            return OUT_OF_MEMORY
        if should_pause(worker, 4 * near_count + 64):
            return PAUSED
    return FINISHED


cdef Outcome list_task(void* context, Py_ssize_t _, Worker* worker) noexcept nogil:
    """List the kept positions in the index's sort space, by falling score and rising row."""
    cdef Job* job = <Job*>context
    cdef const int32_t* owners = <int32_t*>job.owners
    cdef Keyed* kept = sort_space(&job.index)
    cdef Py_ssize_t box, count = 0
    for box in range(job.index.shapes.count):
        kept[count] = Keyed(job.index.rows[box], box)
        count += owners[box] == box
    sort_by_key(kept, kept + count, count, worker)
    for box in range(count):
        if is_interrupted(worker, 1):
            return FINISHED
        kept[box].key = job.keys[kept[box].payload]
    sort_by_key(kept, kept + count, count, worker)
    job.kept_count = count
    return FINISHED


def suppress(
    Boxes boxes, cnp.ndarray scores, cnp.ndarray labels, Measure measure, threshold,
    Py_ssize_t max_keep, cnp.ndarray owner_rows, Team team, bint kept_are_known=False,
):
    """Give the kept rows of one or more boxes, and fill `owner_rows` if it is given.

    With `kept_are_known`, the kept rows are those that `owner_rows` has as their own owners already. A box that none
    of them suppresses gets the owner -1.
    """
    cdef Job job
    cdef Py_ssize_t count = len(boxes), regions = ceil_div(count, REGION), i
    cdef Py_ssize_t size = 0
    cdef Py_ssize_t keys_at = reserve(&size, count * sizeof(uint64_t))
    cdef Py_ssize_t owners_at = reserve(&size, count * sizeof(int32_t))
    cdef char* base
    cdef bint is_cut
    memory = build_index(&job.index, boxes, labels, team), allocate(size, &base)
    static_assert(sizeof(job.owners[0]) == sizeof(int32_t))  # outside `decide_task` they are used as plain integers
    job.keys, job.owners = <uint64_t*>(base + keys_at), <atomic[int32_t]*>(base + owners_at)
    job.measure, job.thresholds, job.wants_owners = measure, thresholds_of(threshold), owner_rows is not None
    job.scores = scores_of(scores)
    job.known_owners = NULL
    if kept_are_known:
        job.known_owners = <int64_t*>cnp.PyArray_DATA(owner_rows)
    job.stacks.resize(team.size * STACK_SPACING)
    run(start_task, &job, regions, team, 0)
    run(decide_task, &job, regions, team_to_measure(boxes, team), sizeof(Scratch))
    run(list_task, &job, 1, alone(), 0)

    cdef Keyed* kept = sort_space(&job.index)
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
                owners[kept[i].payload] = UNDECIDED  # kept, but past max_keep
            for i in range(count):
                is_cut = owners[i] == UNDECIDED or owners[owners[i]] == UNDECIDED
                rows[job.index.rows[i]] = -1 if is_cut else job.index.rows[owners[i]]
    del memory
    return kept_rows
