# The area that two polygons share: the quadrilaterals' sum over pairs of edges, for the pieces that share some x.

from fastgeom._kernels.compiler cimport lowest_bit
from fastgeom._kernels.polygons.table cimport BUNDLE, Header, Pieces, Poll, Prepared, Spans, area_noise, branch_at
from fastgeom._kernels.shapes.snapping cimport snap
from fastgeom._kernels.simd.two_sum cimport rounding_error
from fastgeom._kernels.simd.vector cimport *


cdef enum:
    POLL_EFFORT = 1 << 13  # pairs of bundles

cdef struct Effort:
    Py_ssize_t spent
    bint is_cancelled

# The sum is taken about the narrow polygon's origin, so that it keeps its digits beside a huge one.
cdef struct Sum:
    const Prepared* wide
    const Prepared* narrow
    double shift_x, shift_y, width  # the first two move the wide one there
    vec total, error
    Effort* effort
    Poll poll


cdef inline unsigned children_within(const Spans* branch, double shift, double left, double right) noexcept nogil:
    cdef unsigned met = 0
    cdef int k
    for k in range(BUNDLE // LANES):
        met |= lane_bits(
            below(load(&branch.low[0][k * LANES]) + splat(shift), splat(right))
            & below(splat(left), load(&branch.high[0][k * LANES]) + splat(shift))
        ) << k * LANES
    return met


cdef inline vec between_bundles(const Sum* sum, const Pieces* wide, const Pieces* narrow, int count) noexcept nogil:
    """Twice the signed areas between each wide piece and the first `count` narrow ones."""
    cdef vec zero = splat(0), total = zero, part, start, stop, height, slope, left, width, first, last, ends
    cdef int k, i
    for k in range(BUNDLE // LANES):
        start = load(wide.start + k * LANES) + splat(sum.shift_x)
        stop = load(wide.stop + k * LANES) + splat(sum.shift_x)
        height, slope, part = load(wide.height + k * LANES) + splat(sum.shift_y), load(wide.slope + k * LANES), zero
        for i in range(count):
            left = maximum(start, splat(narrow.start[i]))
            width = maximum(minimum(stop, splat(narrow.stop[i])) - left, zero)
            first = mul_add(slope, left - start, height - splat(narrow.height[i]))
            first = neg_mul_add(splat(narrow.slope[i]), left - splat(narrow.start[i]), first)
            last = mul_add(slope - splat(narrow.slope[i]), width, first)
            ends = magnitude(first) + magnitude(last)
            # Pieces that cross enclose less than the trapezoid. `minimum` also drops the NaN of 0 / 0.
            ends = mul_add(minimum(first * last / ends, zero), splat(2), ends)
            part = mul_add(width ^ splat(narrow.sign[i]), ends, part)
        total = total + (part ^ load(wide.sign + k * LANES))
    return total


cdef inline void meet_narrow(
    Sum* sum, const Pieces* wide, double left, double right, int level, Py_ssize_t number
) noexcept nogil:
    cdef unsigned met = children_within(branch_at(sum.narrow, level, number), 0, left, right)
    cdef Py_ssize_t child
    cdef vec part, total
    while met:
        child, met = number * BUNDLE + lowest_bit(met), met & met - 1
        if level:
            meet_narrow(sum, wide, left, right, level - 1, child)
            continue
        part = between_bundles(
            sum, wide, <const Pieces*>(sum.narrow + 1) + child,
            <int>min(sum.narrow.count - child * BUNDLE, <Py_ssize_t>BUNDLE)
        )
        total = sum.total + part
        sum.total, sum.error = total, sum.error + rounding_error(sum.total, part, total)
        sum.effort.spent += 1


cdef inline void meet_wide(Sum* sum, int level, Py_ssize_t number) noexcept nogil:
    cdef const Spans* branch = branch_at(sum.wide, level, number)
    cdef unsigned met = children_within(branch, sum.shift_x, 0, sum.width)
    cdef int slot
    while met and not sum.effort.is_cancelled:
        slot, met = lowest_bit(met), met & met - 1
        if level:
            meet_wide(sum, level - 1, number * BUNDLE + slot)
            continue
        meet_narrow(
            sum, <const Pieces*>(sum.wide + 1) + number * BUNDLE + slot, branch.low[0][slot] + sum.shift_x,
            branch.high[0][slot] + sum.shift_x, sum.narrow.top, 0,
        )
        if sum.effort.spent > POLL_EFFORT:
            sum.effort.spent, sum.effort.is_cancelled = 0, sum.poll()


cdef inline double shared_area(const Header* a, const Header* b, Effort* effort) noexcept nogil:
    if not (max(a.left, b.left) < min(a.right, b.right) and max(a.bottom, b.bottom) < min(a.top, b.top)):
        return 0
    if a.right - a.left < b.right - b.left:
        a, b = b, a
    cdef Sum sum
    sum.wide, sum.narrow, sum.effort, sum.poll = a.prepared, b.prepared, effort, a.is_cancelled
    sum.shift_x, sum.shift_y, sum.width = a.left - b.left, a.bottom - b.bottom, b.right - b.left
    sum.total = sum.error = splat(0)
    meet_wide(&sum, a.prepared.top, 0)
    cdef double total = 0, error = 0, part, before
    cdef int lane
    for lane in range(LANES):
        part, before = get_lane(sum.total, lane), total
        total = before + part
        error += get_lane(sum.error, lane) + rounding_error(before, part, total)
    return get_lane(snap(splat(-0.25 * (total + error)), splat(min(a.area, b.area)), splat(area_noise(a, b))), 0)
