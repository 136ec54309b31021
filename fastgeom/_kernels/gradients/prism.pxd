# The gradient for yaw-only 3D boxes: each volume is an area times a height.

from libc.float cimport DBL_EPSILON

from fastgeom._kernels.compiler cimport ceil_div
from fastgeom._kernels.gradients.rectangle cimport differentiate_rectangles
from fastgeom._kernels.gradients.terms cimport ANGLE, TALLNESS, Z, Terms, step
from fastgeom._kernels.shapes.batch cimport GRADIENT_BATCH
from fastgeom._kernels.shapes.prism cimport Prism, joint_height, shared_height
from fastgeom._kernels.shapes.rectangle cimport Rectangle
from fastgeom._kernels.shapes.table cimport Shapes
from fastgeom._kernels.simd.vector cimport *


cdef inline void extrude(vec* out, vec area, vec height, vec top, vec bottom, bint z_is_centre) noexcept nogil:
    """Turn an area's derivatives into a volume's. `top` and `bottom` are how much those faces of the box count."""
    cdef int field
    for field in range(ANGLE + 1):
        out[field] = out[field] * height
    out[Z] = area * (top - bottom)
    out[TALLNESS] = area * ((top + bottom) * splat(0.5) if z_is_centre else top)


cdef inline void add_heights(
    Terms* terms, const Prism* a, const Prism* b, bint is_centred, bint wants_enclosing
) noexcept nogil:
    """Turn the footprints' terms into the boxes'."""
    cdef vec one = splat(1), rise = b.z - a.z, tolerance = minimum(a.height, b.height) * splat(4 * DBL_EPSILON)
    cdef vec a_is_taller = step((a.above_z - b.above_z) - rise, tolerance), b_is_taller = one - a_is_taller
    cdef vec a_is_deeper = step((a.below_z - b.below_z) + rise, tolerance), b_is_deeper = one - a_is_deeper
    cdef vec meeting = step(minimum((a.above_z + b.below_z) - rise, (b.above_z + a.below_z) + rise), tolerance)
    cdef vec area = terms.shared * meeting, height = shared_height(a, b)
    extrude(terms.of_shared.a, area, height, b_is_taller, b_is_deeper, is_centred)
    extrude(terms.of_shared.b, area, height, a_is_taller, a_is_deeper, is_centred)
    terms.shared = terms.shared * height
    extrude(terms.of_content.a, a.footprint.size.area, a.height, one, one, is_centred)
    extrude(terms.of_content.b, b.footprint.size.area, b.height, one, one, is_centred)
    if wants_enclosing:
        height = joint_height(a, b)
        extrude(terms.of_enclosing.a, terms.enclosing, height, a_is_taller, a_is_deeper, is_centred)
        extrude(terms.of_enclosing.b, terms.enclosing, height, b_is_taller, b_is_deeper, is_centred)
        terms.enclosing = terms.enclosing * height


cdef inline void differentiate_prisms(
    Terms* terms, Prism** a, Prism** b, Shapes first, Shapes second, bint wants_enclosing
) noexcept nogil:
    cdef Rectangle* footprints_a[GRADIENT_BATCH]
    cdef Rectangle* footprints_b[GRADIENT_BATCH]
    cdef Py_ssize_t k, vectors = ceil_div(first.count, LANES)
    for k in range(vectors):
        footprints_a[k], footprints_b[k] = &a[k].footprint, &b[k].footprint
    differentiate_rectangles(terms, footprints_a, footprints_b, first, second, wants_enclosing)
    for k in range(vectors):
        add_heights(&terms[k], a[k], b[k], first.format.z_is_centre, wants_enclosing)
