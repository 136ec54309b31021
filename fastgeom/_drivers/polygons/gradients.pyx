"""The derivatives of a polygon's area, and of the area that it shares with another, by each of its corners.

Moving an edge a little to one side turns the strip that it sweeps from inside to outside, or the reverse. So each edge
needs to know what is inside just to its left and just to its right. Where those two disagree, as on a shared side,
each counts half.
"""

cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.math cimport fabs
from libcpp.algorithm cimport sort

from fastgeom._drivers.common.boxes cimport Boxes, shapes_of
from fastgeom._drivers.common.dispatch cimport kernels
from fastgeom._drivers.common.team cimport FINISHED, PAUSED, Outcome, Team, Worker, run, should_pause
from fastgeom._kernels.compiler cimport ceil_div
from fastgeom._kernels.fitting.table cimport Vector2
from fastgeom._kernels.polygons.table cimport BUNDLE, Crossings, Edges, Header, Line, header_at
from fastgeom._kernels.shapes.table cimport Shapes

cnp.import_array()

cdef enum:
    TASK_CORNERS = 1 << 10

cdef struct Job:
    Shapes own, other
    Py_ssize_t corners, per_task, room
    Vector2* of_shared
    Vector2* of_own

# The integrals of 1 and of 2 t, along an edge.
cdef struct Moments:
    double length, twice_first


cdef inline void add_stretch(Moments* moments, double start, double stop, double weight) noexcept nogil:
    moments.length += weight * (stop - start)
    moments.twice_first += weight * (stop - start) * (stop + start)


cdef void integrate(Crossings own, Crossings other, double weight, Moments* of_shared, Moments* of_own) noexcept nogil:
    """Along one side of an edge. A strip that is inside its own polygon is lost, and any other gained."""
    cdef double start = 0, stop
    sort(own.places, own.places + own.count)
    sort(other.places, other.places + other.count)
    own.places[own.count] = other.places[other.count] = 1
    if own.starts_inside:
        weight = -weight
    while start < 1:
        stop = min(own.places[0], other.places[0])
        add_stretch(of_own, start, stop, weight)
        add_stretch(of_shared, start, stop, weight * other.starts_inside)
        if own.places[0] == stop:
            own.places, weight = own.places + 1, -weight
        else:
            other.places, other.starts_inside = other.places + 1, not other.starts_inside
        start = stop


cdef inline double span_of(const Header* polygon) noexcept nogil:
    return max(polygon.right - polygon.left, polygon.top - polygon.bottom)


cdef inline Line line_of(const Header* polygon, Py_ssize_t edge) noexcept nogil:
    cdef const Edges* edges = <const Edges*>(polygon.prepared + 1) + edge // BUNDLE
    cdef double x = edges.x[0][edge % BUNDLE], y = edges.y[0][edge % BUNDLE]
    return Line(x, y, edges.x[1][edge % BUNDLE] - x, edges.y[1][edge % BUNDLE] - y, 4 * DBL_EPSILON * span_of(polygon))


cdef inline double sign_at_corner(Line line, Line neighbour, bint yields_ties) noexcept nogil:
    """The tip of a spike moves two edges that lie on each other. The shorter turns back what the longer has turned."""
    cdef double along = line.dx * neighbour.dx + line.dy * neighbour.dy, square = line.dx * line.dx + line.dy * line.dy
    cdef double across = line.dx * neighbour.dy - line.dy * neighbour.dx
    cdef bint is_in_line = fabs(across) <= line.tolerance * (fabs(line.dx) + fabs(line.dy))
    return -1 if is_in_line and (-along > square or yields_ties and -along == square) else 1


cdef inline void move_ends(Vector2* first, Vector2* last, Line line, Moments moments, Vector2 signs) noexcept nogil:
    """The point at t moves with the edge's two corners, by the weights 1 - t and t."""
    cdef double at_start = signs.x * (moments.length - moments.twice_first / 2)
    cdef double at_end = signs.y * moments.twice_first / 2
    first.x, first.y = first.x - line.dy * at_start, first.y + line.dx * at_start
    last.x, last.y = last.x - line.dy * at_end, last.y + line.dx * at_end


cdef Py_ssize_t add_edge(const Job* job, Py_ssize_t pair, Py_ssize_t edge, double* scratch) noexcept nogil:
    """Return the effort."""
    cdef const Header* own = header_at(&job.own, pair)
    cdef const Header* other = header_at(&job.other, pair)
    cdef Crossings crossings[4]
    cdef Moments of_shared = Moments(0, 0), of_own = Moments(0, 0)
    cdef int side
    if own.length <= 0:
        return 1
    cdef Line line = line_of(own, edge)
    cdef Py_ssize_t before = (edge or job.corners) - 1, after = edge + 1 if edge + 1 < job.corners else 0
    cdef Vector2 signs = Vector2(
        sign_at_corner(line, line_of(own, before), True), sign_at_corner(line, line_of(own, after), False)
    )
    if not line.dx * line.dx + line.dy * line.dy > 0:
        return 1
    for side in range(4):
        crossings[side] = Crossings(scratch + side * job.room, 0, False)
    kernels().polygons.cross(own.prepared, line, &crossings[0])
    if other.length > 0:
        line.tolerance += 4 * DBL_EPSILON * span_of(other)
        kernels().polygons.cross(other.prepared, line, &crossings[2])
    for side in range(2):
        integrate(crossings[side], crossings[2 + side], 0.5 - side, &of_shared, &of_own)
    cdef Py_ssize_t first = pair * job.corners + edge, last = pair * job.corners + after
    move_ends(&job.of_shared[first], &job.of_shared[last], line, of_shared, signs)
    move_ends(&job.of_own[first], &job.of_own[last], line, of_own, signs)
    return 32 + job.room // 8


cdef Outcome gradient_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef const Job* job = <Job*>context
    cdef Py_ssize_t start = task * job.per_task, edges = min(job.per_task, job.own.count - start) * job.corners, effort
    while worker.cursor < edges:
        effort = add_edge(
            job, start + worker.cursor // job.corners, worker.cursor % job.corners, <double*>worker.scratch
        )
        worker.cursor += 1
        if should_pause(worker, effort):
            return PAUSED
    return FINISHED


def fill_area_gradients(Boxes own, Boxes other, cnp.ndarray of_shared, cnp.ndarray of_own, Team team):
    """Add to two float64 arrays of shape (pairs, corners, 2). The polygons are single rings, prepared as edges."""
    cdef Job job
    job.own, job.other, job.corners = shapes_of(own), shapes_of(other), of_own.shape[1]
    job.per_task = ceil_div(TASK_CORNERS, max(job.corners, 1))
    job.room = max(job.corners, len(other.numbers) // max(len(other), 1)) + 2
    job.of_shared, job.of_own = <Vector2*>cnp.PyArray_DATA(of_shared), <Vector2*>cnp.PyArray_DATA(of_own)
    run(gradient_task, &job, ceil_div(job.own.count, job.per_task), team, 4 * job.room * sizeof(double))
