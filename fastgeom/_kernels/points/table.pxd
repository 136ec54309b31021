# What the points-in-boxes driver and kernels share.

from libc.stdint cimport int32_t

from fastgeom._kernels.polygons.table cimport Prepared
from fastgeom._kernels.shapes.table cimport PRISM, RECTANGLE, Geometry, Shapes


cdef enum:
    POINT_BLOCK = 512  # points that are searched at a time; they and their lists stay in the first-level cache
    MAX_LANES = 8  # the kernels pad a list to whole vectors
    WIDEST_ROW = 8  # float16 columns that are widened as they lie

# The user's points, in place.
cdef struct Points:
    const char* data
    Py_ssize_t count
    Py_ssize_t stride, column_stride  # bytes
    bint is_float32
    int axes  # 2 or 3

# A yaw-only box as the inside test reads it, margin included. For other shapes it is an envelope, for the grid alone.
cdef struct PreparedBox:
    double centre[2]
    double direction[2]  # cosine and sine
    double half_size[2]
    double z_range[2]

# A cuboid, as pairs of doubles: the inside test loads a pair at a time.
cdef struct TiltedBox:
    double centre[2]
    double directions[3][2]  # the x and y of each of its axes
    double rises[2]  # the z of the first two axes
    double third_rise_and_z[2]  # and the z that the points are measured from
    double half_size[2]
    double z_range[2]  # along the third axis

# A quadrilateral, anticlockwise. Only corner 0 may be reflex or repeated.
cdef struct Outline:
    double corners[4][2]
    double is_dented[2]  # 1, twice, if it is

# A box along the axes, margin included.
cdef struct Ends:
    double ranges[2][2]  # of x and of y

# A polygon's bounds, and its edges.
cdef struct Region:
    Ends bounds
    const Prepared* edges

cdef union Detail:
    Region region
    Ends ends
    TiltedBox cuboid
    Outline quad

# Axis-aligned bounds, by axis. Those of a box that can hold nothing have low > high.
cdef struct Extent:
    double low[3]
    double high[3]

# One direction of a grid. The first and last cells reach to infinity.
cdef struct Axis:
    double origin, scale
    int32_t cells

cdef struct Grid:
    Axis x, y
    Axis z  # a single cell, unless boxes are stacked
    Py_ssize_t first_cell  # in BoxGrid.cells

# An entry in a cell's linked list of boxes, which are in rising order.
cdef struct Link:
    int32_t box
    int32_t next  # 0 ends the list

cdef struct BoxGrid:
    Geometry geometry
    const PreparedBox* boxes
    const Detail* details  # where `has_details`
    const Grid* grids  # the top grid, and then the finer grids of crowded cells
    const int32_t* cells  # each is 0 for no boxes, the first link of its list, or minus the number of a finer grid
    const Link* links
    bint outgrows_cache

# How far a block of points has got. A point is active while its cell's list has boxes left to test.
cdef struct BlockSearch:
    Py_ssize_t active, hits
    int32_t point[POINT_BLOCK + MAX_LANES]  # the active points, by their place in the block
    int32_t link[POINT_BLOCK + MAX_LANES]  # the next link of each
    int32_t hit_point[POINT_BLOCK + MAX_LANES]  # what the last round of tests found
    int32_t hit_box[POINT_BLOCK + MAX_LANES]

cdef struct PointKernels:
    # `margin` has an entry for each of x, y and z.
    void (*prepare_boxes)(
        Shapes rows, const double* margin, PreparedBox* boxes, Detail* details, Extent* extents
    ) noexcept nogil

    # Return a block of float16 points as float32, in scratch for POINT_BLOCK * WIDEST_ROW floats.
    Points (*widen_points)(Points halves, float* scratch) noexcept nogil

    # Look up each point's cell. The points whose cells list a box become active.
    void (*start_search)(Points block, BoxGrid grid, BlockSearch* search) noexcept nogil

    # Test each active point against the next box on its list, and return the hits by rising point.
    # With `first_only`, a hit ends a point's search.
    void (*test_next_boxes)(Points block, BoxGrid grid, bint first_only, BlockSearch* search) noexcept nogil


cdef inline bint has_details(Geometry geometry) noexcept nogil:
    """Whether the inside test needs more than a PreparedBox."""
    return geometry != RECTANGLE and geometry != PRISM


cdef inline int32_t cell_of(Axis axis, double position) noexcept nogil:
    """Monotonic despite rounding, so the cell of a point in a box lies between the cells of the box's ends."""
    cdef double cell = (position - axis.origin) * axis.scale + 1
    return <int32_t>min(cell, <double>(axis.cells - 1)) if cell > 0 else 0
