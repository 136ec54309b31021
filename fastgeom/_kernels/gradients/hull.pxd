# The gradient of the area of two rectangles' convex hull. Its outline is whole sides, and bridges from a corner of one
# rectangle to a corner of the other. Each end of a bridge carries half of the bridge's outward normal.

from fastgeom._kernels.gradients.alignment cimport Alignment, undo_alignment
from fastgeom._kernels.gradients.terms cimport ANGLE, HEIGHT, WIDTH, X, Y, Gradient, step
from fastgeom._kernels.shapes.point cimport Point, added, point, turned
from fastgeom._kernels.shapes.rectangle cimport Rectangle
from fastgeom._kernels.simd.vector cimport *


cdef inline Point corner(int i, vec half_width, vec half_height) noexcept nogil:
    """Corner i lies between the outward normals i and i + 1, which start along x and turn anticlockwise."""
    return point(half_width if i == 0 or i == 3 else -half_width, half_height if i < 2 else -half_height)


cdef inline Point bridge_normal(Point of_a, Point of_b, vec share_before, vec share_after) noexcept nogil:
    """Half the outward normal, times the length, of the bridge that a change in a's share of the outline calls for."""
    cdef vec weight = (share_before - share_after) * splat(0.5)
    return point((of_b.y - of_a.y) * weight, (of_a.x - of_b.x) * weight)


cdef inline void sum_outline(
    vec* out, const Point* pulls, const vec* shares, vec half_width, vec half_height
) noexcept nogil:
    """Sum one rectangle's derivatives on its own axes, from the bridges' pull at each corner and each side's share."""
    cdef vec right = mul_add(shares[0], half_height + half_height, pulls[3].x + pulls[0].x)
    cdef vec top = mul_add(shares[1], half_width + half_width, pulls[0].y + pulls[1].y)
    cdef vec left = shares[2] * (half_height + half_height) - (pulls[1].x + pulls[2].x)
    cdef vec bottom = shares[3] * (half_width + half_width) - (pulls[2].y + pulls[3].y)
    out[X], out[Y] = right - left, top - bottom
    out[WIDTH], out[HEIGHT] = (right + left) * splat(0.5), (top + bottom) * splat(0.5)
    out[ANGLE] = (
        half_width * ((pulls[0].y + pulls[3].y) - (pulls[1].y + pulls[2].y))
        - half_height * ((pulls[0].x + pulls[1].x) - (pulls[2].x + pulls[3].x))
    )


cdef inline void differentiate_hull(Gradient* out, const Alignment* turn, const Rectangle* a) noexcept nogil:
    """Walk round the eight normals, as `hull_area` does. Along each, whichever reaches further has the side."""
    cdef vec c = turn.cos, s = turn.sin, tolerance = turn.tolerance
    # How far each rectangle's sides stand out from the other's corners, were the two centres one.
    cdef vec a_in_x = a.half_width - mul_add(c, turn.half_width, s * turn.half_height)
    cdef vec a_in_y = a.half_height - mul_add(s, turn.half_width, c * turn.half_height)
    cdef vec b_in_x = turn.half_width - mul_add(c, a.half_width, s * a.half_height)
    cdef vec b_in_y = turn.half_height - mul_add(s, a.half_width, c * a.half_height)
    cdef Point centre = point(turn.x, turn.y), on_b = turned(centre, c, -s)
    cdef vec sides_a[4]  # the share of each side that is on the hull: 1, 0, or a half in a tie
    cdef vec sides_b[4]
    sides_a[0], sides_a[2] = step(a_in_x - centre.x, tolerance), step(a_in_x + centre.x, tolerance)
    sides_a[1], sides_a[3] = step(a_in_y - centre.y, tolerance), step(a_in_y + centre.y, tolerance)
    sides_b[0], sides_b[2] = step(b_in_x + on_b.x, tolerance), step(b_in_x - on_b.x, tolerance)
    sides_b[1], sides_b[3] = step(b_in_y + on_b.y, tolerance), step(b_in_y - on_b.y, tolerance)

    cdef Point of_b[4]
    cdef Point before[4]  # the bridges just before and after b's normal i
    cdef Point after[4]
    cdef Point pulls[4]
    cdef Point of_a
    cdef int i
    for i in range(4):
        of_b[i] = added(centre, turned(corner(i, turn.half_width, turn.half_height), c, s))
    for i in range(4):
        of_a = corner(i, a.half_width, a.half_height)
        before[i] = bridge_normal(of_a, of_b[(i + 3) % 4], sides_a[i], splat(1) - sides_b[i])
        after[i] = bridge_normal(of_a, of_b[i], splat(1) - sides_b[i], sides_a[(i + 1) % 4])
        pulls[i] = added(before[i], after[i])
    sum_outline(out.a, pulls, sides_a, a.half_width, a.half_height)
    for i in range(4):
        pulls[i] = turned(added(after[i], before[(i + 1) % 4]), c, -s)
    sum_outline(out.b, pulls, sides_b, turn.half_width, turn.half_height)
    undo_alignment(out, turn, a)
