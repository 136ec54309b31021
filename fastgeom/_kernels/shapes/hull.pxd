# The convex hull of two rectangles, for GIoU.

from fastgeom._kernels.shapes.point cimport Point, choose_point, point
from fastgeom._kernels.shapes.rectangle cimport Pose, Rectangle, pose_of
from fastgeom._kernels.shapes.snapping cimport area_tolerance
from fastgeom._kernels.simd.vector cimport *


cdef inline mask reaches_further(Point a, Point b, Point direction) noexcept nogil:
    return below(splat(0), mul_add(a.x - b.x, direction.x, (a.y - b.y) * direction.y))


cdef inline vec hull_area(const Rectangle* a, const Rectangle* b) noexcept nogil:
    """Walk round the eight outward normals of the sides, which alternate between `a` and `b`.

    Along each, the hull has the side itself or the other rectangle's corner, whichever reaches further. In a tie both
    lie on one line, so rounding cannot change the area.
    """
    cdef Pose pose = pose_of(a, b)
    cdef vec wx = pose.cos * b.half_width, wy = pose.sin * b.half_width
    cdef vec hx = pose.sin * b.half_height, hy = pose.cos * b.half_height
    cdef Point of_a[4]  # corner i lies between normals i and i + 1
    cdef Point of_b[4]
    cdef Point outline[16]
    cdef Point normal_a = point(splat(1), splat(0)), normal_b = point(pose.cos, pose.sin)
    cdef Point after
    cdef mask a_wins
    cdef vec twice_area = splat(0)
    cdef int i
    of_a[0] = point(pose.x + a.half_width, pose.y + a.half_height)
    of_a[2] = point(pose.x - a.half_width, pose.y - a.half_height)
    of_a[1], of_a[3] = point(of_a[2].x, of_a[0].y), point(of_a[0].x, of_a[2].y)
    of_b[0], of_b[1] = point(wx - hx, wy + hy), point(-wx - hx, hy - wy)
    of_b[2], of_b[3] = point(hx - wx, -wy - hy), point(wx + hx, wy - hy)
    for i in range(4):
        a_wins = reaches_further(of_a[i], of_b[(i + 3) % 4], normal_a)
        outline[4 * i] = choose_point(a_wins, of_a[(i + 3) % 4], of_b[(i + 3) % 4])
        outline[4 * i + 1] = choose_point(a_wins, of_a[i], of_b[(i + 3) % 4])
        a_wins = reaches_further(of_a[i], of_b[i], normal_b)
        outline[4 * i + 2] = choose_point(a_wins, of_a[i], of_b[(i + 3) % 4])
        outline[4 * i + 3] = choose_point(a_wins, of_a[i], of_b[i])
        normal_a, normal_b = point(-normal_a.y, normal_a.x), point(-normal_b.y, normal_b.x)
    for i in range(16):
        after = outline[(i + 1) % 16]
        twice_area = mul_add(outline[i].x + after.x, after.y - outline[i].y, twice_area)

    # For very distant boxes that sum is mere rounding noise. The hull contains the band between the two inscribed
    # circles, so that band's area is a floor, which keeps GIoU near -1.
    cdef vec radii = minimum(a.half_width, a.half_height) + minimum(b.half_width, b.half_height)
    cdef vec area = maximum(twice_area * splat(0.5), radii * maximum(magnitude(pose.x), magnitude(pose.y)))
    cdef vec larger = maximum(a.size.area, b.size.area)
    return choose(at_most(area - larger, area_tolerance(&a.size, &b.size)), larger, area)
