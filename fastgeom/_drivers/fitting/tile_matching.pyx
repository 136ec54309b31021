"""Match the detections of different tiles, one to one, and join the matches into objects."""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t, uint64_t

from fastgeom._drivers.common.arguments cimport data_of
from fastgeom._drivers.common.boxes cimport Boxes, shapes_of
from fastgeom._drivers.common.dispatch cimport kernels
from fastgeom._drivers.common.team cimport FINISHED, Outcome, Team, Worker, alone, is_interrupted, run
from fastgeom._kernels.compiler cimport ceil_div
from fastgeom._kernels.enums cimport Measure
from fastgeom._kernels.overlap.table cimport doubles_at
from fastgeom._kernels.shapes.table cimport (
    AXIS_BOX, QUADRILATERAL, RECTANGLE, RowFormat, Shapes, lacks_this_job, number_at,
)

import numpy as np

cnp.import_array()

cdef enum:
    TASK_PAIRS = 512
    WIDEST_ROW = 8

# A pair with a fragment matches above this IoU within the window that both see, or above this share of the fragment.
# The second is for the axis-aligned boxes of slanted objects, where a fragment's box fills little of the whole one's.
cdef double FRAGMENT_IOU = 0.3, FRAGMENT_INSIDE = 0.6

cdef struct Job:
    Shapes boxes, tiles
    const double* bounds
    const uint8_t* cut_sides
    const double* areas
    const int64_t* pairs[2]
    Py_ssize_t pair_count
    # To measure the pairs.
    const double* shared
    const double* thresholds
    Py_ssize_t threshold_step  # 0 if all rows have the first
    double* agreements
    # To join them. The members of an object form a ring, and each leads to the one that stands for them all.
    const uint64_t* keys  # they fall as the scores rise
    double margin
    int64_t* leader
    int64_t* next_member
    int64_t* best  # of a leader: the member with the highest score
    int64_t* enclosed_by  # the leader, where the object's box must be drawn round several members; else -1

# Boxes, each with the part of its bounds that another detection's tile would have shown.
cdef struct Windows:
    Py_ssize_t count
    int64_t rows[2 * TASK_PAIRS]
    double windows[2 * TASK_PAIRS][WIDEST_ROW]
    double areas[2 * TASK_PAIRS]
    int places[TASK_PAIRS][2]  # of each box of each pair, in those lists; -1 if it is wholly in view


cdef inline bint share_a_tile(const Job* job, int64_t one, int64_t other) noexcept nogil:
    cdef int side
    for side in range(4):
        if number_at(&job.tiles, one, side) != number_at(&job.tiles, other, side):
            return False
    return True


cdef inline void write_window(const Job* job, const double* ends, double* row) noexcept nogil:
    """As a row of the boxes' kind."""
    cdef double left = ends[0], top = ends[1], right = max(ends[2], left), bottom = max(ends[3], top)
    if job.boxes.format.geometry == AXIS_BOX:
        row[:4] = [left, top, right, bottom]
    elif job.boxes.format.geometry == RECTANGLE:
        row[:5] = [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top, 0]
    elif job.boxes.format.geometry == QUADRILATERAL:
        row[:8] = [left, top, right, top, right, bottom, left, bottom]
    else:
        lacks_this_job()


cdef inline int list_window(const Job* job, int64_t row, int64_t viewer, Windows* listed) noexcept nogil:
    """Only an edge that cuts the viewer limits its view: on any other side, it has seen its object end."""
    cdef double ends[4]
    cdef double edge
    cdef bint is_limited = False
    cdef int side
    for side in range(4):
        ends[side], edge = job.bounds[4 * row + side], number_at(&job.tiles, viewer, side)
        if job.cut_sides[viewer] >> side & 1 and (edge > ends[side] if side < 2 else edge < ends[side]):
            ends[side], is_limited = edge, True
    if not is_limited:
        return -1
    listed.rows[listed.count] = row
    write_window(job, ends, listed.windows[listed.count])
    listed.count += 1
    return <int>listed.count - 1


