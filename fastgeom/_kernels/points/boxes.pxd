# 3D boxes as containers of points: how to prepare them, and the inside test.

from libc.math cimport cos, sin

from fastgeom._kernels.points.table cimport Extent, PreparedBox
from fastgeom._kernels.shapes.bounds cimport Bounds, padded_bounds
from fastgeom._kernels.shapes.table cimport Shapes, number_at
from fastgeom._kernels.simd.vector cimport *


cdef inline void prepare_boxes(Shapes rows, const double* margin, PreparedBox* boxes, Extent* extents) noexcept nogil:
    """Use the C library's cosine and sine, so that every instruction set puts a point on the same side of a face."""
    cdef double z, dx, dy, dz, yaw
    cdef bint holds_points
    cdef PreparedBox* box
    cdef Bounds bounds
    cdef Py_ssize_t row
    for row in range(rows.count):
        box, z, yaw = &boxes[row], number_at(&rows, row, 2), number_at(&rows, row, 6)
        dx, dy, dz = number_at(&rows, row, 3), number_at(&rows, row, 4), number_at(&rows, row, 5)
        box.centre[0], box.centre[1] = number_at(&rows, row, 0), number_at(&rows, row, 1)
        box.direction[0], box.direction[1] = cos(yaw), sin(yaw)
        box.half_size[0], box.half_size[1] = dx / 2 + margin[0], dy / 2 + margin[1]
        box.z_range[0] = (z - dz / 2 if rows.format.z_is_centre else z) - margin[2]
        box.z_range[1] = (z + dz / 2 if rows.format.z_is_centre else z + dz) + margin[2]
        holds_points = dx > 0 and dy > 0 and dz >= 0 and box.half_size[0] > 0 and box.half_size[1] > 0
        bounds = padded_bounds(
            splat(box.centre[0]), splat(box.centre[1]), splat(box.direction[0]), splat(box.direction[1]),
            splat(box.half_size[0]), splat(box.half_size[1]), splat(box.half_size[0] + box.half_size[1]),
            below(splat(0), splat(holds_points)),
        )
        extents[row].low[0], extents[row].high[0] = get_lane(bounds.left, 0), get_lane(bounds.right, 0)
        extents[row].low[1], extents[row].high[1] = get_lane(bounds.bottom, 0), get_lane(bounds.top, 0)
        extents[row].low[2], extents[row].high[2] = box.z_range[0], box.z_range[1]


cdef inline mask is_inside(vec x, vec y, vec z, const PreparedBox** boxes) noexcept nogil:
    """Test each lane's point against its box. No multiply-add is fused, so every instruction set agrees."""
    cdef vec centre_x, centre_y, c, s, half_dx, half_dy, bottom, top
    gather_pair(boxes, boxes[0].centre, centre_x, centre_y)
    gather_pair(boxes, boxes[0].direction, c, s)
    gather_pair(boxes, boxes[0].half_size, half_dx, half_dy)
    gather_pair(boxes, boxes[0].z_range, bottom, top)
    x, y = x - centre_x, y - centre_y
    return (
        below(magnitude(x * c + y * s), half_dx) & below(magnitude(y * c - x * s), half_dy)
        & at_most(bottom, z) & at_most(z, top)
    )
