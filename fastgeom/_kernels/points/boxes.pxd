# Rectangles and yaw-only boxes as containers of points: how to prepare them, and the inside test.

from libc.math cimport cos, sin

from fastgeom._kernels.points.table cimport Extent, PreparedBox
from fastgeom._kernels.shapes.bounds cimport Bounds, padded_bounds
from fastgeom._kernels.shapes.table cimport Shapes, has_height, number_at
from fastgeom._kernels.simd.vector cimport *


cdef inline bint prepare_yaw_only(
    PreparedBox* box, const Shapes* rows, Py_ssize_t row, const double* margin
) noexcept nogil:
    """Tell whether it can hold a point. The C library's cosine and sine are the same for every instruction set."""
    cdef int width = rows.format.width_column
    cdef double dx = number_at(rows, row, width), dy = number_at(rows, row, width + 1), z, dz = 1
    cdef double yaw = number_at(rows, row, rows.format.angle_column)
    box.centre[0], box.centre[1] = number_at(rows, row, 0), number_at(rows, row, 1)
    box.direction[0], box.direction[1] = cos(yaw), -sin(yaw) if rows.format.negates_angle else sin(yaw)
    box.half_size[0], box.half_size[1] = dx / 2 + margin[0], dy / 2 + margin[1]
    box.z_range[0], box.z_range[1] = 0, 1
    if has_height(rows):
        z, dz = number_at(rows, row, 2), number_at(rows, row, 5)
        box.z_range[0] = (z - dz / 2 if rows.format.z_is_centre else z) - margin[2]
        box.z_range[1] = (z + dz / 2 if rows.format.z_is_centre else z + dz) + margin[2]
    return dx > 0 and dy > 0 and dz >= 0 and box.half_size[0] > 0 and box.half_size[1] > 0


cdef inline void find_extent(Extent* extent, const PreparedBox* box, bint holds_points) noexcept nogil:
    cdef Bounds bounds = padded_bounds(
        splat(box.centre[0]), splat(box.centre[1]), splat(box.direction[0]), splat(box.direction[1]),
        splat(box.half_size[0]), splat(box.half_size[1]), splat(box.half_size[0] + box.half_size[1]),
        below(splat(0), splat(holds_points)),
    )
    extent.low[0], extent.high[0] = get_lane(bounds.left, 0), get_lane(bounds.right, 0)
    extent.low[1], extent.high[1] = get_lane(bounds.bottom, 0), get_lane(bounds.top, 0)
    extent.low[2], extent.high[2] = box.z_range[0], box.z_range[1]


cdef inline mask is_in_footprint(vec x, vec y, const PreparedBox** boxes) noexcept nogil:
    """Test each lane's point against its box. No multiply-add is fused, so every instruction set agrees."""
    cdef vec centre_x, centre_y, c, s, half_dx, half_dy
    gather_pair(boxes, boxes[0].centre, centre_x, centre_y)
    gather_pair(boxes, boxes[0].direction, c, s)
    gather_pair(boxes, boxes[0].half_size, half_dx, half_dy)
    x, y = x - centre_x, y - centre_y
    return below(magnitude(x * c + y * s), half_dx) & below(magnitude(y * c - x * s), half_dy)


cdef inline mask is_level_with(vec z, const PreparedBox** boxes) noexcept nogil:
    cdef vec bottom, top
    gather_pair(boxes, boxes[0].z_range, bottom, top)
    return at_most(bottom, z) & at_most(z, top)