cdef inline double agreement_of(const Job* job, Py_ssize_t pair, const double* seen) noexcept nogil:
    """Return the IoU within the window, or 0 if the two do not match."""
    cdef double shared = min(job.shared[pair], seen[0], seen[1])
    cdef double threshold = job.thresholds[job.pairs[0][pair] * job.threshold_step]
    cdef bint holds_fragment = False
    cdef int side
    if not shared > 0:
        return 0
    for side in range(2):
        if job.cut_sides[job.pairs[side][pair]]:
            threshold = max(threshold, FRAGMENT_IOU)
            holds_fragment |= shared > max(threshold, FRAGMENT_INSIDE) * seen[side]
    cdef double iou = shared / (seen[0] + seen[1] - shared)
    return iou if iou > threshold or holds_fragment else 0


cdef Outcome measure_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef const Job* job = <Job*>context
    cdef Windows* listed = <Windows*>worker.scratch
    cdef Py_ssize_t start = task * TASK_PAIRS, count = min(job.pair_count - start, <Py_ssize_t>TASK_PAIRS), i
    cdef int64_t one, other
    cdef double seen[2]
    cdef RowFormat format = job.boxes.format
    cdef int side, place
    listed.count = 0
    for i in range(count):
        one, other = job.pairs[0][start + i], job.pairs[1][start + i]
        job.agreements[start + i] = not share_a_tile(job, one, other)
        if job.agreements[start + i]:
            listed.places[i][0] = list_window(job, one, other, listed)
            listed.places[i][1] = list_window(job, other, one, listed)
    cdef Shapes windows = Shapes(<char*>listed.windows, listed.count, sizeof(double) * WIDEST_ROW, False, format)
    if listed.count:
        kernels().overlap.pairs(
            job.boxes, listed.rows, windows, NULL, listed.count, Measure.INTERSECTION, doubles_at(listed.areas)
        )
    for i in range(count):
        if job.agreements[start + i]:
            for side in range(2):
                place = listed.places[i][side]
                seen[side] = listed.areas[place] if place >= 0 else job.areas[job.pairs[side][start + i]]
            job.agreements[start + i] = agreement_of(job, start + i, seen)
    return FINISHED


cdef inline bint scores_higher(const Job* job, int64_t one, int64_t other) noexcept nogil:
    return job.keys[one] < job.keys[other] or job.keys[one] == job.keys[other] and one < other


cdef inline bint saw_more(const Job* job, int64_t one, int64_t other) noexcept nogil:
    """A detector may end a fragment well short of its tile's edge, so even among whole boxes the largest wins."""
    if (job.cut_sides[one] == 0) != (job.cut_sides[other] == 0):
        return job.cut_sides[one] == 0
    if not (1 - 1e-6) * job.areas[other] <= job.areas[one] <= (1 + 1e-6) * job.areas[other]:
        return job.areas[one] > job.areas[other]
    return scores_higher(job, one, other)


cdef inline bint have_a_tile_in_common(const Job* job, int64_t first, int64_t second, Worker* worker) noexcept nogil:
    cdef int64_t one = first, other = second
    while not (share_a_tile(job, one, other) or is_interrupted(worker, 1)):
        other = job.next_member[other]
        if other == second:
            one = job.next_member[one]
            if one == first:
                return False
    return True


cdef inline void join(const Job* job, int64_t winner, int64_t loser) noexcept nogil:
    cdef int64_t member = loser
    while job.leader[member] != winner:
        job.leader[member], member = winner, job.next_member[member]
    job.next_member[winner], job.next_member[loser] = job.next_member[loser], job.next_member[winner]
    if scores_higher(job, job.best[loser], job.best[winner]):
        job.best[winner] = job.best[loser]


