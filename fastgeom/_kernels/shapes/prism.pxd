# Yaw-only 3D boxes: a rectangle, and a range of heights.

from libc.float cimport DBL_EPSILON

from fastgeom._kernels.shapes.batch cimport BATCH
from fastgeom._kernels.shapes.rectangle cimport Rectangle, intersect_rectangles, read_rectangle
from fastgeom._kernels.shapes.rows cimport Rows, column
from fastgeom._kernels.shapes.snapping cimport snap
from fastgeom._kernels.simd.two_sum cimport rounding_error
from fastgeom._kernels.simd.vector cimport *


cdef struct Prism:
    Rectangle footprint
    vec z, height, volume
    vec below_z, above_z  # how far the box reaches down and up from z


cdef inline void read_prism(Prism* box, Rows* rows) noexcept nogil:
    read_rectangle(&box.footprint, rows)
    box.z = column(rows, 2)
    box.height = maximum(column(rows, 5), splat(0))
    box.below_z = box.height * splat(0.5 if rows.format.z_is_centre else 0)
    box.above_z = box.height - box.below_z
    box.volume = box.footprint.size.area * box.height


cdef inline vec shared_height(const Prism* a, const Prism* b) noexcept nogil:
    """Keep the precision of the flatter box, however tall the other is and however large z is."""
    cdef vec rise = b.z - a.z
    cdef vec rise_error = rounding_error(b.z, -a.z, rise) ^ sign_bit(rise)
    # Overlap = (the lower box's extent above its z) + (the upper box's extent below its z) - abs(rise).
    cdef mask a_is_lower = at_most(splat(0), rise)
    cdef vec up = choose(a_is_lower, a.above_z, b.above_z)
    cdef vec down = choose(a_is_lower, b.below_z, a.below_z)
    # The large terms cancel first, which they do exactly.
    cdef vec shared = (maximum(up, down) - magnitude(rise)) + (minimum(up, down) - rise_error)
    cdef vec flatter = minimum(a.height, b.height)
    return snap(shared, flatter, flatter * splat(4 * DBL_EPSILON))


cdef inline vec joint_height(const Prism* a, const Prism* b) noexcept nogil:
    """From the lower bottom to the higher top."""
    cdef vec rise = b.z - a.z
    return maximum(a.above_z, b.above_z + rise) + maximum(a.below_z, b.below_z - rise)


cdef inline void intersect_prisms(Prism** a, Prism** b, Py_ssize_t count, vec* volumes) noexcept nogil:
    cdef Rectangle* footprints_a[BATCH]
    cdef Rectangle* footprints_b[BATCH]
    cdef Py_ssize_t i
    for i in range(count):
        footprints_a[i], footprints_b[i] = &a[i].footprint, &b[i].footprint
    intersect_rectangles(footprints_a, footprints_b, count, volumes)
    for i in range(count):
        volumes[i] = volumes[i] * shared_height(a[i], b[i])
