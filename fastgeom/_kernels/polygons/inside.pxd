# Whether a point is in a polygon, decided exactly: an odd number of edges pass below it, and none through it.

from libc.float cimport DBL_EPSILON

from fastgeom._kernels.compiler cimport lowest_bit
from fastgeom._kernels.polygons.table cimport BUNDLE, Edges, Prepared, Spans, branch_at
from fastgeom._kernels.shapes.corner_order cimport exact_turn
from fastgeom._kernels.simd.vector cimport *


cdef enum:
    ON_OUTLINE = 1 << BUNDLE


cdef inline int exact_side(const Edges* edges, int i, double x, double y) noexcept nogil:
    cdef double xs[3]
    cdef double ys[3]
    xs[:] = [edges.x[0][i], edges.x[1][i], x]
    ys[:] = [edges.y[0][i], edges.y[1][i], y]
    return exact_turn(xs, ys, 0, 1, 2)


cdef inline unsigned edges_below(const Edges* edges, double x, double y) noexcept nogil:
    """One bit for each, or ON_OUTLINE. An edge spans its left end, but not its right."""
    cdef unsigned starts_left = 0, ends_left = 0, is_left = 0, unsure = 0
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
            return ON_OUTLINE
        is_left = is_left & ~(1 << k) | (side > 0) << k
    return (starts_left ^ ends_left) & (is_left ^ ends_left)


cdef inline unsigned all_below(
    const Prepared* polygon, int level, Py_ssize_t number, double x, double y
) noexcept nogil:
    """The bits of the bundles, added without carry."""
    cdef const Spans* branch = branch_at(polygon, level, number)
    cdef unsigned met = 0, total = 0, bits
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
            bits = all_below(polygon, level - 1, child, x, y)
        else:
            bits = edges_below(<const Edges*>(polygon + 1) + child, x, y)
        if bits == ON_OUTLINE:
            return bits
        total ^= bits
    return total


cdef inline int bundles_to_scan(const Prepared* polygon) noexcept nogil:
    """One or two are quicker to test than a branch. 0 stands for more."""
    return (polygon.count <= 2 * BUNDLE) * (1 + (polygon.count > BUNDLE))


cdef inline bint is_in_polygon(const Prepared* polygon, int bundles, double x, double y) noexcept nogil:
    cdef unsigned bits, more
    if bundles:
        bits = edges_below(<const Edges*>(polygon + 1), x, y)
        more = edges_below(<const Edges*>(polygon + 1) + 1, x, y) if bundles == 2 else 0
        bits = ON_OUTLINE if (bits | more) & ON_OUTLINE else bits ^ more
    else:
        bits = all_below(polygon, polygon.top, 0, x, y)
    bits ^= bits >> 4 & 15
    bits ^= bits >> 2 & 3
    return (bits ^ bits >> 1) & 1  # ON_OUTLINE has none of the bits that count