cdef inline bint reaches_beyond(const Job* job, int64_t row, int64_t viewer) noexcept nogil:
    """Whether a detection shows a part of its object that lies outside another's box and tile."""
    cdef double outwards, end, edge
    cdef int side
    for side in range(4):
        outwards = -1 if side < 2 else 1
        end = min(outwards * number_at(&job.tiles, row, side), outwards * job.bounds[4 * row + side])
        edge = max(outwards * number_at(&job.tiles, viewer, side), outwards * job.bounds[4 * viewer + side])
        if end > edge + job.margin:
            return True
    return False


cdef inline bint adds_to_object(const Job* job, int64_t row, Worker* worker) noexcept nogil:
    """The rectangle round a cut corner sticks out of the object, so it is left out where a larger box covers it."""
    cdef int64_t other = job.next_member[row]
    while other != row and not is_interrupted(worker, 1):
        if (other == job.leader[row] or saw_more(job, other, row)) and not reaches_beyond(job, row, other):
            return False
        other = job.next_member[other]
    return True


cdef Outcome join_task(void* context, Py_ssize_t _, Worker* worker) noexcept nogil:
    cdef const Job* job = <Job*>context
    cdef Py_ssize_t pair, row
    cdef int64_t one, other
    cdef bint has_fragment
    for pair in range(job.pair_count):
        if is_interrupted(worker, 1):
            return FINISHED
        one, other = job.pairs[0][pair], job.pairs[1][pair]
        has_fragment = job.cut_sides[one] or job.cut_sides[other]
        one, other = job.leader[one], job.leader[other]
        if has_fragment and not (job.cut_sides[one] or job.cut_sides[other]):
            continue  # it does not show that two whole boxes are one object
        if one != other and not have_a_tile_in_common(job, one, other, worker):
            if saw_more(job, other, one):
                one, other = other, one
            join(job, one, other)
    for row in range(job.boxes.count):
        if job.leader[row] != row and adds_to_object(job, row, worker):
            job.enclosed_by[row] = job.enclosed_by[job.leader[row]] = job.leader[row]
    return FINISHED


cdef class TileMatching:
    """Boxes in their image's coordinates, with what `move_out_of_tiles` gave. Pairs are trusted as indices."""

    cdef Job job
    cdef object arrays

    def __init__(self, Boxes boxes, Boxes tiles, bounds, cut_sides, areas):
        self.arrays = boxes, tiles, bounds, cut_sides, areas
        self.job.boxes, self.job.tiles, self.job.bounds = shapes_of(boxes), shapes_of(tiles), <double*>data_of(bounds)
        self.job.cut_sides, self.job.areas = <uint8_t*>data_of(cut_sides), <double*>data_of(areas)

    cdef Job job_on(self, first, second):
        cdef Job job = self.job
        job.pairs[0], job.pairs[1], job.pair_count = <int64_t*>data_of(first), <int64_t*>data_of(second), len(first)
        return job

    def agreements(self, first, second, shared, thresholds, Team team):
        """Tell how well each pair agrees, from the float64 area that it shares. 0 stands for no match."""
        cdef Job job = self.job_on(first, second)
        result = np.empty(job.pair_count)
        job.shared, job.agreements = <double*>data_of(shared), <double*>data_of(result)
        job.thresholds, job.threshold_step = <double*>data_of(thresholds), len(thresholds) > 1
        run(measure_task, &job, ceil_div(job.pair_count, TASK_PAIRS), team, sizeof(Windows))
        return result

    def objects(self, first, second, keys, double margin):
        """Join the pairs in their order, where that brings no two detections of one tile together.

        Return the job's `leader`, `best` and `enclosed_by`.
        """
        cdef Job job = self.job_on(first, second)
        leader, next_member, best = [np.arange(job.boxes.count, dtype=np.int64) for _ in range(3)]
        enclosed_by = np.full(job.boxes.count, -1, np.int64)
        job.leader, job.next_member = <int64_t*>data_of(leader), <int64_t*>data_of(next_member)
        job.best, job.enclosed_by = <int64_t*>data_of(best), <int64_t*>data_of(enclosed_by)
        job.keys, job.margin = <uint64_t*>data_of(keys), margin
        run(join_task, &job, 1, alone(), 0)
        return leader, best, enclosed_by
