"""One box for each kept box and those that it owns: their weighted mean, or the minimum-area rectangle round them."""

cimport numpy as cnp
from libc.math cimport INFINITY, atan2, cos, fabs, floor, sin
from libc.stdint cimport int32_t, int64_t

from fastgeom._drivers.common.boxes cimport Boxes, shapes_of
from fastgeom._drivers.common.team cimport (
    FINISHED, OUT_OF_MEMORY, PAUSED, Outcome, Team, Worker, alone, is_interrupted, run, should_pause,
)
from fastgeom._drivers.fitting.enclosure cimport LONG_SET, HullScratch, enclose, should_stop
from fastgeom._kernels.compiler cimport ceil_div, prefetch
from fastgeom._kernels.fitting.table cimport Vector2
from fastgeom._kernels.scalar.enclosure cimport Enclosure
from fastgeom._kernels.scalar.vectors cimport cross, difference, dot
from fastgeom._kernels.shapes.table cimport (
    AXIS_BOX, PRISM, QUADRILATERAL, RECTANGLE, Geometry, RowFormat, Shapes, has_height, lacks_this_job, number_at,
    set_number,
)

import itertools

import numpy as np

cnp.import_array()

cdef enum:
    GROUPS_PER_TASK = 128

# A worker's scratch holds these three rows, each as long as the boxes' are.
cdef struct Rows:
    double* winner  # it becomes the result
    double* member
    double* sums

cdef struct Job:
    Shapes boxes
    int columns
    bint encloses
    const int64_t* kept
    Py_ssize_t kept_count, largest_group
    const int64_t* owners
    const double* weights  # NULL for equal ones
    int32_t* members  # the rows, sorted by owner
    int32_t* ends  # the members of row i run from ends[i] to ends[i + 1]
    char* out

cdef int CORNER_ORDERS[24][4]
CORNER_ORDERS[:] = list(itertools.permutations(range(4)))


cdef Outcome group_task(void* context, Py_ssize_t _, Worker* worker) noexcept nogil:
    """A counting sort by owner. `ends` starts as zeros, and has two entries more than the rows."""
    cdef Job* job = <Job*>context
    cdef Py_ssize_t row, count = job.boxes.count
    for row in range(count):
        job.ends[job.owners[row] + 2] += job.owners[row] >= 0
    for row in range(2, count + 2):
        job.largest_group = max(job.largest_group, job.ends[row])
        job.ends[row] += job.ends[row - 1]
    for row in range(count):
        if is_interrupted(worker, 1):
            break
        if job.owners[row] >= 0:
            job.members[job.ends[job.owners[row] + 1]] = <int32_t>row
            job.ends[job.owners[row] + 1] += 1
    return FINISHED


cdef inline void mirror_angle(const Job* job, double* row) noexcept nogil:
    """Between an anticlockwise row and a clockwise one."""
    if job.boxes.format.negates_angle:
        row[job.boxes.format.angle_column] = 0 - row[job.boxes.format.angle_column]


cdef inline bint has_angle(Geometry geometry) noexcept nogil:
    return geometry == RECTANGLE or geometry == PRISM


cdef inline void load_row(const Job* job, Py_ssize_t row, double* out) noexcept nogil:
    cdef int column
    for column in range(job.columns):
        out[column] = number_at(&job.boxes, row, column)
    mirror_angle(job, out)


cdef inline double within_a_few_turns(double angle) noexcept nogil:
    """A remainder by a rounded pi would drift, so a large angle goes through its sine and cosine."""
    return angle if fabs(angle) < 100 else atan2(sin(angle), cos(angle))


cdef inline void box_offsets(double* box, const double* winner, RowFormat format, int columns) noexcept nogil:
    """Rewrite a box by quarter turns so that its corners are nearest the winner's, and then subtract the winner."""
    cdef int width = format.width_column, column
    cdef double turn = within_a_few_turns(box[format.angle_column]) - within_a_few_turns(winner[format.angle_column])
    cdef double right_angle = 1.5707963267948966  # M_PI_2 is not standard C++, and Windows lacks it
    cdef double quarter_turns = floor(turn / right_angle + 0.5), rest = turn - quarter_turns * right_angle
    cdef bint is_odd = quarter_turns != 2 * floor(quarter_turns / 2)
    # The corners are nearest where cos(rest) times this product of sizes is largest. The nearest angle may not win.
    cdef double agreement = box[width + is_odd] * winner[width] + box[width + 1 - is_odd] * winner[width + 1]
    cdef double if_swapped = box[width + 1 - is_odd] * winner[width] + box[width + is_odd] * winner[width + 1]
    if if_swapped > agreement and fabs(sin(rest)) * if_swapped > cos(rest) * agreement:
        quarter_turns, is_odd = quarter_turns + (1 if rest > 0 else -1), not is_odd
    if is_odd:
        box[width], box[width + 1] = box[width + 1], box[width]
    for column in range(columns):
        box[column] -= winner[column]
    box[format.angle_column] = turn - quarter_turns * right_angle


