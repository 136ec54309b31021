# What the drivers and kernels of polygons share. docs/design.rst describes the two prepared forms.

from libc.stdint cimport int32_t

from fastgeom._kernels.shapes.table cimport Shapes


cdef enum:
    BUNDLE_BITS = 3
    BUNDLE = 1 << BUNDLE_BITS  # pieces or edges in a bundle, and children of a branch
    POLYGON_LEVELS = 9  # enough for MAX_CORNERS, and their crossings
    MAX_CORNERS = 1 << 26
    MAX_CROSSINGS = 1000000

# Straight parts of the outline, about the corner (left, bottom) of its bounds, by rising start. A spare one is all 0.
cdef struct Pieces:
    double start[BUNDLE]
    double stop[BUNDLE]
    double height[BUNDLE]  # at the start
    double slope[BUNDLE]
    double sign[BUNDLE]  # -0.0 where the inside is above, and 0.0 where it is below

# The edges as they were given, in their order. A spare one is NaN.
cdef struct Edges:
    double x[2][BUNDLE]
    double y[2][BUNDLE]

# The bounds of each child. A spare slot's are NaN. Pieces use only the range of x.
cdef struct Spans:
    double low[2][BUNDLE]
    double high[2][BUNDLE]

# Its bundles follow it, and then its branches. Child j of branch i is number i * BUNDLE + j of the level below, and
# those of level 0 are bundles.
cdef struct Prepared:
    int32_t count  # of pieces or edges
    int32_t parts  # where the number of each edge's part is listed, in doubles from this struct; 0 with one part
    int32_t top
    int32_t levels[POLYGON_LEVELS]  # where each starts, in doubles from this struct

ctypedef bint (*Poll)() noexcept nogil

# A polygon's row. It starts as an xyxy box's does, so the index takes it as one. An empty polygon's is all 0, but
# that its length is -1 unless it is padding.
cdef struct Header:
    double left, bottom, right, top
    double area, length  # `area` is known only with pieces
    const Prepared* prepared
    Poll is_cancelled  # a long loop asks it now and then, and returns any value once it is true

# The line through an edge. A place along it is 0 at the edge's start, and 1 at its end.
cdef struct Line:
    double x, y, dx, dy
    double tolerance  # a corner counts as on the line within this distance

# Where an outline crosses a line that is moved a hair to one side.
cdef struct Crossings:
    double* places  # those from 0 to 1
    Py_ssize_t count
    bint starts_inside

cdef struct PolygonKernels:
    # Fill the crossings to the left and to the right. Each needs room for all the edges, and one more.
    void (*cross)(const Prepared* edges, Line line, Crossings* sides) noexcept nogil


cdef inline const Header* header_at(const Shapes* shapes, Py_ssize_t row) noexcept nogil:
    return <const Header*>(shapes.data + row * shapes.stride)


cdef inline const Spans* branch_at(const Prepared* polygon, int level, Py_ssize_t number) noexcept nogil:
    return <const Spans*>(<const double*>polygon + polygon.levels[level]) + number


cdef inline const int32_t* parts_of(const Prepared* polygon) noexcept nogil:
    return <const int32_t*>(<const double*>polygon + polygon.parts)


cdef inline double area_noise(const Header* a, const Header* b) noexcept nogil:
    """Well above the rounding error of the area that two polygons share."""
    cdef double span_a = (a.right - a.left) + (a.top - a.bottom), span_b = (b.right - b.left) + (b.top - b.bottom)
    return 2.0**-51 * ((a.length + span_a) * b.length + (b.length + span_b) * a.length)
