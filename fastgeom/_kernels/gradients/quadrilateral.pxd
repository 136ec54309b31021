# The gradient of two quadrilaterals' shared area. The point at t along an edge moves with the edge's two corners, by
# the weights 1 - t and t. So each edge needs the integrals of 1 and of t over its parts inside the other shape.

from libc.float cimport DBL_EPSILON

from fastgeom._kernels.gradients.terms cimport Terms
from fastgeom._kernels.shapes.batch cimport GRADIENT_BATCH
from fastgeom._kernels.shapes.point cimport Point, choose_point, point
from fastgeom._kernels.shapes.quadrilateral cimport Quadrilateral, intersect_quadrilaterals
from fastgeom._kernels.simd.vector cimport *


# The other shape's corners, seen from one edge.
cdef struct View:
    vec along[4]  # 0 at the edge's start, and 1 at its end
    vec across[4]  # to the left, times the edge's length
    vec side[4]  # a half on the left, minus a half on the right, and 0 on the edge's line


cdef inline vec winding(const Quadrilateral* quad) noexcept nogil:
    """A sign bit, set where the corners run clockwise."""
    return sign_bit(
        (quad.x[2] - quad.x[0]) * (quad.y[3] - quad.y[1]) - (quad.y[2] - quad.y[0]) * (quad.x[3] - quad.x[1])
    )


cdef inline void view_from(
    View* view, vec dx, vec dy, const Point* starts, const Point* ends, vec tolerance
) noexcept nogil:
    """`starts` and `ends` are the corners' offsets from the edge's two ends. All may be negated, with dx and dy."""
    cdef vec scale = splat(1 + 8 * DBL_EPSILON) / mul_add(dx, dx, dy * dy)  # so the end is never just short of 1
    cdef vec scaled_dx = dx * scale, scaled_dy = dy * scale, across
    cdef mask is_off_line
    cdef Point offset
    cdef int i
    tolerance = tolerance * (magnitude(dx) + magnitude(dy))
    for i in range(4):
        view.along[i] = mul_add(starts[i].x, scaled_dx, starts[i].y * scaled_dy)
        # Measured from the nearer end, a corner that nearly coincides with it keeps all its digits.
        offset = choose_point(below(splat(0.5), view.along[i]), ends[i], starts[i])
        across = neg_mul_add(dy, offset.x, dx * offset.y)
        is_off_line = below(tolerance, magnitude(across))
        view.across[i] = keep_where(is_off_line, across)
        view.side[i] = keep_where(is_off_line, splat(0.5) ^ sign_bit(across))


cdef inline void weigh_ends(vec* at_start, vec* at_end, const View* view) noexcept nogil:
    """Integrate 1 - t and t over the inside. A point is inside by the signed count of the crossings beyond it."""
    cdef vec length = splat(0), twice_moment = splat(0), share, crossing, counted
    cdef int i, j
    for i in range(4):
        j = (i + 1) % 4
        share = view.across[i] / (view.across[i] - view.across[j])
        crossing = mul_add(share, view.along[j], neg_mul_add(share, view.along[i], view.along[i]))
        crossing = clamp(crossing, splat(0), splat(1))  # which also drops the NaN of a parallel edge
        counted = (view.side[j] - view.side[i]) * crossing
        length, twice_moment = length + counted, mul_add(counted, crossing, twice_moment)
    at_end[0] = twice_moment * splat(0.5)
    at_start[0] = length - at_end[0]


cdef inline void restore_order(vec* gradient, vec swapped) noexcept nogil:
    """Undo the swap of two corners that untangled a self-crossing outline."""
    cdef vec first
    cdef mask is_swapped
    cdef int field
    for field in range(2, 6):
        is_swapped = below(magnitude(swapped - splat(field // 2)), splat(0.5))
        first = gradient[field]
        gradient[field] = choose(is_swapped, gradient[field + 2], first)
        gradient[field + 2] = choose(is_swapped, first, gradient[field + 2])


cdef inline void sum_edges(
    vec* of_shared, vec* of_area, const Quadrilateral* own, const Quadrilateral* other, const View* views
) noexcept nogil:
    cdef vec own_winding = winding(own), other_winding = winding(other)
    cdef vec normal_x[4]  # outward, times the edge's length
    cdef vec normal_y[4]
    cdef vec at_start[4]
    cdef vec at_end[4]
    cdef int i, before
    for i in range(4):
        weigh_ends(&at_start[i], &at_end[i], &views[i])
        normal_x[i] = (own.y[(i + 1) % 4] - own.y[i]) ^ own_winding
        normal_y[i] = (own.x[i] - own.x[(i + 1) % 4]) ^ own_winding
    for i in range(4):
        before = (i + 3) % 4
        of_shared[2 * i] = mul_add(normal_x[i], at_start[i], normal_x[before] * at_end[before]) ^ other_winding
        of_shared[2 * i + 1] = mul_add(normal_y[i], at_start[i], normal_y[before] * at_end[before]) ^ other_winding
        of_area[2 * i] = (normal_x[i] + normal_x[before]) * splat(0.5)
        of_area[2 * i + 1] = (normal_y[i] + normal_y[before]) * splat(0.5)
    if lane_bits(below(splat(0), own.swapped)):
        restore_order(of_shared, own.swapped)
        restore_order(of_area, own.swapped)


cdef inline void differentiate_pair(Terms* terms, const Quadrilateral* a, const Quadrilateral* b) noexcept nogil:
    cdef vec tolerance = (a.size.diameter + b.size.diameter) * splat(4 * DBL_EPSILON)
    cdef Point by_a[4][4]  # b's corners less a's, by a's corner and then b's
    cdef Point by_b[4][4]  # the same, by b's corner first
    cdef View from_a[4]
    cdef View from_b[4]
    cdef int i, j
    for i in range(4):
        for j in range(4):
            by_a[i][j] = by_b[j][i] = point(b.x[j] - a.x[i], b.y[j] - a.y[i])
    for i in range(4):
        j = (i + 1) % 4
        view_from(&from_a[i], a.x[j] - a.x[i], a.y[j] - a.y[i], by_a[i], by_a[j], tolerance)
        view_from(&from_b[i], b.x[i] - b.x[j], b.y[i] - b.y[j], by_b[i], by_b[j], tolerance)
    sum_edges(terms.of_shared.a, terms.of_content.a, a, b, from_a)
    sum_edges(terms.of_shared.b, terms.of_content.b, b, a, from_b)


cdef inline void differentiate_quadrilaterals(
    Terms* terms, Quadrilateral** a, Quadrilateral** b, Py_ssize_t vectors
) noexcept nogil:
    cdef vec areas[GRADIENT_BATCH]
    cdef Py_ssize_t k
    intersect_quadrilaterals(a, b, vectors, areas)
    for k in range(vectors):
        terms[k].shared = areas[k]
        differentiate_pair(&terms[k], a[k], b[k])
