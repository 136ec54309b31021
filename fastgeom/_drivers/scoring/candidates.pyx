"""For each shape that chooses, the shapes of its group that it overlaps enough.

Those that choose are sorted by group already, so they need no index, and their lists need no sort.
"""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from fastgeom._drivers.common.arguments cimport data_of
from fastgeom._drivers.common.boxes cimport Boxes, shapes_of, team_to_measure
from fastgeom._drivers.common.dispatch cimport kernels
from fastgeom._drivers.common.sorting cimport bit_length
from fastgeom._drivers.common.tally cimport Tally, add_to_tally, is_over_limit, start_tally
from fastgeom._drivers.common.team cimport (
    FINISHED, OUT_OF_MEMORY, PAUSED, STOPPED, Outcome, Team, Worker, run, should_pause,
)
from fastgeom._drivers.overlap.batches cimport Batch, Walk, list_batch, measure_listed, walk_over
from fastgeom._drivers.overlap.index cimport CANDIDATES, Index, build_index, inset_for
from fastgeom._drivers.overlap.slant cimport needs_strips
from fastgeom._kernels.compiler cimport ceil_div, prefetch
from fastgeom._kernels.enums cimport Measure
from fastgeom._kernels.overlap.table cimport FAN_OUT, Heights, Node
from fastgeom._kernels.ranges cimport Range
from fastgeom._kernels.shapes.table cimport Shapes, float_size, has_height

import numpy as np

cnp.import_array()

cdef enum:
    MAX_BLOCK_BITS = 8
    BLOCK_LEAVES = (1 << MAX_BLOCK_BITS) // FAN_OUT

cdef struct Job:
    Shapes choosers
    bint are_slanted
    Turns turns
    Index targets
    const uint8_t* is_crowd  # by column, or NULL
    double threshold
    Lists lists
    Tally* tally

# What a task has to keep when it pauses. A copy of the block's rows follows it.
cdef struct Progress:
    Node leaves[BLOCK_LEAVES]
    Heights heights[BLOCK_LEAVES]
    Index block  # it has only leaves
    Walk walk
    Batch pairs, with_crowds


