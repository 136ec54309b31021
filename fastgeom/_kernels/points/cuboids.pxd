# Cuboids as containers of points. On its own axes, one has the inside test of a yaw-only box.

from libc.math cimport fabs, sqrt

from fastgeom._kernels.points.table cimport PreparedBox, TiltedBox
from fastgeom._kernels.shapes.cuboid cimport set_axes
from fastgeom._kernels.shapes.table cimport Shapes, number_at
from fastgeom._kernels.simd.vector cimport *


cdef inline void set_envelope(
    PreparedBox* envelope, const double* centre, const double (*axes)[3], const double* half_size
) noexcept nogil:
    """A yaw-only box round the cuboid, along its axis with the longest shadow."""
    cdef double longest = 0, shadow, pad = 1e-12 * (half_size[0] + half_size[1] + half_size[2]), c = 1, s = 0
    cdef double along = pad, across = pad, up = pad
    cdef int i
    for i in range(3):
        shadow = sqrt(axes[i][0] * axes[i][0] + axes[i][1] * axes[i][1])
        if shadow > 1e-6 and shadow * half_size[i] > longest:
            longest, c, s = shadow * half_size[i], axes[i][0] / shadow, axes[i][1] / shadow
    for i in range(3):
        along += fabs(axes[i][0] * c + axes[i][1] * s) * half_size[i]
        across += fabs(axes[i][1] * c - axes[i][0] * s) * half_size[i]
        up += fabs(axes[i][2]) * half_size[i]
    envelope.centre[0], envelope.centre[1], envelope.direction[0], envelope.direction[1] = centre[0], centre[1], c, s
    envelope.half_size[0], envelope.half_size[1] = along, across
    envelope.z_range[0], envelope.z_range[1] = centre[2] - up, centre[2] + up


cdef inline bint prepare_cuboid(
    PreparedBox* envelope, TiltedBox* box, const Shapes* rows, Py_ssize_t row, const double* margin
) noexcept nogil:
    """Tell whether it can hold a point."""
    cdef vec turned[3][3]
    cdef double axes[3][3]
    cdef double centre[3]
    cdef double size[3]
    cdef double half_size[3]
    cdef int i, j
    cdef bint is_rotation = lane_bits(set_axes(
        turned, splat(number_at(rows, row, 6)), splat(number_at(rows, row, 7)), splat(number_at(rows, row, 8)),
        splat(number_at(rows, row, 9)),
    )) != 0
    for i in range(3):
        centre[i], size[i] = number_at(rows, row, i), number_at(rows, row, 3 + i)
        half_size[i] = size[i] / 2 + margin[i]
        for j in range(3):
            axes[i][j] = get_lane(turned[i][j], 0)
        box.directions[i][0], box.directions[i][1] = axes[i][0], axes[i][1]
    set_envelope(envelope, centre, axes, half_size)
    for i in range(2):
        box.centre[i], box.rises[i], box.half_size[i] = centre[i], axes[i][2], half_size[i]
    # With no tilt, z is compared as it is with a yaw-only box's bottom and top, which round as they do there.
    cdef bint is_yaw_only = axes[2][0] == axes[2][1] == axes[0][2] == axes[1][2] == 0 and axes[2][2] == 1
    cdef double middle = centre[2] if is_yaw_only else 0
    box.third_rise_and_z[0], box.third_rise_and_z[1] = axes[2][2], centre[2] - middle
    box.z_range[0], box.z_range[1] = (middle - size[2] / 2) - margin[2], (middle + size[2] / 2) + margin[2]
    if is_yaw_only:
        envelope.z_range[0], envelope.z_range[1] = box.z_range[0], box.z_range[1]
    return is_rotation and min(size[0], size[1], half_size[0], half_size[1]) > 0 and min(size[2], half_size[2]) >= 0


cdef inline mask is_in_cuboid(vec x, vec y, vec z, const TiltedBox** boxes) noexcept nogil:
    """No multiply-add is fused, so every instruction set agrees."""
    cdef vec local[3]
    cdef vec rises[3]
    cdef vec first, second, origin_z
    cdef int i
    gather_pair(boxes, boxes[0].centre, first, second)
    gather_pair(boxes, boxes[0].rises, rises[0], rises[1])
    gather_pair(boxes, boxes[0].third_rise_and_z, rises[2], origin_z)
    x, y, z = x - first, y - second, z - origin_z
    for i in range(3):
        gather_pair(boxes, boxes[0].directions[i], first, second)
        local[i] = (x * first + y * second) + z * rises[i]
    gather_pair(boxes, boxes[0].half_size, first, second)
    cdef mask is_within_sides = below(magnitude(local[0]), first) & below(magnitude(local[1]), second)
    gather_pair(boxes, boxes[0].z_range, first, second)
    return is_within_sides & at_most(first, local[2]) & at_most(local[2], second)