cdef inline void corner_offsets(double* quad, const double* winner) noexcept nogil:
    """Put the corners in the order that is nearest the winner's, by squared distance, and then subtract the winner."""
    cdef Vector2 offsets[4][4]
    cdef double costs[4][4]
    cdef double cost, min_cost = INFINITY
    cdef int i, j, best = 0
    cdef const int* order
    for i in range(4):
        for j in range(4):
            offsets[i][j] = Vector2(quad[2 * j] - winner[2 * i], quad[2 * j + 1] - winner[2 * i + 1])
            costs[i][j] = dot(offsets[i][j], offsets[i][j])
    for i in range(24):
        order = CORNER_ORDERS[i]
        cost = (costs[0][order[0]] + costs[1][order[1]]) + (costs[2][order[2]] + costs[3][order[3]])
        best, min_cost = i if cost < min_cost else best, min(cost, min_cost)
    for i in range(4):
        j = CORNER_ORDERS[best][i]
        quad[2 * i], quad[2 * i + 1] = offsets[i][j].x, offsets[i][j].y


cdef void average(const Job* job, const int32_t* members, Py_ssize_t count, Rows rows, Worker* worker) noexcept nogil:
    """Add the members' mean offset to the winner. Offsets keep their digits at map coordinates."""
    cdef Geometry geometry = job.boxes.format.geometry
    cdef double* winner = rows.winner
    cdef double* row = rows.member
    cdef double* sums = rows.sums
    cdef double weight, total = 0
    cdef Py_ssize_t i
    cdef int column
    if has_angle(geometry):
        winner[job.boxes.format.angle_column] = within_a_few_turns(winner[job.boxes.format.angle_column])
    for column in range(job.columns):
        sums[column] = 0
    for i in range(count):
        if should_stop(worker, i):
            return
        load_row(job, members[i], row)
        if has_angle(geometry):
            box_offsets(row, winner, job.boxes.format, job.columns)
        elif geometry == QUADRILATERAL:
            corner_offsets(row, winner)
        elif geometry == AXIS_BOX:
            for column in range(job.columns):
                row[column] -= winner[column]
        else:
            lacks_this_job()
        weight = job.weights[members[i]] if job.weights else 1
        total += weight
        for column in range(job.columns):
            sums[column] += weight * row[column]
    for column in range(job.columns if total > 0 else 0):
        winner[column] += sums[column] / total


cdef inline void write_corners(Vector2* out, Enclosure box) noexcept nogil:
    cdef double along, across
    cdef int i
    for i in range(4):
        along, across = box.width * (0.5 if 0 < i < 3 else -0.5), box.height * (0.5 if i > 1 else -0.5)
        out[i].x = box.centre.x + (along * box.direction.x - across * box.direction.y)
        out[i].y = box.centre.y + (along * box.direction.y + across * box.direction.x)


cdef inline Enclosure footprint_of(const double* box, RowFormat format, Vector2 origin) noexcept nogil:
    cdef double angle = box[format.angle_column]
    return Enclosure(
        difference(Vector2(box[0], box[1]), origin), Vector2(cos(angle), sin(angle)),
        max(box[format.width_column], 0.0), max(box[format.width_column + 1], 0.0),
    )


cdef bint enclose_quadrilaterals(
    const Job* job, const int32_t* members, Py_ssize_t count, double* winner, HullScratch* scratch, Worker* worker
) noexcept nogil:
    cdef Vector2* corners = <Vector2*>winner
    cdef Enclosure around
    cdef Py_ssize_t i
    for i in range(count):
        if should_stop(worker, i):
            return False
        load_row(job, members[i], <double*>&scratch.points[4 * i])
    if not enclose(&around, scratch, difference(corners[1], corners[0]), worker):
        return False
    write_corners(corners, around)
    return True


cdef void enclose_ends(
    const Job* job, const int32_t* members, Py_ssize_t count, Rows rows, Worker* worker
) noexcept nogil:
    """Where a member's ends are in the wrong order, the first stands for both."""
    cdef double* ends = rows.winner
    cdef Py_ssize_t i
    cdef int axis
    for i in range(count):
        if should_stop(worker, i):
            return
        load_row(job, members[i], rows.member)
        for axis in range(2):
            ends[axis] = min(ends[axis], rows.member[axis])
            ends[2 + axis] = max(ends[2 + axis], rows.member[axis], rows.member[2 + axis])