cdef void start_block(const Job* job, Progress* progress, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
    cdef Index* block = &progress.block
    cdef const int64_t* rows = job.turns.rows + start
    cdef Py_ssize_t size = job.choosers.format.columns * float_size(job.choosers.is_float32), i
    for i in range(count):
        prefetch(job.choosers.data + rows[min(i + 16, count - 1)] * job.choosers.stride)
        memcpy(<char*>(progress + 1) + i * size, job.choosers.data + rows[i] * job.choosers.stride, size)
        job.lists.ends[start + i] = 0
    block.shapes = Shapes(<char*>(progress + 1), count, size, job.choosers.is_float32, job.choosers.format)
    block.labels, block.is_slanted = <int64_t*>job.turns.groups + start, job.are_slanted
    block.tree.levels[0] = progress.leaves
    block.tree.heights[0] = &progress.heights[0] if has_height(&block.shapes) else NULL
    kernels().overlap.fill_leaves(block.shapes, block.tree.levels[0], block.tree.heights[0])
    for i in range(count):
        if is_cut(&job.turns, start + i):
            progress.leaves[i // FAN_OUT].left[i % FAN_OUT] = INFINITY  # so that it meets nothing
    # The overlap with a crowd is not an IoU.
    cdef double inset = 0 if job.is_crowd else inset_for(&block.shapes, Measure.IOU, job.threshold)
    progress.walk = walk_over(&job.targets, block, Range(0, count), inset, False)


cdef void measure_crowds(const Job* job, Progress* progress) noexcept nogil:
    cdef Batch* pairs = &progress.pairs
    cdef Batch* crowds = &progress.with_crowds
    cdef int places[CANDIDATES]
    cdef int i
    crowds.count = 0
    for i in range(pairs.count):
        crowds.first[crowds.count], crowds.second[crowds.count] = pairs.first[i], pairs.second[i]
        places[crowds.count] = i
        crowds.count += job.is_crowd[job.targets.rows[pairs.second[i]]] != 0
    measure_listed(&progress.walk, crowds, Measure.IOF)
    for i in range(crowds.count):
        pairs.value[places[i]] = crowds.value[i]


cdef bint keep_passing(const Job* job, const Batch* pairs, Buffer[Candidate]* kept, int64_t* counts) noexcept nogil:
    cdef Py_ssize_t size = kept.size, i
    cdef bint passes
    if not kept.resize(size + pairs.count):
        return False
    for i in range(pairs.count):
        kept.data[size] = Candidate(pairs.value[i], job.targets.rows[pairs.second[i]])
        passes = pairs.value[i] > job.threshold
        counts[pairs.first[i]] += passes
        size += passes
    kept.size = size
    return True


cdef Outcome block_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Progress* progress = <Progress*>worker.scratch
    cdef Py_ssize_t start = task << job.lists.block_bits, i
    cdef Py_ssize_t count = min(<Py_ssize_t>1 << job.lists.block_bits, job.turns.count - start)
    cdef Buffer[Candidate]* kept = job.lists.blocks + task
    cdef Py_ssize_t before
    cdef bint has_more = True
    if worker.cursor == 0:
        worker.cursor = 1
        start_block(job, progress, start, count)
    while has_more:
        has_more = list_batch(&progress.walk, &progress.pairs)
        measure_listed(&progress.walk, &progress.pairs, Measure.IOU)
        if job.is_crowd:
            measure_crowds(job, progress)
        before = kept.size
        if not keep_passing(job, &progress.pairs, kept, job.lists.ends + start):
            return OUT_OF_MEMORY
        if not add_to_tally(job.tally, kept.size - before):
            return STOPPED
        if has_more and should_pause(worker, 16 * CANDIDATES):
            return PAUSED
    for i in range(start + 1, start + count):
        job.lists.ends[i] += job.lists.ends[i - 1]
    return FINISHED


cdef class Candidates:
    """`turns` has the rows of `choosers` by group, their groups, and how many of a group get a turn.

    An overlap is the IoU, or with a crowd the share of the chooser. Every array is contiguous. With over
    `max_pairs` candidates, `are_too_many` is set, and there are no lists.
    """

    def __init__(
        self, Boxes choosers, turns, Boxes targets, groups, is_crowd, double threshold, Py_ssize_t max_pairs, Team team
    ):
        cdef Job job
        cdef Tally tally
        cdef Py_ssize_t count = len(choosers)
        cdef int bits = min(bit_length(count // (8 * team.size)), <int>MAX_BLOCK_BITS)
        ends = np.empty(count, np.int64) if len(targets) else np.zeros(count, np.int64)
        self.arrays = turns, ends
        self.blocks.resize(ceil_div(count, <Py_ssize_t>1 << bits))
        self.turns = job.turns = Turns(
            <int64_t*>data_of(turns.rows), <int64_t*>data_of(turns.groups), count, turns.max_per_group
        )
        self.lists = job.lists = Lists(self.blocks.data(), <int64_t*>data_of(ends), bits)
        if not count or not len(targets):
            return
        job.choosers, job.is_crowd, job.threshold = shapes_of(choosers), <uint8_t*>data_of(is_crowd), threshold
        job.are_slanted, job.tally = needs_strips(job.choosers), &tally
        start_tally(&tally, max_pairs)
        memory = build_index(&job.targets, targets, groups, team)
        cdef size_t scratch = sizeof(Progress) + (choosers.format.columns * sizeof(double) << bits)
        try:
            run(block_task, &job, self.blocks.size(), team_to_measure(choosers, team), scratch)
        except BaseException:  # its traceback can keep this object alive for long
            self.blocks.clear()
            raise
        self.are_too_many = is_over_limit(&tally)
        if self.are_too_many:
            self.blocks.clear()
        del memory

    def pairs(self):
        """Return each candidate's row, column and overlap, turn by turn."""
        cdef Py_ssize_t total = 0, turn, i
        cdef CandidateList near
        for i in range(<Py_ssize_t>self.blocks.size()):
            total += self.blocks[i].size
        rows, columns, overlaps = np.empty(total, np.int64), np.empty(total, np.int64), np.empty(total)
        cdef int64_t* row = <int64_t*>data_of(rows)
        cdef int64_t* column = <int64_t*>data_of(columns)
        cdef double* overlap = <double*>data_of(overlaps)
        for turn in range(self.turns.count):
            near = candidates_of(&self.lists, turn)
            for i in range(near.count):
                row[i], column[i], overlap[i] = self.turns.rows[turn], near.items[i].column, near.items[i].overlap
            row, column, overlap = row + near.count, column + near.count, overlap + near.count
        return rows, columns, overlaps

    def prefer(self, cnp.ndarray values):
        """Put float64 values in the place of the overlaps, in the order of `pairs`. A matching then goes by those."""
        cdef const double* value = <double*>data_of(values)
        cdef Py_ssize_t block, i
        for block in range(<Py_ssize_t>self.blocks.size()):
            for i in range(self.blocks[block].size):
                self.blocks[block].data[i].overlap = value[i]
            value += self.blocks[block].size
