# One interface to every geometry, so that each loop over shapes is written once.
#
# Cython keeps only the matching branch of each function, so a geometry that lacks one fails to compile.

from libc.stdint cimport int64_t

from fastgeom._kernels.compiler cimport static_assert
from fastgeom._kernels.shapes.axis_box cimport AxisBox, envelope_area, intersect_axis_boxes, read_axis_box
from fastgeom._kernels.shapes.bounds cimport Bounds
from fastgeom._kernels.shapes.cuboid cimport Cuboid, cuboid_bounds, cuboid_range, intersect_cuboids, read_cuboid
from fastgeom._kernels.shapes.hull cimport hull_area
from fastgeom._kernels.shapes.prism cimport Prism, intersect_prisms, joint_height, read_prism
from fastgeom._kernels.shapes.quadrilateral cimport (
    Quadrilateral, complete_quadrilateral, intersect_quadrilaterals, read_quadrilateral,
)
from fastgeom._kernels.shapes.rectangle cimport (
    Rectangle, complete_rectangle, intersect_rectangles, read_rectangle, rectangle_bounds,
)
from fastgeom._kernels.shapes.rows cimport Rows, rows_at
from fastgeom._kernels.shapes.table cimport Shapes, lacks_this_job
from fastgeom._kernels.simd.vector cimport LANES, splat, vec

# LANES prepared shapes: a struct that holds only vectors.
ctypedef fused Shape:
    Rectangle
    Prism
    Quadrilateral
    Cuboid
    AxisBox


cdef inline void read(Shape* shape, Rows rows) noexcept nogil:
    if Shape is Rectangle:
        read_rectangle(shape, &rows)
    elif Shape is Prism:
        read_prism(shape, &rows)
    elif Shape is Quadrilateral:
        read_quadrilateral(shape, &rows)
    elif Shape is Cuboid:
        read_cuboid(shape, &rows)
    elif Shape is AxisBox:
        read_axis_box(shape, &rows)
    else:
        static_assert(False)


cdef inline void complete(Shape* shape) noexcept nogil:
    """The slow part of preparing a shape. In a loop of its own, the processor overlaps it for several vectors."""
    if Shape is Rectangle:
        complete_rectangle(shape)
    elif Shape is Prism:
        complete_rectangle(&shape.footprint)
    elif Shape is Quadrilateral:
        complete_quadrilateral(shape)
    elif Shape is not Cuboid and Shape is not AxisBox:
        static_assert(False)


cdef inline void prepare(
    Shape* prepared, Py_ssize_t vectors, const Shapes* shapes, const int64_t* indices, Py_ssize_t start,
    Py_ssize_t count,
) noexcept nogil:
    """Prepare some vectors of rows, from `start` on. `rows_at` describes the last three arguments."""
    cdef Py_ssize_t k
    for k in range(vectors):
        read(prepared + k, rows_at(shapes, indices, start + k * LANES, count))
    for k in range(vectors):
        complete(prepared + k)


cdef inline Bounds bounds_of(Shape* shape) noexcept nogil:
    if Shape is Rectangle:
        return rectangle_bounds(shape, shape.size.area)
    elif Shape is Prism:
        return rectangle_bounds(&shape.footprint, shape.volume)
    elif Shape is Quadrilateral:
        return shape.bounds
    elif Shape is Cuboid:
        return cuboid_bounds(shape)
    elif Shape is AxisBox:
        return shape.ends
    else:
        static_assert(False)


cdef inline void z_range(Shape* shape, vec* low, vec* high) noexcept nogil:
    if Shape is Rectangle or Shape is Quadrilateral or Shape is AxisBox:
        low[0] = high[0] = splat(0)
    elif Shape is Prism:
        low[0], high[0] = shape.z - shape.below_z, shape.z + shape.above_z  # rounding cannot part ranges that meet
    elif Shape is Cuboid:
        low[0], high[0] = cuboid_range(shape, 2).low, cuboid_range(shape, 2).high
    else:
        static_assert(False)


cdef inline vec content(Shape* shape) noexcept nogil:
    """The area of a 2D shape, or the volume of a 3D one."""
    if Shape is Rectangle or Shape is Quadrilateral:
        return shape.size.area
    elif Shape is Prism or Shape is Cuboid:
        return shape.volume
    elif Shape is AxisBox:
        return shape.area
    else:
        static_assert(False)


cdef inline void intersect(Shape** a, Shape** b, Py_ssize_t count, vec* shared) noexcept nogil:
    """Return the content that a[i] and b[i] share, for up to BATCH vectors."""
    if Shape is Rectangle:
        intersect_rectangles(a, b, count, shared)
    elif Shape is Prism:
        intersect_prisms(a, b, count, shared)
    elif Shape is Quadrilateral:
        intersect_quadrilaterals(a, b, count, shared)
    elif Shape is Cuboid:
        intersect_cuboids(a, b, count, shared)
    elif Shape is AxisBox:
        intersect_axis_boxes(a, b, count, shared)
    else:
        static_assert(False)


cdef inline vec enclosing_content(Shape* a, Shape* b) noexcept nogil:
    """The content of the shape round both, for GIoU."""
    if Shape is Rectangle:
        return hull_area(a, b)
    elif Shape is Prism:
        return hull_area(&a.footprint, &b.footprint) * joint_height(a, b)
    elif Shape is AxisBox:
        return envelope_area(a, b)
    elif Shape is Quadrilateral or Shape is Cuboid:
        lacks_this_job()
        return splat(0)
    else:
        static_assert(False)
