"""Greedy non-maximum suppression, without going through the boxes in order of score.

A box is kept exactly when every better box that overlaps it is suppressed. So it can be decided from its neighbours
alone, and each thread takes a region of the index that fits in its cache. If a better neighbour is still undecided,
the thread decides that one first, even outside its region. Each box has only one right outcome, so two threads that
reach the same box agree.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memset
from libcpp.atomic cimport atomic, memory_order_release
from libcpp.vector cimport vector

from fastgeom._drivers.common.arena cimport allocate, reserve
from fastgeom._drivers.common.arguments cimport data_of
from fastgeom._drivers.common.boxes cimport Boxes, team_to_measure
from fastgeom._drivers.common.buffers cimport Buffer
from fastgeom._drivers.common.ordering cimport sort_on_team
from fastgeom._drivers.common.scores cimport Scores, falling_key, scores_of
from fastgeom._drivers.common.sorting cimport Keyed, sort_by_key, sort_roughly
from fastgeom._drivers.common.team cimport (
    FINISHED, OUT_OF_MEMORY, PAUSED, Outcome, Team, Worker, alone, run, should_pause,
)
from fastgeom._drivers.overlap.index cimport (
    CANDIDATES, Index, build_index, find_near, inset_for, overlaps_of, same_label, sort_space,
)
from fastgeom._drivers.overlap.thresholds cimport Thresholds, threshold_at, thresholds_of
from fastgeom._kernels.compiler cimport ceil_div, prefetch, static_assert
from fastgeom._kernels.enums cimport Measure
from fastgeom._kernels.ranges cimport Range

cnp.import_array()

cdef enum:
    REGION = 1024  # positions, whose shapes and leaves fit in the second-level cache
    ROUGH_PART = 32  # boxes that may be visited out of order
    LIST_TASK = 1 << 16  # rows
    UNDECIDED = -1
    DONE = -2  # kept, and it has suppressed all that it overlaps, so no undecided box need be measured against it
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
    Range label_ranges[REGION]  # of each of its positions
    int64_t near[CANDIDATES]
    int64_t better[CANDIDATES]
    int64_t worse[CANDIDATES]
    Py_ssize_t better_count, worse_count
    double values[CANDIDATES]

cdef cppclass Job:
    Index index
    Measure measure
    Thresholds thresholds
    bint wants_owners
    const int64_t* known_owners  # by row, if the kept boxes are known already and only their neighbours are wanted
    Scores scores
    uint64_t* keys  # each position's score, as `falling_key` gives it
    uint8_t* is_kept  # by row
    Py_ssize_t kept_count
    int64_t* owner_rows
    atomic[int32_t]* owners  # a position's best kept suppressor so far, itself if it is kept, UNDECIDED or DONE
    vector[Buffer[PendingBox]] stacks  # a thread's is at its slot times STACK_SPACING


cdef inline bint precedes(uint64_t key, int32_t row, uint64_t other_key, int32_t other_row) noexcept nogil:
    """With no branch: every box meets itself among its neighbours, so one on equal keys would be mispredicted."""
    return (key < other_key) | ((key == other_key) & (row < other_row))


cdef inline bint is_better(const Job* job, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return precedes(job.keys[a], job.index.rows[a], job.keys[b], job.index.rows[b])


cdef inline int32_t owner_of(Job* job, Py_ssize_t box) noexcept nogil:
    cdef int32_t owner = job.owners[box].load()
    return <int32_t>box if owner == DONE else owner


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
    while owner == UNDECIDED or owner != DONE and is_better(job, kept, owner):
        if job.owners[box].compare_exchange_weak(owner, kept):
            return


cdef void split_neighbours(Job* job, int32_t box, Scratch* scratch, Py_ssize_t near_count) noexcept nogil:
    """List the better ones that may still suppress the box, and the worse ones that the box may come to own."""
    cdef Py_ssize_t i, better_count = 0, worse_count = 0
    cdef int32_t other, owner, row = job.index.rows[box]
    cdef atomic[int32_t]* owners = job.owners
    cdef const uint64_t* keys = job.keys
    cdef const int32_t* rows = job.index.rows
    cdef uint64_t key = keys[box]
    cdef bint is_ahead, wants_owners = job.wants_owners
    for i in range(near_count):
        other = <int32_t>scratch.near[i]
        owner, is_ahead = owners[other].load(), precedes(keys[other], rows[other], key, row)
        scratch.better[better_count] = scratch.worse[worse_count] = other
        better_count += is_ahead & ((owner == UNDECIDED) | (owner == other))
        worse_count += (not is_ahead) & (other != box) & ((owner == UNDECIDED) | wants_owners)
    scratch.better_count, scratch.worse_count = better_count, worse_count


cdef int32_t best_suppressor(Job* job, int32_t box, Scratch* scratch) noexcept nogil:
    """Return the best of the better neighbours that overlap the box by more than the threshold, or else the box."""
    cdef Py_ssize_t i
    cdef int32_t best = box
    cdef double threshold = threshold_at(job.thresholds, job.index.rows[box])
    if scratch.better_count:
        overlaps_of(&job.index, box, scratch.better, scratch.better_count, False, job.measure, scratch.values)
    for i in range(scratch.better_count):
        if scratch.values[i] > threshold and is_better(job, scratch.better[i], best):
            best = <int32_t>scratch.better[i]
    return best


cdef void suppress_neighbours(Job* job, int32_t kept, Scratch* scratch) noexcept nogil:
    cdef Py_ssize_t i, count = 0 if job.wants_owners else scratch.worse_count, beaten = 0
    cdef int32_t other, owner
    cdef double threshold = threshold_at(job.thresholds, job.index.rows[kept])
    for i in range(scratch.worse_count - count):
        other = <int32_t>scratch.worse[i]
        scratch.worse[count], owner = other, owner_of(job, other)
        count += owner == UNDECIDED or owner != other and is_better(job, kept, owner)
    if count:
        overlaps_of(&job.index, kept, scratch.worse, count, True, job.measure, scratch.values)
    for i in range(count):
        scratch.worse[beaten] = scratch.worse[i]
        beaten += scratch.values[i] > threshold
    for i in range(beaten):
        suppress_by(job, scratch.worse[i], kept)


cdef bint push(Buffer[PendingBox]* stack, int32_t box, bint is_kept, Range label_range) noexcept nogil:
    if not stack.resize(stack.size + 1):
        return False
    cdef PendingBox* pending = &stack.data[stack.size - 1]
    pending.box, pending.is_kept = box, is_kept
    pending.label_range = pending.unsearched = label_range
    return True


cdef Py_ssize_t take_step(Job* job, Buffer[PendingBox]* stack, Scratch* scratch) noexcept nogil:
    """Process one list of neighbours of the box on top of the stack. Return their number, or -1 if memory ran out."""
    cdef PendingBox* pending = &stack.data[stack.size - 1]
    cdef int32_t box = pending.box, suppressor, expected = UNDECIDED
    cdef Range before = pending.unsearched
    if not pending.is_kept and job.owners[box].load() != UNDECIDED:
        stack.size -= 1
        return 0
    cdef double inset = inset_for(&job.index.shapes, job.measure, threshold_at(job.thresholds, job.index.rows[box]))
    cdef Py_ssize_t near_count = find_near(
        &job.index, &job.index, box, inset, &pending.unsearched, scratch.near, CANDIDATES
    )
    split_neighbours(job, box, scratch, near_count)
    if not pending.is_kept:
        suppressor = best_suppressor(job, box, scratch)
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
    suppress_neighbours(job, box, scratch)
    if pending.unsearched.start == pending.unsearched.stop:
        job.owners[box].store(DONE, memory_order_release)
        stack.size -= 1
    return near_count


cdef void find_label_ranges(const Job* job, Range region, Range* ranges) noexcept nogil:
    """Only the first and the last label of a region need a search."""
    cdef const int64_t* labels = job.index.labels
    cdef Range label = same_label(&job.index, &job.index, region.start, Range(0, 0))
    cdef Range last = same_label(&job.index, &job.index, region.stop - 1, label)
    cdef Py_ssize_t box
    for box in range(region.start, region.stop):
        if box == last.start:
            label = last
        elif box == label.stop:
            label.start = box
            while labels[label.stop] == labels[box]:
                label.stop += 1
        ranges[box - region.start] = label


cdef Outcome decide_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Scratch* scratch = <Scratch*>worker.scratch
    cdef Buffer[PendingBox]* stack = &job.stacks[worker.slot * STACK_SPACING]
    cdef Range region = region_of(job, task)
    cdef Py_ssize_t count = region.stop - region.start, kept_count = 0, near_count, i
    static_assert(<int>REGION <= <int>CANDIDATES)
    cdef int32_t box
    if worker.cursor == 0:
        # Visit by falling score, so that few boxes wait for a better one. Any order is correct, so a rough one will do.
        for i in range(count):
            scratch.spare[i] = Keyed(job.keys[region.start + i], region.start + i)
        if sort_roughly(scratch.spare, scratch.region, count) > ROUGH_PART:
            sort_by_key(scratch.region, scratch.spare, count, worker)
        find_label_ranges(job, region, scratch.label_ranges)
    while stack.size or worker.cursor < count:
        if not stack.size:
            box = <int32_t>scratch.region[worker.cursor].payload
            worker.cursor += 1
            if job.owners[box].load() != (box if job.known_owners else UNDECIDED):
                continue
            if not push(stack, box, job.known_owners != NULL, scratch.label_ranges[box - region.start]):
                return OUT_OF_MEMORY
        near_count = take_step(job, stack, scratch)
        if near_count < 0:
            return OUT_OF_MEMORY
        if should_pause(worker, 4 * near_count + 64):
            return PAUSED
    for i in range(region.start, region.stop):
        scratch.near[kept_count] = job.index.rows[i]
        kept_count += owner_of(job, i) == i
    for i in range(kept_count):  # only these, as the rows are scattered over lines that other threads write too
        job.is_kept[scratch.near[i]] = True
    return FINISHED


cdef Outcome list_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    """List the kept rows, in rising order, in the index's sort space. One thread runs these tasks, in turn."""
    cdef Job* job = <Job*>context
    cdef Keyed* kept = sort_space(&job.index)
    cdef const uint8_t* is_kept = job.is_kept
    cdef Py_ssize_t row, i, count = job.kept_count
    for row in range(task * LIST_TASK, min((task + 1) * LIST_TASK, job.index.shapes.count)):
        kept[count].payload = row
        count += is_kept[row]
    for i in range(job.kept_count, count):
        kept[i].key = falling_key(job.scores, kept[i].payload)
    job.kept_count = count
    return FINISHED


