# Whether a point is in a polygon, decided exactly: an odd number of one part's edges pass below it, and none of them
# through it.

from libc.float cimport DBL_EPSILON

from fastgeom._kernels.compiler cimport lowest_bit
from fastgeom._kernels.polygons.table cimport BUNDLE, Edges, Prepared, Spans, branch_at, parts_of
from fastgeom._kernels.shapes.corner_order cimport exact_turn
from fastgeom._kernels.simd.vector cimport *


cdef enum:
    ON_OUTLINE = 1 << BUNDLE  # the lowest of the bits for the edges that pass through the point

# The edges are met in their order, and so one part after another.
cdef struct Count:
    int part
    unsigned bits  # of that part's bundles; those of the edges below are added without carry
    bint is_in_earlier_part


cdef inline int exact_side(const Edges* edges, int i, double x, double y) noexcept nogil:
    cdef double xs[3]
    cdef double ys[3]
    xs[:] = [edges.x[0][i], edges.x[1][i], x]
    ys[:] = [edges.y[0][i], edges.y[1][i], y]
    return exact_turn(xs, ys, 0, 1, 2)


cdef inline unsigned edges_below(const Edges* edges, double x, double y) noexcept nogil:
    """One bit for each, and from ON_OUTLINE up one for each that holds the point. An edge spans only its left end."""
    cdef unsigned starts_left = 0, ends_left = 0, is_left = 0, unsure = 0, holds = 0
    cdef vec x0, x1, y0, y1, plus, minus
    cdef int k, side
    for k in range(BUNDLE // LANES):
        x0, x1 = load(&edges.x[0][k * LANES]), load(&edges.x[1][k * LANES])
        y0, y1 = load(&edges.y[0][k * LANES]), load(&edges.y[1][k * LANES])
        plus, minus = (x1 - x0) * (splat(y) - y0), (y1 - y0) * (splat(x) - x0)
        starts_left |= lane_bits(at_most(x0, splat(x))) << k * LANES
        ends_left |= lane_bits(at_most(x1, splat(x))) << k * LANES
        is_left |= lane_bits(below(minus, plus)) << k * LANES
        unsure |= lane_bits(
            at_most(magnitude(plus - minus), magnitude(plus) * splat(8 * DBL_EPSILON))
            & at_most(minimum(x0, x1), splat(x)) & at_most(splat(x), maximum(x0, x1))
        ) << k * LANES
    while unsure:
        k, unsure = lowest_bit(unsure), unsure & unsure - 1
        side = exact_side(edges, k, x, y)
        if side == 0 and min(edges.y[0][k], edges.y[1][k]) <= y <= max(edges.y[0][k], edges.y[1][k]):
            holds |= <unsigned>ON_OUTLINE << k
        is_left = is_left & ~(1 << k) | (side > 0) << k
    return (starts_left ^ ends_left) & (is_left ^ ends_left) | holds


cdef inline unsigned joined(unsigned bits, unsigned more) noexcept nogil:
    return (bits ^ more) | (bits | more) & ~<unsigned>(ON_OUTLINE - 1)


cdef inline bint is_inside(unsigned bits) noexcept nogil:
    cdef unsigned parity = bits ^ bits >> 4 & 15
    parity ^= parity >> 2 & 3
    return (parity ^ parity >> 1) & (bits < ON_OUTLINE)


cdef inline void count_by_part(const Prepared* polygon, Py_ssize_t bundle, unsigned bits, Count* count) noexcept nogil:
    cdef unsigned edges = (bits | bits >> BUNDLE) & ON_OUTLINE - 1
    cdef int k, part
    while edges:
        k, edges = lowest_bit(edges), edges & edges - 1
        part = parts_of(polygon)[bundle * BUNDLE + k]
        if part != count.part:
            count[0] = Count(part, 0, count.is_in_earlier_part or is_inside(count.bits))
        count.bits = joined(count.bits, bits >> k & (ON_OUTLINE | 1))


cdef inline void count_below(
    const Prepared* polygon, int level, Py_ssize_t number, double x, double y, Count* count
) noexcept nogil:
    cdef const Spans* branch = branch_at(polygon, level, number)
    cdef unsigned met = 0, bits
    cdef Py_ssize_t child
    cdef int k
    for k in range(BUNDLE // LANES):
        met |= lane_bits(
            at_most(load(&branch.low[0][k * LANES]), splat(x)) & at_most(splat(x), load(&branch.high[0][k * LANES]))
            & at_most(load(&branch.low[1][k * LANES]), splat(y))
        ) << k * LANES
    while met:
        child, met = number * BUNDLE + lowest_bit(met), met & met - 1
        if level:
            count_below(polygon, level - 1, child, x, y, count)
            continue
        bits = edges_below(<const Edges*>(polygon + 1) + child, x, y)
        if polygon.parts:
            count_by_part(polygon, child, bits, count)
        else:
            count.bits = joined(count.bits, bits)


cdef inline int bundles_to_scan(const Prepared* polygon) noexcept nogil:
    """One or two are quicker to test than a branch. 0 stands for more, or for several parts."""
    return ((polygon.count <= 2 * BUNDLE) & (polygon.parts == 0)) * (1 + (polygon.count > BUNDLE))


cdef inline bint is_in_polygon(const Prepared* polygon, int bundles, double x, double y) noexcept nogil:
    cdef const Edges* edges = <const Edges*>(polygon + 1)
    cdef Count count = Count(0, 0, False)
    if bundles:
        return is_inside(joined(edges_below(edges, x, y), edges_below(edges + 1, x, y) if bundles == 2 else 0))
    count_below(polygon, polygon.top, 0, x, y, &count)
    return count.is_in_earlier_part or is_inside(count.bits)
