"""Prepare polygons: as signed pieces for areas, or as their own edges for points and gradients."""

cimport numpy as cnp
from libc.math cimport INFINITY, copysign, fabs
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset
from libcpp.atomic cimport atomic
from libcpp.vector cimport vector

from fastgeom._drivers.common.arena cimport allocate
from fastgeom._drivers.common.arguments cimport data_of, holds_float32
from fastgeom._drivers.common.team cimport FINISHED, OUT_OF_MEMORY, STOPPED, Outcome, Team, Worker, is_cancelled, run
from fastgeom._drivers.polygons.chains cimport find_chains
from fastgeom._drivers.polygons.records cimport Space, free_extras, lay_out, write_edges, write_pieces
from fastgeom._drivers.polygons.rings cimport Rings, corner_at, corner_count, is_ring, part_count
from fastgeom._drivers.polygons.sweep cimport NO_MEMORY, NONE, TOO_TANGLED, Failure, Sweep, cut_into_pieces
from fastgeom._kernels.compiler cimport static_assert
from fastgeom._kernels.fitting.table cimport Vector2
from fastgeom._kernels.polygons.table cimport (
    BUNDLE, MAX_CORNERS, MAX_CROSSINGS, Edges, Header, Pieces, Prepared, area_noise,
)

import numpy as np

cnp.import_array()

cdef enum:
    TASK_CORNERS = 1 << 11
    SWEEP_SPACING = 2  # keeps the threads' sweeps off each other's cache lines

max_corners = MAX_CORNERS

cdef cppclass Job:
    Rings rings  # of all polygons
    const int64_t* first_rings  # of each polygon
    vector[Py_ssize_t] task_starts
    bint as_pieces
    Header* headers
    Space* spaces  # of each task
    vector[Sweep] sweeps
    atomic[Py_ssize_t] first_tangle


cdef Py_ssize_t measure_outline(const Rings* rings, Header* header) noexcept nogil:
    """Set the bounds, and the length along the axes. Return the number of corners that belong to rings."""
    cdef double left = INFINITY, bottom = INFINITY, right = -INFINITY, top = -INFINITY, length = 0
    cdef Py_ssize_t ring, i, count = 0
    cdef Vector2 corner, before
    for ring in range(rings.count):
        if is_ring(rings, ring):
            before = corner_at(rings, rings.starts[ring + 1] - 1)
            count += rings.starts[ring + 1] - rings.starts[ring]
            for i in range(rings.starts[ring], rings.starts[ring + 1]):
                corner = corner_at(rings, i)
                left, right = min(left, corner.x), max(right, corner.x)
                bottom, top = min(bottom, corner.y), max(top, corner.y)
                length, before = length + (fabs(corner.x - before.x) + fabs(corner.y - before.y)), corner
    header.left, header.bottom, header.right, header.top, header.length = left, bottom, right, top, length
    return count


