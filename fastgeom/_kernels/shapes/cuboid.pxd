# Fully rotated 3D boxes, and the volume that two of them share. docs/design.rst derives the formula.

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY

from fastgeom._kernels.shapes.bounds cimport Bounds
from fastgeom._kernels.shapes.face_flux cimport Face, Interval, face_integral, interval, linear
from fastgeom._kernels.shapes.rows cimport Rows, column
from fastgeom._kernels.shapes.snapping cimport snap
from fastgeom._kernels.simd.vector cimport *


cdef struct Frame:
    vec centre[3]
    vec half_size[3]
    vec axes[3][3]  # each of the box's own axes, in the world

cdef struct Cuboid:
    Frame frame
    vec volume, diameter, half_surface

# Two cuboids, on the axes of the one with the longer diameter, `a`, and with the origin at the centre of `b`.
cdef struct Placement:
    vec centre[3]  # a's
    vec half_a[3]
    vec half_b[3]
    vec axes[3][3]  # b's


cdef inline vec dot(const vec* a, const vec* b) noexcept nogil:
    return mul_add(a[0], b[0], mul_add(a[1], b[1], a[2] * b[2]))


cdef inline mask set_axes(vec (*axes)[3], vec w, vec x, vec y, vec z) noexcept nogil:
    """Turn the world's axes by a quaternion of any length, and tell where that is not 0.

    No multiply-add is fused, so every instruction set gives the same bits.
    """
    cdef vec largest = maximum(maximum(magnitude(w), magnitude(x)), maximum(magnitude(y), magnitude(z)))
    cdef mask is_rotation = below(splat(0), largest)
    largest = choose(is_rotation, largest, splat(1))
    w, x, y, z = choose(is_rotation, w / largest, splat(1)), x / largest, y / largest, z / largest
    cdef vec ww = w * w, xx = x * x, yy = y * y, zz = z * z, norm = (ww + zz) + (xx + yy), two = splat(2) / norm
    axes[0][0], axes[0][1], axes[0][2] = ((ww - zz) + (xx - yy)) / norm, (x * y + w * z) * two, (x * z - w * y) * two
    axes[1][0], axes[1][1], axes[1][2] = (x * y - w * z) * two, ((ww - zz) - (xx - yy)) / norm, (y * z + w * x) * two
    axes[2][0], axes[2][1], axes[2][2] = (x * z + w * y) * two, (y * z - w * x) * two, ((ww + zz) - (xx + yy)) / norm
    return is_rotation


cdef inline void read_cuboid(Cuboid* box, Rows* rows) noexcept nogil:
    cdef mask is_rotation = set_axes(box.frame.axes, column(rows, 6), column(rows, 7), column(rows, 8), column(rows, 9))
    cdef vec size[3]
    cdef int i
    for i in range(3):
        size[i] = keep_where(is_rotation, maximum(column(rows, 3 + i), splat(0)))
        box.frame.centre[i], box.frame.half_size[i] = column(rows, i), size[i] * splat(0.5)
    box.volume = size[0] * size[1] * size[2]
    box.half_surface = mul_add(size[0], size[1], (size[0] + size[1]) * size[2])
    box.diameter = root(dot(size, size))


cdef inline Interval cuboid_range(const Cuboid* box, int axis) noexcept nogil:
    """Along one of the world's axes, padded well past rounding error. An empty box's range is inside out."""
    cdef vec reach = choose(below(splat(0), box.volume), box.diameter * splat(1e-12), splat(-INFINITY))
    cdef int i
    for i in range(3):
        reach = mul_add(magnitude(box.frame.axes[i][axis]), box.frame.half_size[i], reach)
    return interval(box.frame.centre[axis] - reach, box.frame.centre[axis] + reach)


cdef inline Bounds cuboid_bounds(const Cuboid* box) noexcept nogil:
    cdef Interval x = cuboid_range(box, 0), y = cuboid_range(box, 1)
    cdef Bounds bounds
    bounds.left, bounds.right, bounds.bottom, bounds.top = x.low, x.high, y.low, y.high
    return bounds


