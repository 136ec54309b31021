"""Find the boxes that hold each point, and write the hits in the form that was asked for."""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

from fastgeom._drivers.common.arguments cimport holds_float32, read_ranges
from fastgeom._drivers.common.boxes cimport Boxes, shapes_of
from fastgeom._drivers.common.buffers cimport Buffer
from fastgeom._drivers.common.dispatch cimport kernels
from fastgeom._drivers.common.sorting cimport SmallKeyed, bit_length, counting_sort
from fastgeom._drivers.common.tally cimport Tally, add_to_tally, is_over_limit, start_tally
from fastgeom._drivers.common.team cimport (
    FINISHED, OUT_OF_MEMORY, PAUSED, STOPPED, Outcome, Team, Worker, alone, run, should_pause,
)
from fastgeom._drivers.points.grid cimport OwnedGrid, build_grid, view_of
from fastgeom._kernels.compiler cimport static_assert
from fastgeom._kernels.points.table cimport POINT_BLOCK, WIDEST_ROW, BlockSearch, BoxGrid, Points
from fastgeom._kernels.ranges cimport Range
from fastgeom._kernels.shapes.table cimport Shapes

import numpy as np

cnp.import_array()

cdef enum Form:
    FIRST_BOX
    MASK
    COUNTS
    INDICES

cdef enum:
    CLEARED_AT_ONCE = 1 << 18  # bytes of a mask; they are still in the cache when the hits are written
    SCATTERED_AT_ONCE = 1 << 14  # indices
    LONG_BUILD = 1 << 17  # boxes in a frame; larger grids are built on the calling thread, which sees Ctrl-C

# The key is the point, counted from the start of its task's range. The payload is the box.
ctypedef SmallKeyed Hit

# What a task has to keep when it pauses.
cdef struct Progress:
    BlockSearch search
    Py_ssize_t first_hit, rounds_with_hits  # of the current block
    Points block
    float widened[POINT_BLOCK][WIDEST_ROW]

cdef cppclass Job:
    Points points
    bint is_float16
    Shapes boxes
    Py_ssize_t frames, point_frame_stride, box_frame_stride
    double margin[3]
    vector[Range] ranges  # a task is one of them in one frame
    vector[OwnedGrid] grids
    Form form
    char* out
    Py_ssize_t item_size
    char one[8]  # what the mask holds for a hit
    int64_t* counts  # for each task and box
    vector[Buffer[Hit]] hits  # of each task
    Tally tally  # of those