cdef double area_of(const Pieces* pieces, Py_ssize_t count) noexcept nogil:
    """The signed trapezoids below the pieces, added with their rounding errors."""
    cdef double total = 0, error = 0, part, width, before
    cdef const Pieces* bundle
    cdef Py_ssize_t start = 0, i
    while start < count:
        bundle, part = &pieces[start // BUNDLE], 0
        for i in range(min(count - start, <Py_ssize_t>BUNDLE)):
            width = bundle.stop[i] - bundle.start[i]
            part += copysign(width, bundle.sign[i]) * (bundle.height[i] + 0.5 * width * bundle.slope[i])
        before, total, start = total, total + part, start + BUNDLE
        error += (before - (total - (total - before))) + (part - (total - before))
    return total + error


cdef void make_empty(Header* header, const Rings* rings) noexcept nogil:
    cdef bint is_padding = corner_count(rings) > 0
    cdef Py_ssize_t i
    for i in range(rings.starts[0], rings.starts[rings.count]):
        is_padding &= corner_at(rings, i).x == 0 and corner_at(rings, i).y == 0
    memset(header, 0, sizeof(Header))
    header.length = 0 if is_padding else -1


cdef Failure prepare_one(const Rings* rings, Header* header, Space* space, Sweep* sweep) noexcept nogil:
    """With no sweep, prepare the edges."""
    cdef Py_ssize_t corners = measure_outline(rings, header)
    cdef Failure failure
    header.area, header.is_cancelled = 0, is_cancelled
    if not (header.left < header.right and header.bottom < header.top):
        make_empty(header, rings)
        return NONE
    if not sweep:
        header.prepared = write_edges(space, rings, corners)
        return NONE if header.prepared else NO_MEMORY
    if not find_chains(rings, Vector2(header.left, header.bottom), &sweep.segments, &sweep.chains):
        return NO_MEMORY
    failure = cut_into_pieces(sweep, part_count(rings), rings.count)
    if failure != NONE:
        return failure
    header.area = area_of(sweep.pieces.data, sweep.piece_count)
    if not header.area > area_noise(header, header) / 4:  # an outline that only goes there and back
        make_empty(header, rings)
        return NONE
    header.prepared = write_pieces(space, sweep.pieces.data, sweep.piece_count)
    return NONE if header.prepared else NO_MEMORY


cdef inline Rings rings_of(const Job* job, Py_ssize_t polygon) noexcept nogil:
    cdef Rings rings = job.rings
    cdef Py_ssize_t first = job.first_rings[polygon]
    rings.starts, rings.count = rings.starts + first, job.first_rings[polygon + 1] - first
    rings.starts_part = rings.starts_part + first if rings.starts_part else NULL
    return rings


cdef Outcome prepare_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Sweep* sweep = &job.sweeps[worker.slot * SWEEP_SPACING] if job.as_pieces else NULL
    cdef Rings rings
    cdef Py_ssize_t i, start = job.task_starts[task], stop = job.task_starts[task + 1], known
    cdef Failure failure
    for i in range(start, stop):
        rings = rings_of(job, i)
        failure = prepare_one(&rings, &job.headers[i], &job.spaces[task], sweep)
        known = job.first_tangle.load()
        while failure == TOO_TANGLED and i < known and not job.first_tangle.compare_exchange_weak(known, i):
            pass
        if failure != NONE:
            return OUT_OF_MEMORY if failure == NO_MEMORY else STOPPED
    return FINISHED


cdef class Store:
    """The memory that the headers of some polygons point into. Use an instance for one call of `prepare`."""

    cdef readonly cnp.ndarray points
    cdef readonly double pair_cost
    cdef vector[Space] spaces
    cdef object memory

    def __init__(self, cnp.ndarray points):
        self.points = points

    def __dealloc__(self):
        cdef size_t i
        for i in range(self.spaces.size()):
            free_extras(&self.spaces[i])

    def prepare(self, name, cnp.ndarray rings, cnp.ndarray polygons, starts_part, bint as_pieces, Team team):
        """Return the headers, from the checked offsets of the rings and polygons, and a mask of rings or None."""
        static_assert(sizeof(Header) == 8 * sizeof(double))
        cdef Job job
        cdef Py_ssize_t count = len(polygons) - 1, i, due = 0, work, size = 0
        cdef Rings own
        cdef vector[Py_ssize_t] offsets
        cdef Prepared head
        cdef double* base
        cdef cnp.ndarray headers = np.empty((count, 8))
        job.rings = Rings(
            cnp.PyArray_BYTES(self.points), holds_float32(self.points), <int64_t*>cnp.PyArray_DATA(rings),
            <uint8_t*>data_of(starts_part), 0,
        )
        job.first_rings, job.as_pieces = <int64_t*>cnp.PyArray_DATA(polygons), as_pieces
        for i in range(count):
            work = job.rings.starts[job.first_rings[i]] + 4 * i
            if work >= due:
                job.task_starts.push_back(i)
                offsets.push_back(size)
                due = work + TASK_CORNERS
            own = rings_of(&job, i)
            if as_pieces:
                size += lay_out(&head, corner_count(&own), sizeof(Pieces), False)
            else:
                size += lay_out(&head, corner_count(&own), sizeof(Edges), part_count(&own) > 1)
        job.task_starts.push_back(count)
        offsets.push_back(size)
        self.memory = allocate(size * sizeof(double), <char**>&base)
        for i in range(offsets.size() - 1):
            self.spaces.push_back(Space(base + offsets[i], base + offsets[i + 1], NULL))
        job.headers = <Header*>cnp.PyArray_DATA(headers)
        job.spaces = self.spaces.data()
        job.sweeps.resize(team.size * SWEEP_SPACING)
        job.first_tangle.store(count)
        run(prepare_task, &job, self.spaces.size(), team.with_long_steps(), 0)
        if job.first_tangle.load() < count:
            raise ValueError(
                f"polygon {job.first_tangle.load()} of {name} crosses itself over {<int>MAX_CROSSINGS:,} times; are "
                "its corners in their order along the outline?"
            )
        self.pair_cost = 16 + 2.0 * len(self.points) / max(count, 1)
        return headers
