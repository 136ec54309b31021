"""Stable sorts on a team of threads: split the items by the top of their keys, and sort each part in one task."""

cimport numpy as cnp
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport lower_bound

from fastgeom._drivers.common.arena cimport allocate
from fastgeom._drivers.common.arguments cimport data_of
from fastgeom._drivers.common.scores cimport Scores, falling_key, scores_of
from fastgeom._drivers.common.sorting cimport Item, SmallKeyed, bit_length, sort_by_key
from fastgeom._drivers.common.team cimport FINISHED, Outcome, Worker, alone, run
from fastgeom._kernels.compiler cimport ceil_div

cnp.import_array()

cdef enum:
    LONGEST_CHUNK = 1 << 17  # items
    PART_BITS = 7  # parts of about 2**7 items, which `sort_by_key` does quickest

cdef struct Split:
    const void* items
    void* target
    bint are_small
    Py_ssize_t count, chunk_size
    Parts* parts
    int64_t* places  # by chunk and part: first its number of items, and then where its next item goes

cdef struct Survey:
    uint64_t min_key, max_key
    bint is_sorted

cdef struct Sort:
    Keyed* items
    Keyed* spare
    Py_ssize_t count, longest
    Survey* surveys  # of each task's items
    Parts parts

cdef struct Rows:
    const uint64_t* keys
    const int64_t* rows  # NULL stands for 0, 1, 2...
    Py_ssize_t count
    Keyed* items
    int64_t* sorted_rows
    uint64_t* sorted_keys  # this and the next may be NULL
    int64_t* places


cdef inline void pass_over(const Item* items, const Split* job, Py_ssize_t chunk, bint moves) noexcept nogil:
    cdef int64_t* places = job.places + chunk * job.parts.count
    cdef Item* target = <Item*>job.target
    cdef uint64_t min_key = job.parts.min_key
    cdef int shift = job.parts.shift
    cdef Py_ssize_t i, part
    if not moves:
        memset(places, 0, job.parts.count * sizeof(int64_t))
    for i in range(chunk * job.chunk_size, min((chunk + 1) * job.chunk_size, job.count)):
        part = items[i].key - min_key >> shift
        if moves:
            target[places[part]] = items[i]
        places[part] += 1


cdef inline Outcome split_chunk(const Split* job, Py_ssize_t chunk, bint moves) noexcept nogil:
    if job.are_small:
        pass_over(<const SmallKeyed*>job.items, job, chunk, moves)
    else:
        pass_over(<const Keyed*>job.items, job, chunk, moves)
    return FINISHED


cdef Outcome count_task(void* context, Py_ssize_t chunk, Worker* worker) noexcept nogil:
    return split_chunk(<Split*>context, chunk, False)


cdef Outcome move_task(void* context, Py_ssize_t chunk, Worker* worker) noexcept nogil:
    return split_chunk(<Split*>context, chunk, True)


cdef object split_on_team(const void* items, void* target, bint are_small, Py_ssize_t count, Parts* parts, Team team):
    cdef Split job = Split(items, target, are_small, count, 0, parts, NULL)
    job.chunk_size = min(ceil_div(count, team.size), <Py_ssize_t>LONGEST_CHUNK)
    cdef Py_ssize_t chunks = ceil_div(count, job.chunk_size), part, chunk, place = 0
    cdef int64_t* entry
    memory = allocate(chunks * parts.count * sizeof(int64_t), <char**>&job.places)
    starts = allocate((parts.count + 1) * sizeof(int64_t), <char**>&parts.starts)
    run(count_task, &job, chunks, team, 0)
    for part in range(parts.count):
        parts.starts[part] = place
        for chunk in range(chunks):
            entry = job.places + chunk * parts.count + part
            entry[0], place = place, place + entry[0]
    parts.starts[parts.count] = count
    run(move_task, &job, chunks, team, 0)
    del memory
    return starts


cdef Py_ssize_t part_from(const Parts* parts, Py_ssize_t place) noexcept nogil:
    return lower_bound(parts.starts, parts.starts + parts.count, <int64_t>place) - parts.starts


cdef Outcome whole_task(void* context, Py_ssize_t _, Worker* worker) noexcept nogil:
    cdef Sort* job = <Sort*>context
    sort_by_key(job.items, job.spare, job.count, worker)
    return FINISHED


cdef Outcome survey_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Sort* job = <Sort*>context
    cdef uint64_t before = job.items[max(task * PASS_TASK - 1, 0)].key, key
    cdef Survey survey = Survey(before, before, True)
    cdef Py_ssize_t i
    for i in range(task * PASS_TASK, min((task + 1) * PASS_TASK, job.count)):
        key = job.items[i].key
        survey = Survey(min(survey.min_key, key), max(survey.max_key, key), survey.is_sorted & (before <= key))
        before = key
    job.surveys[task] = survey
    return FINISHED


