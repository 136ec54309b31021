"""Farthest point sampling. Each sample depends on the last, so a task is a whole frame."""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from fastgeom._drivers.clouds.frames cimport Frames, frame_at
from fastgeom._drivers.clouds.tree cimport Forest
from fastgeom._drivers.common.arena cimport allocate, reserve
from fastgeom._drivers.common.dispatch cimport kernels
from fastgeom._drivers.common.team cimport FINISHED, PAUSED, Outcome, Team, Worker, run, should_pause
from fastgeom._kernels.clouds.table cimport (
    BRANCHES, LEAF_POINTS, Branch, Cloud, CloudTree, Gaps, Neighbour, Sampling, read_place,
)
from fastgeom._kernels.compiler cimport ceil_div

cnp.import_array()

cdef double SPARE = -2  # below the gap of any point

cdef struct Job:
    const Frames* frames
    const CloudTree* trees
    Py_ssize_t leaves, branches, start, count
    bint skips_copies
    double* point_gaps
    Gaps* branch_gaps
    int64_t* out


cdef void open_gaps(const CloudTree* tree, const Sampling* gaps) noexcept nogil:
    cdef const Branch* branches = tree.levels[0]
    cdef Py_ssize_t i
    cdef int slot
    for i in range(ceil_div(tree.count, LEAF_POINTS) * LEAF_POINTS):
        gaps.of_points[i] = INFINITY if i < tree.count else SPARE
    for i in range(tree.levels[tree.top] + 1 - branches):
        for slot in range(BRANCHES):
            gaps.levels[0][i].row[slot] = branches[i].first_row[slot]
            gaps.levels[0][i].widest[slot] = INFINITY if branches[i].first_row[slot] < INFINITY else SPARE


cdef Outcome sample_task(void* context, Py_ssize_t frame, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef const CloudTree* tree = &job.trees[frame]
    cdef Cloud cloud = frame_at(job.frames, frame)
    cdef int64_t* samples = job.out + frame * job.count
    cdef double place[3]
    cdef Sampling gaps
    cdef Neighbour widest
    cdef Py_ssize_t effort, i
    if tree.count == 0:
        return FINISHED
    gaps.of_points = job.point_gaps + frame * job.leaves * LEAF_POINTS
    for i in range(tree.top + 1):
        gaps.levels[i] = job.branch_gaps + frame * job.branches + (tree.levels[i] - tree.levels[0])
    if worker.cursor == 0:
        open_gaps(tree, &gaps)
        samples[0] = job.start
        while not read_place(&cloud, samples[0], place) and samples[0] + 1 < cloud.count:
            samples[0] += 1
    while worker.cursor + 1 < job.count:
        read_place(&cloud, samples[worker.cursor], place)
        effort = 0
        widest = kernels().clouds.add_sample(tree, &gaps, place, <double>samples[worker.cursor], &effort)
        if widest.square < 0 or widest.square == 0 and job.skips_copies:
            break
        worker.cursor += 1
        samples[worker.cursor] = <int64_t>widest.row
        if should_pause(worker, effort):
            return PAUSED
    return FINISHED


def fill_samples(Forest forest, Py_ssize_t start, bint skips_copies, cnp.ndarray out, Team team):
    """Fill each frame's row of `out`, from the first finite point at or after `start`, until the points run out."""
    cdef Py_ssize_t size = 0, frames = forest.frames.count
    cdef Py_ssize_t points_at = reserve(&size, frames * forest.leaves * LEAF_POINTS * sizeof(double))
    cdef Py_ssize_t branches_at = reserve(&size, frames * forest.branches * sizeof(Gaps))
    cdef char* base
    memory = allocate(size, &base)
    cdef Job job = Job(
        frames=&forest.frames, trees=forest.trees.data(), leaves=forest.leaves, branches=forest.branches, start=start,
        count=out.shape[1], skips_copies=skips_copies, point_gaps=<double*>(base + points_at),
        branch_gaps=<Gaps*>(base + branches_at), out=<int64_t*>cnp.PyArray_DATA(out),
    )
    run(sample_task, &job, frames if job.count else 0, team, 0)
    del memory