cdef Outcome owners_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Range region = region_of(job, task)
    cdef const int32_t* rows = job.index.rows
    cdef Py_ssize_t box
    cdef int32_t owner
    for box in range(region.start, region.stop):
        owner = owner_of(job, box)
        job.owner_rows[rows[box]] = rows[owner] if owner != UNDECIDED and job.is_kept[rows[owner]] else -1
    return FINISHED


def suppress(
    Boxes boxes, cnp.ndarray scores, cnp.ndarray labels, Measure measure, threshold,
    Py_ssize_t max_keep, cnp.ndarray owner_rows, Team team, bint kept_are_known=False,
):
    """Return the kept rows of one or more boxes, and fill `owner_rows` if it is given.

    With `kept_are_known`, the kept rows are those that `owner_rows` has as their own owners already. A box that none
    of them suppresses gets the owner -1.
    """
    cdef Job job
    cdef Py_ssize_t count = len(boxes), regions = ceil_div(count, REGION), i
    cdef Py_ssize_t size = 0
    cdef Py_ssize_t keys_at = reserve(&size, count * sizeof(uint64_t))
    cdef Py_ssize_t owners_at = reserve(&size, count * sizeof(int32_t))
    cdef Py_ssize_t is_kept_at = reserve(&size, count)
    cdef char* base
    memory = build_index(&job.index, boxes, labels, team), allocate(size, &base)
    static_assert(sizeof(job.owners[0]) == sizeof(int32_t))  # `start_task` writes them as plain integers
    job.keys, job.owners = <uint64_t*>(base + keys_at), <atomic[int32_t]*>(base + owners_at)
    job.measure, job.thresholds, job.wants_owners = measure, thresholds_of(threshold), owner_rows is not None
    job.scores = scores_of(scores)
    job.is_kept, job.kept_count = <uint8_t*>memset(base + is_kept_at, 0, count), 0
    job.owner_rows = <int64_t*>data_of(owner_rows)
    job.known_owners = job.owner_rows if kept_are_known else NULL
    job.stacks.resize(team.size * STACK_SPACING)
    run(start_task, &job, regions, team, 0)
    run(decide_task, &job, regions, team_to_measure(boxes, team), sizeof(Scratch))
    run(list_task, &job, ceil_div(count, LIST_TASK), alone(), 0)

    cdef Keyed* kept = sort_space(&job.index)
    kept = sort_on_team(kept, kept + job.kept_count, job.kept_count, team)
    cdef cnp.npy_intp length = min(job.kept_count, max_keep)
    cdef cnp.ndarray kept_rows = cnp.PyArray_EMPTY(1, &length, cnp.NPY_INT64, 0)
    cdef int64_t* rows = <int64_t*>cnp.PyArray_DATA(kept_rows)
    for i in range(length):
        rows[i] = kept[i].payload
    if job.wants_owners:
        for i in range(length, job.kept_count):
            job.is_kept[kept[i].payload] = False  # past max_keep
        run(owners_task, &job, regions, team, 0)
    del memory
    return kept_rows