cdef bint enclose_boxes(
    const Job* job, const int32_t* members, Py_ssize_t count, Rows rows, HullScratch* scratch, Worker* worker
) noexcept nogil:
    """Work from the winner's position, so that map coordinates cost no digits."""
    cdef RowFormat format = job.boxes.format
    cdef double* winner = rows.winner
    cdef double* row = rows.member
    cdef Vector2 origin = Vector2(winner[0], winner[1]), heading = footprint_of(winner, format, origin).direction
    cdef double below_z = 0.5 if format.z_is_centre else 0, bottom = INFINITY, top = -INFINITY, height
    cdef Enclosure around
    cdef Py_ssize_t i
    for i in range(count):
        if should_stop(worker, i):
            return False
        load_row(job, members[i], row)
        write_corners(&scratch.points[4 * i], footprint_of(row, format, origin))
        if has_height(&job.boxes):
            height = max(row[5], 0.0)
            bottom = min(bottom, (row[2] - winner[2]) - below_z * height)
            top = max(top, (row[2] - winner[2]) + (1 - below_z) * height)
    if not enclose(&around, scratch, heading, worker):
        return False
    winner[0], winner[1] = origin.x + around.centre.x, origin.y + around.centre.y
    winner[format.width_column], winner[format.width_column + 1] = around.width, around.height
    winner[format.angle_column] = within_a_few_turns(winner[format.angle_column]) + atan2(
        cross(heading, around.direction), dot(heading, around.direction)
    )
    if has_height(&job.boxes):
        winner[2], winner[5] = winner[2] + (bottom + below_z * (top - bottom)), top - bottom
    return True


cdef bint merge_group(const Job* job, Py_ssize_t kept, Rows rows, HullScratch* scratch, Worker* worker) noexcept nogil:
    cdef const int32_t* members = job.members + job.ends[kept]
    cdef Py_ssize_t i, count = job.ends[kept + 1] - job.ends[kept]
    cdef Geometry geometry = job.boxes.format.geometry
    for i in range(min(count, 32)):
        prefetch(job.boxes.data + members[i] * job.boxes.stride)
    load_row(job, kept, rows.winner)
    if count == 1 and not (geometry == QUADRILATERAL and job.encloses):
        return True
    if not job.encloses:
        average(job, members, count, rows, worker)
    elif geometry == AXIS_BOX:
        enclose_ends(job, members, count, rows, worker)
    elif not scratch.points.resize(4 * count):
        return False
    elif geometry == QUADRILATERAL:
        return enclose_quadrilaterals(job, members, count, rows.winner, scratch, worker)
    elif has_angle(geometry):
        return enclose_boxes(job, members, count, rows, scratch, worker)
    else:
        lacks_this_job()
    return True


cdef Outcome merge_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef const Job* job = <Job*>context
    cdef Py_ssize_t start = task * GROUPS_PER_TASK, group, kept
    cdef double* row = <double*>worker.scratch
    cdef Rows rows = Rows(row, row + job.columns, row + 2 * job.columns)
    cdef HullScratch scratch
    cdef int column
    for group in range(start + worker.cursor, min(start + GROUPS_PER_TASK, job.kept_count)):
        worker.cursor, kept = group + 1 - start, job.kept[group]
        if not merge_group(job, kept, rows, &scratch, worker):
            return OUT_OF_MEMORY
        mirror_angle(job, row)
        for column in range(job.columns):
            set_number(job.out, group * job.columns + column, job.boxes.is_float32, row[column])
        if worker.has_raised or should_pause(worker, 16 * (job.ends[kept + 1] - job.ends[kept])):
            return PAUSED
    return FINISHED


def merge(Boxes boxes, cnp.ndarray kept, cnp.ndarray owners, cnp.ndarray weights, bint encloses, Team team):
    """`kept` and `owners` are trusted as indices, so they must be checked copies that no other thread can change."""
    cdef Job job
    job.boxes, job.columns, job.encloses = shapes_of(boxes), boxes.format.columns, encloses
    job.kept, job.kept_count = <int64_t*>cnp.PyArray_DATA(kept), kept.shape[0]
    job.owners, job.largest_group = <int64_t*>cnp.PyArray_DATA(owners), 0
    job.weights = NULL
    if weights is not None:
        job.weights = <double*>cnp.PyArray_DATA(weights)
    members, ends = np.empty(job.boxes.count, np.int32), np.zeros(job.boxes.count + 2, np.int32)
    out = np.empty((job.kept_count, job.columns), boxes.rows.dtype)
    job.members, job.ends = <int32_t*>cnp.PyArray_DATA(members), <int32_t*>cnp.PyArray_DATA(ends)
    job.out = cnp.PyArray_BYTES(out)
    run(group_task, &job, 1, alone(), 0)
    if 4 * job.largest_group > LONG_SET:
        team = alone()
    run(merge_task, &job, ceil_div(job.kept_count, GROUPS_PER_TASK), team, 3 * job.columns * sizeof(double))
    return out
