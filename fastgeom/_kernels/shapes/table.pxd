# What the drivers know about shapes: how rows are laid out, and how to validate them.

from libc.stdint cimport int8_t
from libc.stdlib cimport abort

from fastgeom._kernels.enums cimport Layout

ctypedef fused real:
    float
    double

# The struct that a row is prepared into, and so the formula for its overlap. shape.pxd lists the structs.
cdef enum Geometry:
    RECTANGLE
    PRISM
    QUADRILATERAL
    CUBOID
    AXIS_BOX
    POLYGON  # it has no such struct, but the topic polygons/

# Every row starts with an x and a y.
cdef struct RowFormat:
    Geometry geometry
    int8_t columns
    int8_t axes  # 2 or 3
    int8_t width_column  # a rectangle's height follows its width
    int8_t angle_column
    int8_t opposite_column  # the column of the opposite corner's x; 0 if the row starts with the centre
    bint negates_angle
    bint z_is_centre

# The user's rows, in place.
cdef struct Shapes:
    const char* data
    Py_ssize_t count
    Py_ssize_t stride  # bytes from one row to the next
    bint is_float32
    RowFormat format

cdef struct ShapeKernels:
    # The position of the first value that is NaN or too large, or -1.
    Py_ssize_t (*first_invalid)(const char* values, Py_ssize_t count, bint is_float32) noexcept nogil


cdef inline RowFormat known_format(Layout layout) noexcept nogil:
    # The fields: geometry, columns, axes, width_column, angle_column, opposite_column, negates_angle, z_is_centre.
    if layout == Layout.ROTATED:
        return RowFormat(RECTANGLE, 5, 2, 2, 4, 0, False, False)
    if layout == Layout.ROTATED_ANTICLOCKWISE:
        return RowFormat(RECTANGLE, 5, 2, 2, 4, 0, True, False)
    if layout == Layout.XYXY:
        return RowFormat(AXIS_BOX, 4, 2, 0, 0, 2, False, False)
    if layout == Layout.POLYGON_HEADER:
        return RowFormat(POLYGON, 8, 2, 0, 0, 2, False, False)
    if layout == Layout.QUADRI:
        return RowFormat(QUADRILATERAL, 8, 2, 0, 0, 4, False, False)
    if layout == Layout.BOX_FROM_BOTTOM:
        return RowFormat(PRISM, 7, 3, 3, 6, 0, False, False)
    if layout == Layout.BOX_FROM_CENTER:
        return RowFormat(PRISM, 7, 3, 3, 6, 0, False, True)
    if layout == Layout.FOOTPRINT:
        return RowFormat(RECTANGLE, 7, 2, 3, 6, 0, False, False)
    if layout == Layout.ROTATED_3D:
        return RowFormat(CUBOID, 10, 3, 3, 0, 0, False, True)
    return RowFormat(POLYGON, 0, 0, 0, 0, 0, False, False)


cdef inline RowFormat format_of(Layout layout) except *:
    if known_format(layout).columns == 0:
        raise ValueError("this layout has no row format")
    return known_format(layout)


cdef inline Py_ssize_t float_size(bint is_float32) noexcept nogil:
    return sizeof(float) if is_float32 else sizeof(double)


cdef inline Shapes slice_shapes(Shapes shapes, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    shapes.data += start * shapes.stride
    shapes.count = min(stop, shapes.count) - start
    return shapes


cdef inline double number_at(const Shapes* shapes, Py_ssize_t row, int column) noexcept nogil:
    cdef const char* address = shapes.data + row * shapes.stride
    return (<const float*>address)[column] if shapes.is_float32 else (<const double*>address)[column]


cdef inline void set_number(char* numbers, Py_ssize_t i, bint is_float32, double value) noexcept nogil:
    if is_float32:
        (<float*>numbers)[i] = <float>value
    else:
        (<double*>numbers)[i] = value


cdef inline bint has_height(const Shapes* shapes) noexcept nogil:
    return shapes.format.axes == 3


cdef inline void lacks_this_job() noexcept nogil:
    """The last branch of each choice by geometry. Only a kind whose record lists a job that it lacks can reach it."""
    abort()