cdef Outcome grid_task(void* context, Py_ssize_t frame, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Shapes boxes = job.boxes
    boxes.data += frame * job.box_frame_stride
    return FINISHED if build_grid(&job.grids[frame], boxes, job.margin, job.points.count, worker) else OUT_OF_MEMORY


cdef bint record(Job* job, Py_ssize_t task, char* rows, int32_t offset, Progress* progress) noexcept nogil:
    """Write the last round's hits. `rows` is the block's part of the result, and `offset` its place in the range."""
    cdef const int32_t* points = progress.search.hit_point
    cdef const int32_t* boxes = progress.search.hit_box
    cdef Py_ssize_t i, count = progress.search.hits, width = job.boxes.count, size = job.item_size
    cdef int64_t* counts
    cdef Hit* hits
    if job.form == FIRST_BOX:
        for i in range(count):
            (<int32_t*>rows)[points[i]] = boxes[i]
    elif job.form == MASK:
        for i in range(count):
            if size == 1:
                rows[points[i] * width + boxes[i]] = job.one[0]
            else:
                memcpy(rows + (points[i] * width + boxes[i]) * size, job.one, size)
    else:
        counts = job.counts + task * width
        for i in range(count):
            counts[boxes[i]] += 1
    if job.form == INDICES and count:
        if not job.hits[task].resize(job.hits[task].size + count):
            return False
        hits = job.hits[task].data + job.hits[task].size - count
        for i in range(count):
            hits[i].key, hits[i].payload = offset + points[i], boxes[i]
        progress.rounds_with_hits += 1
    return True


cdef bint sort_by_point(Buffer[Hit]& hits, Py_ssize_t first) noexcept nogil:
    """Sort one block's hits, from hit `first` on. Each round of tests added its own in order."""
    cdef int64_t ends[POINT_BLOCK]
    cdef Py_ssize_t count = hits.size - first
    cdef Buffer[Hit] unsorted
    if not unsorted.resize(count):
        return False
    memcpy(unsorted.data, hits.data + first, count * sizeof(Hit))
    # For INDICES, blocks start at multiples of POINT_BLOCK, so a key's low bits are its place in the block.
    static_assert(POINT_BLOCK & POINT_BLOCK - 1 == 0)
    counting_sort[SmallKeyed, int64_t](unsorted.data, hits.data + first, count, 0, bit_length(POINT_BLOCK - 1), ends)
    return True


cdef Outcome search_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Progress* progress = <Progress*>worker.scratch
    cdef Py_ssize_t frame = task // job.ranges.size(), effort, start
    cdef Range share = job.ranges[task % job.ranges.size()]
    cdef BoxGrid grid = view_of(&job.grids[frame])
    cdef Points* block = &progress.block
    cdef Py_ssize_t row_bytes = job.item_size * (job.boxes.count if job.form == MASK else 1)
    cdef Py_ssize_t step = max(min(CLEARED_AT_ONCE // max(row_bytes, 1), <Py_ssize_t>POINT_BLOCK), 1)
    cdef char* rows = NULL
    cdef int32_t offset
    if worker.cursor == 0:
        progress.search.active = 0
        worker.cursor = 1  # 0 means a new task, so the cursor is 1 + the number of finished points
    while share.start + worker.cursor - 1 < share.stop:
        offset, effort = <int32_t>(worker.cursor - 1), 0
        start = share.start + offset
        if job.out:
            rows = job.out + (frame * job.points.count + start) * row_bytes
        if progress.search.active == 0:
            block[0] = job.points
            block.data += frame * job.point_frame_stride + start * block.stride
            block.count = min(step, share.stop - start)
            if job.is_float16:
                block[0] = kernels().points.widen_points(block[0], progress.widened[0])
            if rows:
                memset(rows, -1 if job.form == FIRST_BOX else 0, block.count * row_bytes)
            kernels().points.start_search(block[0], grid, &progress.search)
            progress.first_hit = job.hits[task].size if job.form == INDICES else 0
            progress.rounds_with_hits = 0
            effort += block.count * (1 + row_bytes // 8)
        if progress.search.active:
            effort += progress.search.active + 16
            kernels().points.test_next_boxes(block[0], grid, job.form == FIRST_BOX, &progress.search)
            if not record(job, task, rows, offset, progress):
                return OUT_OF_MEMORY
            if job.form == INDICES and progress.search.hits and not add_to_tally(&job.tally, progress.search.hits):
                return STOPPED
        if progress.search.active == 0:
            if progress.rounds_with_hits > 1 and not sort_by_point(job.hits[task], progress.first_hit):
                return OUT_OF_MEMORY
            worker.cursor += block.count
        if should_pause(worker, effort):
            return PAUSED
    return FINISHED


cdef Outcome scatter_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef int64_t* positions = job.counts + task * job.boxes.count
    cdef int64_t* indices = <int64_t*>job.out
    cdef const Hit* hits = job.hits[task].data
    cdef Py_ssize_t i, count = job.hits[task].size, start = job.ranges[task % job.ranges.size()].start
    cdef Hit hit
    cdef int64_t position
    while worker.cursor < count:
        for i in range(worker.cursor, min(worker.cursor + SCATTERED_AT_ONCE, count)):
            hit = hits[i]
            position = positions[hit.payload]
            positions[hit.payload] = position + 1
            indices[position] = start + hit.key
        worker.cursor += SCATTERED_AT_ONCE
        if should_pause(worker, SCATTERED_AT_ONCE):
            return PAUSED
    return FINISHED


cdef class PointSearch:
    """Points of shape (frames, P, 2 or 3) among boxes of shape (frames, T, columns). Use one method, once."""

    cdef Job job
    cdef Team team
    cdef object inputs
    cdef Py_ssize_t tasks

    def __init__(self, cnp.ndarray points, Boxes boxes, margin, ranges, Team team):
        cdef Job* job = &self.job
        self.inputs = points, boxes
        job.points = Points(
            cnp.PyArray_BYTES(points), points.shape[1], points.strides[1], points.strides[2], holds_float32(points),
            points.shape[2],
        )
        job.is_float16 = cnp.PyArray_ITEMSIZE(points) == 2
        job.boxes = shapes_of(boxes)
        job.frames, job.point_frame_stride = points.shape[0], points.strides[0]
        job.box_frame_stride = boxes.rows.strides[0]
        job.margin[0], job.margin[1], job.margin[2] = margin
        self.team = team
        job.out = NULL
        job.item_size = 0
        read_ranges(job.ranges, ranges)
        self.tasks = job.frames * job.ranges.size()

    cdef int search(self, Form form) except -1:
        self.job.form = form
        if self.tasks:
            self.job.grids.resize(self.job.frames)
            run(grid_task, &self.job, self.job.frames, self.team if self.job.boxes.count < LONG_BUILD else alone(), 0)
        return run(search_task, &self.job, self.tasks, self.team, sizeof(Progress))

    cdef cnp.ndarray count_by_task(self, Form form):
        cdef cnp.ndarray counts = np.zeros((self.job.frames, self.job.ranges.size(), self.job.boxes.count), np.int64)
        self.job.counts = <int64_t*>cnp.PyArray_DATA(counts)
        self.search(form)
        return counts

    def fill_first(self, cnp.ndarray out):
        self.job.out, self.job.item_size = cnp.PyArray_BYTES(out), sizeof(int32_t)
        self.search(FIRST_BOX)

    def fill_mask(self, cnp.ndarray out):
        cdef bytes one = np.ones(1, out.dtype).tobytes()
        self.job.out, self.job.item_size = cnp.PyArray_BYTES(out), len(one)
        memcpy(self.job.one, <const char*>one, len(one))
        self.search(MASK)

    def counts(self):
        return self.count_by_task(COUNTS).sum(axis=1)

    def indices(self, Py_ssize_t max_pairs):
        """The offsets and the indices, or None if there are too many."""
        self.job.hits.resize(self.tasks)
        start_tally(&self.job.tally, max_pairs)
        cdef cnp.ndarray counts = self.count_by_task(INDICES)
        if is_over_limit(&self.job.tally):
            self.job.hits.clear()
            return None
        cdef Py_ssize_t width = self.job.boxes.count, ranges = self.job.ranges.size(), box, share
        cdef cnp.ndarray offsets = np.zeros(self.job.frames * width + 1, np.int64)
        cdef int64_t* count
        cdef int64_t total = 0
        # Each count becomes the place where that task writes that box's points.
        for box in range(self.job.frames * width):
            for share in range(ranges):
                count = <int64_t*>cnp.PyArray_DATA(counts) + (box // width * ranges + share) * width + box % width
                count[0], total = total, total + count[0]
            (<int64_t*>cnp.PyArray_DATA(offsets))[box + 1] = total
        cdef cnp.ndarray indices = np.empty(total, np.int64)
        self.job.out = cnp.PyArray_BYTES(indices)
        run(scatter_task, &self.job, self.tasks, self.team, 0)
        return offsets, indices
