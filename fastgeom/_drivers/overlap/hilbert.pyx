"""Sort shapes along a Hilbert curve through their centres, so that neighbours in the order are neighbours in space.

Where 3D boxes are stacked, the curve is a Morton curve through all three axes.
"""

from libc.math cimport INFINITY, exp2, log2
from libc.stdint cimport uint16_t, uint32_t

from fastgeom._drivers.common.ordering cimport MAX_PART_BITS, Parts, longest_for_one, part_from, split_on_team
from fastgeom._drivers.common.sorting cimport SmallKeyed, bit_length, counting_sort
from fastgeom._drivers.common.team cimport FINISHED, Outcome, is_interrupted, run
from fastgeom._kernels.compiler cimport ceil_div
from fastgeom._kernels.shapes.table cimport has_height, number_at, real


cdef enum:
    CELL_CAPACITY = 24  # a cell with more shapes than this is sorted again, along a finer curve of its own
    MAX_DEPTH = 64  # of finer curves; it also ends the sort when another thread keeps changing the input
    SAMPLE = 16  # boxes that give the typical proportions
    SPAN_SAMPLE = 256
    TASK_SHAPES = 2048

# The range of the doubled centres.
cdef struct Span:
    double left, right, bottom, top, floor, roof

cdef struct Curve:
    Span span
    double scale, stretch  # from the span to 16 bits, and a further factor on z
    int axes, bits  # of a cell, along each axis

cdef struct Job:
    Shapes given
    int32_t* rows
    Py_ssize_t count, longest
    HilbertScratch scratch
    int depth
    Curve curve
    Parts parts

# For each orientation of the curve and four bits each of x and y: eight bits of the key, and the next orientation.
cdef uint16_t HILBERT_STEPS[4][256]


cdef void fill_hilbert_steps() noexcept:
    cdef int start, cell, bit, x, y, key, swapped, flipped
    for start in range(4):
        for cell in range(256):
            swapped, flipped, key = start & 1, start >> 1, 0
            for bit in range(3, -1, -1):
                x, y = (cell >> 4 + bit & 1) ^ flipped, (cell >> bit & 1) ^ flipped
                if swapped:
                    x, y = y, x
                key = key << 2 | x << 1 | x ^ y  # the quadrants run up, across and down
                if y == 0:
                    swapped ^= 1
                    flipped ^= x
            HILBERT_STEPS[start][cell] = key << 2 | flipped << 1 | swapped


fill_hilbert_steps()


cdef inline uint32_t hilbert_key(uint32_t x, uint32_t y, int bits) noexcept nogil:
    """Return a cell's place along the curve. The cell is the top `bits` bits of two 16-bit coordinates."""
    cdef uint32_t key = 0
    cdef int step, entry = 0, steps = (bits + 3) // 4
    for step in range(steps):
        entry = HILBERT_STEPS[entry & 3][(x >> 12 - 4 * step & 15) << 4 | y >> 12 - 4 * step & 15]
        key = key << 8 | entry >> 2
    return key >> 2 * (4 * steps - bits)


cdef inline double twice_centre(const Shapes* shapes, Py_ssize_t row, int axis) noexcept nogil:
    return number_at(shapes, row, axis) + number_at(shapes, row, shapes.format.opposite_column + axis)


cdef inline uint32_t spread_bits(uint32_t value) noexcept nogil:
    """Put two zeros before each of the low 10 bits."""
    value = (value | value << 16) & 0x030000ff
    value = (value | value << 8) & 0x0300f00f
    value = (value | value << 4) & 0x030c30c3
    return (value | value << 2) & 0x09249249


cdef inline uint32_t morton_key(uint32_t x, uint32_t y, uint32_t z, int bits) noexcept nogil:
    return spread_bits(x >> 16 - bits) | spread_bits(y >> 16 - bits) << 1 | spread_bits(z >> 16 - bits) << 2


cdef inline uint32_t quantise(double value) noexcept nogil:
    """Return 16 bits for any value: one that another thread has just written may be NaN, or out of range."""
    value = value if value > 0 else 0
    return <int32_t>(value if value < 65535 else 65535)


