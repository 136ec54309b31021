# The gradient for boxes along the axes. Each end moves one side, so its derivative is the length of that side which
# counts.

from fastgeom._kernels.gradients.terms cimport Terms, step
from fastgeom._kernels.shapes.axis_box cimport AxisBox, envelope_area, shared_area
from fastgeom._kernels.shapes.bounds cimport Bounds, common_part
from fastgeom._kernels.simd.vector cimport *


cdef inline void set_sides(vec* out, vec width, vec height, const Bounds* shares) noexcept nogil:
    """The derivatives of width x height by x1, y1, x2 and y2. `shares` is how much each end sets that side."""
    out[0], out[1] = -(height * shares.left), -(width * shares.bottom)
    out[2], out[3] = height * shares.right, width * shares.top


cdef inline Bounds ends_within(const Bounds* own, const Bounds* other) noexcept nogil:
    """1 for each end that lies further in than the other box's, and a half in a tie."""
    cdef vec zero = splat(0)
    cdef Bounds shares
    shares.left, shares.right = step(own.left - other.left, zero), step(other.right - own.right, zero)
    shares.bottom, shares.top = step(own.bottom - other.bottom, zero), step(other.top - own.top, zero)
    return shares


cdef inline void differentiate_own_area(vec* out, const Bounds* ends) noexcept nogil:
    cdef vec width = ends.right - ends.left, height = ends.top - ends.bottom
    out[0], out[1], out[2], out[3] = -height, -width, height, width


cdef inline void differentiate_ends(
    Terms* terms, const AxisBox* a, const AxisBox* b, bint wants_enclosing
) noexcept nogil:
    cdef Bounds a_within = ends_within(&a.ends, &b.ends), b_within = ends_within(&b.ends, &a.ends)
    cdef Bounds common = common_part(&a.ends, &b.ends)
    cdef vec zero = splat(0), across = common.right - common.left, up = common.top - common.bottom
    # A side counts if the boxes meet along the axis that it moves on, and half if they only touch.
    cdef vec width = maximum(across, zero) * step(up, zero), height = maximum(up, zero) * step(across, zero)
    terms.shared = shared_area(a, b)
    set_sides(terms.of_shared.a, width, height, &a_within)
    set_sides(terms.of_shared.b, width, height, &b_within)
    differentiate_own_area(terms.of_content.a, &a.ends)
    differentiate_own_area(terms.of_content.b, &b.ends)
    if wants_enclosing:
        width = maximum(a.ends.right, b.ends.right) - minimum(a.ends.left, b.ends.left)
        height = maximum(a.ends.top, b.ends.top) - minimum(a.ends.bottom, b.ends.bottom)
        terms.enclosing = envelope_area(a, b)
        set_sides(terms.of_enclosing.a, width, height, &b_within)
        set_sides(terms.of_enclosing.b, width, height, &a_within)


cdef inline void differentiate_axis_boxes(
    Terms* terms, AxisBox** a, AxisBox** b, Py_ssize_t vectors, bint wants_enclosing
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(vectors):
        differentiate_ends(&terms[k], a[k], b[k], wants_enclosing)