cdef inline void choose_frame(Frame* out, mask condition, const Frame* if_true, const Frame* if_false) noexcept nogil:
    cdef size_t i
    for i in range(sizeof(Frame) // sizeof(vec)):
        (<vec*>out)[i] = choose(condition, (<const vec*>if_true)[i], (<const vec*>if_false)[i])


cdef inline void place(Placement* out, const Cuboid* first, const Cuboid* second) noexcept nogil:
    cdef mask second_is_larger = below(first.diameter, second.diameter)
    cdef Frame a, b
    cdef vec offset[3]
    cdef int i, j
    choose_frame(&a, second_is_larger, &second.frame, &first.frame)
    choose_frame(&b, second_is_larger, &first.frame, &second.frame)
    for i in range(3):
        offset[i] = a.centre[i] - b.centre[i]
    for i in range(3):
        out.centre[i], out.half_a[i], out.half_b[i] = dot(offset, a.axes[i]), a.half_size[i], b.half_size[i]
        for j in range(3):
            out.axes[i][j] = dot(b.axes[i], a.axes[j])


cdef inline vec widest_gap(const Placement* pair) noexcept nogil:
    """The largest gap along the 15 separating axes, times that axis' length. It is positive if the boxes are apart."""
    cdef vec sizes[3][3]
    cdef vec gap = splat(-INFINITY), reach, distance
    cdef int i, j, i1, i2, j1, j2
    for i in range(3):
        for j in range(3):
            sizes[i][j] = magnitude(pair.axes[i][j])
    for i in range(3):
        reach = pair.half_a[i]
        for j in range(3):
            reach = mul_add(pair.half_b[j], sizes[j][i], reach)
        gap = maximum(gap, magnitude(pair.centre[i]) - reach)
        gap = maximum(gap, magnitude(dot(pair.centre, pair.axes[i])) - (pair.half_b[i] + dot(pair.half_a, sizes[i])))
        i1, i2 = (i + 1) % 3, (i + 2) % 3
        for j in range(3):  # a's axis i, crossed with b's axis j
            j1, j2 = (j + 1) % 3, (j + 2) % 3
            distance = neg_mul_add(pair.centre[i1], pair.axes[j][i2], pair.centre[i2] * pair.axes[j][i1])
            reach = mul_add(pair.half_a[i1], sizes[j][i2], pair.half_a[i2] * sizes[j][i1])
            reach = mul_add(pair.half_b[j1], sizes[j2][i], mul_add(pair.half_b[j2], sizes[j1][i], reach))
            gap = maximum(gap, magnitude(distance) - reach)
    return gap


cdef inline vec flux_through_faces(const Placement* pair) noexcept nogil:
    """The shared volume, with rounding noise: the flux of the clamped x out through b's six faces."""
    cdef Face face
    cdef vec volume = splat(0), middle, reference, outward
    cdef int k, axis, side, i, j
    for axis in range(3):
        face.within[axis] = interval(pair.centre[axis] - pair.half_a[axis], pair.centre[axis] + pair.half_a[axis])
    # A constant has no flux, so measure x from within both boxes. It then stays as small as the thinner one.
    reference = clamp(splat(0), face.within[0].low, face.within[0].high)
    face.within[0] = interval(face.within[0].low - reference, face.within[0].high - reference)
    for k in range(3):
        i, j, outward = (k + 1) % 3, (k + 2) % 3, splat(0)
        for side in range(2):
            for axis in range(3):
                middle = pair.axes[k][axis] * (pair.half_b[k] if side else -pair.half_b[k])
                face.position[axis] = linear(
                    middle if axis else middle - reference, pair.axes[i][axis] * pair.half_b[i],
                    pair.axes[j][axis] * pair.half_b[j],
                )
            outward = face_integral(&face) - outward  # in the end, the far face's less the near one's
        volume = mul_add(outward, pair.axes[k][0] * (pair.half_b[i] * pair.half_b[j]), volume)
    return volume


cdef inline void intersect_cuboids(Cuboid** a, Cuboid** b, Py_ssize_t count, vec* volumes) noexcept nogil:
    cdef Placement pair
    cdef vec noise, smaller
    cdef mask may_overlap
    cdef Py_ssize_t i
    for i in range(count):
        place(&pair, a[i], b[i])
        noise = maximum(a[i].diameter, b[i].diameter) * splat(8 * DBL_EPSILON)  # as a distance
        smaller = minimum(a[i].volume, b[i].volume)
        may_overlap = below(widest_gap(&pair), noise) & below(splat(0), smaller)
        volumes[i] = splat(0)
        if lane_bits(may_overlap):
            noise = noise * minimum(a[i].half_surface, b[i].half_surface)
            volumes[i] = keep_where(may_overlap, snap(flux_through_faces(&pair), smaller, noise))