cdef double z_stretch(Shapes shapes, const int32_t* rows, Py_ssize_t count, double* height) noexcept nogil:
    """Return the factor on z that makes a typical box a cube, and that box's height. Both are geometric means."""
    cdef int width_column = shapes.format.width_column, taken = 0
    cdef double widths = 0, heights = 0, width, tallness
    cdef Py_ssize_t i, row
    for i in range(SAMPLE):
        row = rows[i * count // SAMPLE]
        width = max(number_at(&shapes, row, width_column), number_at(&shapes, row, width_column + 1))
        tallness = number_at(&shapes, row, width_column + 2)
        if width > 0 and tallness > 0:
            widths, heights, taken = widths + log2(width), heights + log2(tallness), taken + 1
    height[0] = exp2(heights / max(taken, 1))
    return exp2(min((widths - heights) / max(taken, 1), 300.0))


cdef Span span_of(Shapes shapes, const int32_t* rows, Py_ssize_t count, Py_ssize_t step) noexcept nogil:
    cdef Span span = Span(INFINITY, -INFINITY, INFINITY, -INFINITY, INFINITY, -INFINITY)
    cdef Py_ssize_t i = 0
    cdef double x, y, z
    while i < count:
        x, y = twice_centre(&shapes, rows[i], 0), twice_centre(&shapes, rows[i], 1)
        z = twice_centre(&shapes, rows[i], 2) if has_height(&shapes) else 0
        span.left, span.right = min(span.left, x), max(span.right, x)
        span.bottom, span.top = min(span.bottom, y), max(span.top, y)
        span.floor, span.roof = min(span.floor, z), max(span.roof, z)
        i += step
    return span


cdef inline void find_cells(
    const real* data, const Shapes* shapes, const int32_t* rows, Py_ssize_t count, Span span, double scale, int bits,
    SmallKeyed* cells,
) noexcept nogil:
    """Two passes, so that each has few branches."""
    cdef Py_ssize_t i, stride = shapes.stride, opposite = shapes.format.opposite_column
    cdef const real* row
    cdef uint32_t column, line
    for i in range(count):
        row = <const real*>(<const char*>data + rows[i] * stride)
        column = quantise((<double>row[0] + row[opposite] - span.left) * scale)
        line = quantise((<double>row[1] + row[opposite + 1] - span.bottom) * scale)
        cells[i] = SmallKeyed(column << 16 | line, rows[i])
    if bits <= 8:  # a constant number of steps
        for i in range(count):
            cells[i].key = hilbert_key(cells[i].key >> 16, cells[i].key & 0xffff, 8) >> 2 * (8 - bits)
    else:
        for i in range(count):
            cells[i].key = hilbert_key(cells[i].key >> 16, cells[i].key & 0xffff, bits)


cdef bint plan_curve(Curve* curve, Shapes given, const int32_t* rows, Py_ssize_t count, int depth) noexcept nogil:
    """Return False if the shapes need no sorting, or cannot be told apart."""
    cdef double height = 0
    if count <= CELL_CAPACITY or depth == MAX_DEPTH:
        return False
    # The first level makes do with a sample. Shapes beyond its span go to the outer cells.
    cdef Span span = span_of(given, rows, count, 1 if depth else count // SPAN_SAMPLE | 1)
    if span.left == span.right and span.bottom == span.top:
        span = span_of(given, rows, count, 1)
    cdef double side = max(span.right - span.left, span.top - span.bottom), rise = span.roof - span.floor
    curve.span, curve.bits, curve.axes = span, (bit_length(count) - 1) // 2, 2  # one to four shapes to a cell
    if rise > 0:
        curve.stretch = z_stretch(given, rows, count, &height)
        if rise > 4 * height and rise * curve.stretch > 2 * side / (1 << curve.bits):  # over two boxes and cells
            side, curve.bits, curve.axes = max(side, rise * curve.stretch), (bit_length(count) - 1) // 3, 3
    curve.scale = 65535 / side
    return 1e-290 < side < INFINITY


cdef void find_keys(Curve curve, Shapes given, const int32_t* rows, Py_ssize_t count, SmallKeyed* cells) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint32_t column, line, level
    if curve.axes == 3:
        for i in range(count):
            column = quantise((twice_centre(&given, rows[i], 0) - curve.span.left) * curve.scale)
            line = quantise((twice_centre(&given, rows[i], 1) - curve.span.bottom) * curve.scale)
            level = quantise((twice_centre(&given, rows[i], 2) - curve.span.floor) * curve.stretch * curve.scale)
            cells[i] = SmallKeyed(morton_key(column, line, level, curve.bits), rows[i])
    elif given.is_float32:
        find_cells(<const float*>given.data, &given, rows, count, curve.span, curve.scale, curve.bits, cells)
    else:
        find_cells(<const double*>given.data, &given, rows, count, curve.span, curve.scale, curve.bits, cells)


cdef void refine(
    Shapes given, const SmallKeyed* by_cell, int32_t* rows, Py_ssize_t count, HilbertScratch scratch, Worker* worker,
    int depth,
) noexcept nogil:
    """Write the rows out, and sort each crowded cell again. That overwrites only scratch that this loop has passed."""
    cdef Py_ssize_t i, start = 0, stop
    for i in range(count):
        rows[i] = by_cell[i].payload
    while start + CELL_CAPACITY < count:
        stop = start + 1
        if by_cell[start + CELL_CAPACITY].key == by_cell[start].key:
            while stop < count and by_cell[stop].key == by_cell[start].key:
                stop += 1
            if is_interrupted(worker, stop - start):
                return
            hilbert_sort(given, rows + start, stop - start, scratch, worker, depth + 1)
        start = stop


cdef void hilbert_sort(
    Shapes given, int32_t* rows, Py_ssize_t count, HilbertScratch scratch, Worker* worker, int depth=0
) noexcept nogil:
    """Counting-sort by cell, then recurse into crowded cells. A far outlier costs at most one more level."""
    cdef Curve curve
    if not plan_curve(&curve, given, rows, count, depth) or is_interrupted(worker, count):
        return
    find_keys(curve, given, rows, count, scratch.unsorted)
    if is_interrupted(worker, count):
        return
    counting_sort(scratch.unsorted, scratch.by_cell, count, 0, curve.axes * curve.bits, scratch.cell_ends)
    refine(given, scratch.by_cell, rows, count, scratch, worker, depth)


cdef Outcome keys_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t start = task * TASK_SHAPES, count = min(job.count - start, <Py_ssize_t>TASK_SHAPES)
    find_keys(job.curve, job.given, job.rows + start, count, job.scratch.unsorted + start)
    return FINISHED


cdef Outcome stretches_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    """Sort the stretches of the curve that start among the task's shapes. One that is too long is only written out."""
    cdef Job* job = <Job*>context
    cdef Py_ssize_t part, start, count, i
    cdef HilbertScratch own
    for part in range(part_from(&job.parts, task * TASK_SHAPES), part_from(&job.parts, (task + 1) * TASK_SHAPES)):
        start, count = job.parts.starts[part], job.parts.starts[part + 1] - job.parts.starts[part]
        own = scratch_from(job.scratch, start)
        if count > job.longest:
            for i in range(count):
                job.rows[start + i] = own.by_cell[i].payload
        elif count:
            counting_sort(
                own.by_cell, own.unsorted, count, 0, job.parts.shift,
                job.scratch.shared_cell_ends + (part << job.parts.shift),
            )
            refine(job.given, own.unsorted, job.rows + start, count, own, worker, job.depth)
    return FINISHED


cdef int hilbert_sort_on_team(
    Shapes given, int32_t* rows, Py_ssize_t count, HilbertScratch scratch, Team team, int depth=0
) except -1:
    """Split the curve into stretches, and sort each by itself."""
    cdef Job job
    cdef Py_ssize_t part, start, size
    job.given, job.rows, job.count, job.scratch, job.depth = given, rows, count, scratch, depth
    if not plan_curve(&job.curve, given, rows, count, depth):
        return 0
    cdef int bits = job.curve.axes * job.curve.bits, part_bits = min(bits // 2, <int>MAX_PART_BITS)
    job.parts.min_key, job.parts.shift, job.parts.count = 0, bits - part_bits, 1 << part_bits
    job.longest = longest_for_one(count, team)
    run(keys_task, &job, ceil_div(count, TASK_SHAPES), team, 0)
    starts = split_on_team(scratch.unsorted, scratch.by_cell, True, count, &job.parts, team)
    run(stretches_task, &job, ceil_div(count, TASK_SHAPES), team, 0)
    for part in range(job.parts.count):
        start, size = job.parts.starts[part], job.parts.starts[part + 1] - job.parts.starts[part]
        if size > job.longest:
            hilbert_sort_on_team(given, rows + start, size, scratch_from(scratch, start), team, depth + 1)
    del starts
    return 0