cdef Outcome parts_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Sort* job = <Sort*>context
    cdef Py_ssize_t part, start, size
    for part in range(part_from(&job.parts, task * PASS_TASK), part_from(&job.parts, (task + 1) * PASS_TASK)):
        start, size = job.parts.starts[part], job.parts.starts[part + 1] - job.parts.starts[part]
        if size <= job.longest:
            sort_by_key(job.spare + start, job.items + start, size, worker)
    return FINISHED


cdef Keyed* sort_on_team(Keyed* items, Keyed* spare, Py_ssize_t count, Team team) except? NULL:
    cdef Sort job
    job.items, job.spare, job.count, job.longest = items, spare, count, longest_for_one(count, team)
    if count <= (PASS_TASK if team.size > 1 else LONGEST_CHUNK // 8):
        run(whole_task, &job, 1, alone(), 0)
        return items
    job.longest = min(job.longest, <Py_ssize_t>LONGEST_CHUNK)
    cdef Py_ssize_t tasks = ceil_div(count, PASS_TASK), i, start, size
    memory = allocate(tasks * sizeof(Survey), <char**>&job.surveys)
    run(survey_task, &job, tasks, team, 0)
    cdef Survey whole = job.surveys[0]
    for i in range(tasks):
        whole.min_key = min(whole.min_key, job.surveys[i].min_key)
        whole.max_key = max(whole.max_key, job.surveys[i].max_key)
        whole.is_sorted &= job.surveys[i].is_sorted
    del memory
    if whole.is_sorted:
        return items

    cdef int bits = bit_length(whole.max_key - whole.min_key)
    job.parts.min_key, job.parts.shift = whole.min_key, 0
    if bits > MAX_PART_BITS:
        job.parts.shift = bits - min(bit_length(count) - PART_BITS, <int>MAX_PART_BITS)
    job.parts.count = (whole.max_key - whole.min_key >> job.parts.shift) + 1
    starts = split_on_team(items, spare, False, count, &job.parts, team)
    if job.parts.shift == 0:
        return spare
    run(parts_task, &job, tasks, team, 0)
    for i in range(job.parts.count):
        start, size = job.parts.starts[i], job.parts.starts[i + 1] - job.parts.starts[i]
        if size > job.longest and sort_on_team(spare + start, items + start, size, team) != spare + start:
            memcpy(spare + start, items + start, size * sizeof(Keyed))
    del starts
    return spare


cdef Outcome pack_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Rows job = (<Rows*>context)[0]
    cdef Py_ssize_t i
    for i in range(task * PASS_TASK, min((task + 1) * PASS_TASK, job.count)):
        job.items[i] = Keyed(job.keys[job.rows[i] if job.rows else i], i)
    return FINISHED


cdef Outcome unpack_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Rows job = (<Rows*>context)[0]
    cdef Py_ssize_t i
    for i in range(task * PASS_TASK, min((task + 1) * PASS_TASK, job.count)):
        job.sorted_rows[i] = job.rows[job.items[i].payload] if job.rows else job.items[i].payload
        if job.sorted_keys:
            job.sorted_keys[i] = job.items[i].key
        if job.places:
            job.places[i] = job.items[i].payload
    return FINISHED


def sorted_rows(cnp.ndarray keys, cnp.ndarray rows, Team team, cnp.ndarray sorted_keys=None, cnp.ndarray places=None):
    """Sort some rows, or with None all, by their keys. Every array is of contiguous 64-bit integers, none negative.

    `sorted_keys` and `places` are filled with each sorted row's key, and its place in `rows`.
    """
    cdef cnp.npy_intp count = len(keys if rows is None else rows)
    cdef cnp.ndarray out = cnp.PyArray_EMPTY(1, &count, cnp.NPY_INT64, 0)
    cdef Rows job = Rows(
        <uint64_t*>data_of(keys), <int64_t*>data_of(rows), count, NULL, <int64_t*>data_of(out),
        <uint64_t*>data_of(sorted_keys), <int64_t*>data_of(places),
    )
    memory = allocate(2 * count * sizeof(Keyed), <char**>&job.items)
    run(pack_task, &job, ceil_div(count, PASS_TASK), team, 0)
    job.items = sort_on_team(job.items, job.items + count, count, team)
    run(unpack_task, &job, ceil_div(count, PASS_TASK), team, 0)
    del memory
    return out


def falling_keys(cnp.ndarray scores):
    """Return unsigned integers that fall as the scores rise. No flush-to-zero mode can merge them."""
    cdef cnp.ndarray keys = cnp.PyArray_EMPTY(1, scores.shape, cnp.NPY_UINT64, 0)
    cdef uint64_t* out = <uint64_t*>cnp.PyArray_DATA(keys)
    cdef Scores given = scores_of(scores)
    cdef Py_ssize_t row, count = keys.shape[0]
    with nogil:
        for row in range(count):
            out[row] = falling_key(given, row)
    return keys
