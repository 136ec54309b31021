# One interface to every geometry, so that each loop over shapes is written once.
#
# Cython keeps only the matching branch of each function, so a geometry that lacks one fails to compile.

from fastgeom._kernels.compiler cimport static_assert
from fastgeom._kernels.shapes.bounds cimport Bounds
from fastgeom._kernels.shapes.hull cimport hull_area
from fastgeom._kernels.shapes.prism cimport Prism, intersect_prisms, joint_height, prepare_prism
from fastgeom._kernels.shapes.quadrilateral cimport Quadrilateral, intersect_quadrilaterals, prepare_quadrilateral
from fastgeom._kernels.shapes.rectangle cimport Rectangle, intersect_rectangles, prepare_rectangle, rectangle_bounds
from fastgeom._kernels.shapes.rows cimport Rows
from fastgeom._kernels.simd.vector cimport splat, vec

# LANES prepared shapes: a struct that holds only vectors.
ctypedef fused Shape:
    Rectangle
    Prism
    Quadrilateral


cdef inline void prepare(Shape* shape, Rows rows) noexcept nogil:
    if Shape is Rectangle:
        prepare_rectangle(shape, &rows)
    elif Shape is Prism:
        prepare_prism(shape, &rows)
    elif Shape is Quadrilateral:
        prepare_quadrilateral(shape, &rows)
    else:
        static_assert(False)


cdef inline Bounds bounds_of(Shape* shape) noexcept nogil:
    if Shape is Rectangle:
        return rectangle_bounds(shape, shape.size.area)
    elif Shape is Prism:
        return rectangle_bounds(&shape.footprint, shape.volume)
    elif Shape is Quadrilateral:
        return shape.bounds
    else:
        static_assert(False)


cdef inline void z_range(Shape* shape, vec* low, vec* high) noexcept nogil:
    if Shape is Rectangle or Shape is Quadrilateral:
        low[0] = high[0] = splat(0)
    elif Shape is Prism:
        low[0], high[0] = shape.z - shape.below_z, shape.z + shape.above_z  # rounding cannot part ranges that meet
    else:
        static_assert(False)


cdef inline vec content(Shape* shape) noexcept nogil:
    """The area of a 2D shape, or the volume of a 3D one."""
    if Shape is Rectangle or Shape is Quadrilateral:
        return shape.size.area
    elif Shape is Prism:
        return shape.volume
    else:
        static_assert(False)


cdef inline void intersect(Shape** a, Shape** b, Py_ssize_t count, vec* shared) noexcept nogil:
    """Give the content that a[i] and b[i] share, for up to BATCH vectors."""
    if Shape is Rectangle:
        intersect_rectangles(a, b, count, shared)
    elif Shape is Prism:
        intersect_prisms(a, b, count, shared)
    elif Shape is Quadrilateral:
        intersect_quadrilaterals(a, b, count, shared)
    else:
        static_assert(False)


cdef inline vec enclosing_content(Shape* a, Shape* b) noexcept nogil:
    """The content of the convex shape around both, for GIoU."""
    if Shape is Rectangle:
        return hull_area(a, b)
    elif Shape is Prism:
        return hull_area(&a.footprint, &b.footprint) * joint_height(a, b)
    elif Shape is Quadrilateral:
        return splat(0)  # no public function asks for their GIoU
    else:
        static_assert(False)
