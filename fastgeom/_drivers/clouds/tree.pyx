"""A k-d tree over each frame's finite points.

It is cut at exact ranks, so it has the same shape for any spread of points, and all leaves but the last are full.
Points that tie on an axis stay in the order of their rows.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, NAN
from libc.string cimport memcpy

from fastgeom._drivers.clouds.frames cimport frame_at, frames_of
from fastgeom._drivers.clouds.splitting cimport STRETCH, Point, split
from fastgeom._drivers.common.arena cimport allocate, reserve
from fastgeom._drivers.common.team cimport FINISHED, PAUSED, Outcome, Team, Worker, alone, run, should_pause
from fastgeom._kernels.clouds.table cimport BRANCHES, LEAF_POINTS, Branch, Cloud, Leaf, read_place
from fastgeom._kernels.compiler cimport ceil_div, static_assert

cnp.import_array()

cdef enum:
    SHORTEST_PART = 1 << 10  # points
    LONGEST_PART = 1 << 16  # that one task turns into leaves
    LONG_SPLIT = 1 << 22  # more points are cut on the calling thread, which sees Ctrl-C

cdef struct Job:
    const Frames* frames
    CloudTree* trees
    Py_ssize_t room  # points in each frame
    Point* points
    Point* spare
    Py_ssize_t span, parts  # a task has one of a frame's `parts` runs of `span` points


cdef Outcome read_task(void* context, Py_ssize_t frame, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Cloud cloud = frame_at(job.frames, frame)
    cdef Point* points = job.points + frame * job.room
    cdef Py_ssize_t row, count = job.trees[frame].count
    while worker.cursor < cloud.count:
        for row in range(worker.cursor, min(worker.cursor + STRETCH, cloud.count)):
            points[count].row = <double>row
            count += read_place(&cloud, row, points[count].place)
        worker.cursor, job.trees[frame].count = worker.cursor + STRETCH, count
        if should_pause(worker, min(cloud.count, <Py_ssize_t>STRETCH)):
            return PAUSED
    return FINISHED


cdef Outcome split_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t frame = task // job.parts, start = task % job.parts * job.span
    cdef Py_ssize_t count = min(job.trees[frame].count - start, job.span), first = frame * job.room + start
    if count > job.span // 2:
        split(job.points + first, job.spare + first, count, job.span // 2, worker)
    elif count > 0:
        memcpy(job.spare + first, job.points + first, count * sizeof(Point))
    return FINISHED


cdef void fill_leaf(CloudTree* tree, Py_ssize_t number, const Point* points, Py_ssize_t count) noexcept nogil:
    cdef Leaf leaf  # the points may lie where it goes
    cdef Branch* parent = &tree.levels[0][number // BRANCHES]
    cdef int axis, slot = number % BRANCHES
    cdef Py_ssize_t i
    cdef double low[3]
    cdef double high[3]
    for axis in range(3):
        low[axis], high[axis] = INFINITY, -INFINITY
    for i in range(count):
        leaf.row[i] = points[i].row
        for axis in range(3):
            leaf.place[axis][i] = points[i].place[axis]
            low[axis], high[axis] = min(low[axis], points[i].place[axis]), max(high[axis], points[i].place[axis])
    for i in range(count, LEAF_POINTS):
        leaf.place[0][i], leaf.place[1][i], leaf.place[2][i], leaf.row[i] = NAN, NAN, NAN, INFINITY
    for axis in range(3):
        parent.low[axis][slot], parent.high[axis][slot] = low[axis], high[axis]
    parent.first_row[slot], tree.leaves[number] = leaf.row[0], leaf


cdef void make_leaves(
    CloudTree* tree, Point* points, Point* spare, Py_ssize_t start, Py_ssize_t span, Worker* worker
) noexcept nogil:
    cdef Py_ssize_t count = min(tree.count - start, span)
    if count <= 0 or worker.has_raised:
        return
    if count <= LEAF_POINTS:
        fill_leaf(tree, start // LEAF_POINTS, points + start, count)
        return
    if count > span // 2:
        split(points + start, spare + start, count, span // 2, worker)
        points, spare = spare, points
    make_leaves(tree, points, spare, start, span // 2, worker)
    make_leaves(tree, points, spare, start + span // 2, span // 2, worker)


cdef Outcome leaves_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t frame = task // job.parts, first = frame * job.room
    make_leaves(&job.trees[frame], job.points + first, job.spare + first, task % job.parts * job.span, job.span, worker)
    return FINISHED


cdef void enclose(Branch* parent, int slot, const Branch* child) noexcept nogil:
    """With no child, the slot is spare."""
    cdef int axis, i
    parent.first_row[slot] = INFINITY
    for axis in range(3):
        parent.low[axis][slot], parent.high[axis][slot] = INFINITY, -INFINITY
    for i in range(BRANCHES if child else 0):
        parent.first_row[slot] = min(parent.first_row[slot], child.first_row[i])
        for axis in range(3):
            parent.low[axis][slot] = min(parent.low[axis][slot], child.low[axis][i])
            parent.high[axis][slot] = max(parent.high[axis][slot], child.high[axis][i])


cdef void grow_branches(CloudTree* tree) noexcept nogil:
    cdef Py_ssize_t i, children = ceil_div(tree.count, LEAF_POINTS), width
    cdef int level = 0
    while True:
        width = ceil_div(children, BRANCHES)
        for i in range(0 if level else children, width * BRANCHES):
            enclose(
                &tree.levels[level][i // BRANCHES], i % BRANCHES, &tree.levels[level - 1][i] if i < children else NULL
            )
        if width <= 1:
            break
        tree.levels[level + 1] = tree.levels[level] + width
        children, level = width, level + 1
    tree.top = level


@cython.final
cdef class Forest:
    """The trees of float32 or float64 points of shape (frames, count, 3)."""

    def __init__(self, cnp.ndarray points, Team team):
        static_assert(sizeof(Leaf) == LEAF_POINTS * sizeof(Point))
        self.points, self.frames = points, frames_of(points)
        self.leaves = ceil_div(self.frames.first.count, LEAF_POINTS)
        self.branches = ceil_div(self.leaves, BRANCHES)
        cdef Py_ssize_t frames = self.frames.count, frame, size = 0, width = self.branches
        while width > 1:
            width = ceil_div(width, BRANCHES)
            self.branches += width
        cdef Py_ssize_t leaves_at = reserve(&size, frames * self.leaves * sizeof(Leaf))
        cdef Py_ssize_t branches_at = reserve(&size, frames * self.branches * sizeof(Branch))
        cdef char* base
        self.memory = allocate(size, &base)
        self.trees.resize(frames)
        for frame in range(frames):
            self.trees[frame].count = 0
            self.trees[frame].leaves = <Leaf*>(base + leaves_at) + frame * self.leaves
            self.trees[frame].levels[0] = <Branch*>(base + branches_at) + frame * self.branches

        cdef Job job = Job(
            &self.frames, self.trees.data(), self.leaves * LEAF_POINTS, <Point*>(base + leaves_at), NULL, LEAF_POINTS, 1
        )
        spare_memory = allocate(frames * job.room * sizeof(Point), <char**>&job.spare)
        run(read_task, &job, frames, team, 0)
        while job.span < job.room:
            job.span *= 2
        while job.span > LONGEST_PART or job.span > SHORTEST_PART and 1 < team.size and frames * job.parts < team.size:
            run(split_task, &job, frames * job.parts, alone() if job.span > LONG_SPLIT else team, 0)
            job.points, job.spare, job.span = job.spare, job.points, job.span // 2
            job.parts = ceil_div(job.room, job.span)
        run(leaves_task, &job, frames * job.parts, team, 0)
        del spare_memory
        with nogil:
            for frame in range(frames):
                grow_branches(&self.trees[frame])

    def counts(self):
        """Return each frame's number of finite points."""
        return [self.trees[frame].count for frame in range(self.frames.count)]
