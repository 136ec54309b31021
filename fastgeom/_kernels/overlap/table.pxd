# What the overlap drivers and kernels share.

from libc.math cimport fabs
from libc.stdint cimport int64_t

from fastgeom._kernels.enums cimport Measure
from fastgeom._kernels.ranges cimport Range
from fastgeom._kernels.shapes.table cimport Shapes, float_size


cdef enum:
    FAN_OUT_BITS = 3
    FAN_OUT = 1 << FAN_OUT_BITS  # children of a tree's node
    MAX_RANKED = 512
    MAX_LEVELS = 11  # enough for 2**31 shapes

cdef struct Results:
    char* data
    Py_ssize_t stride  # bytes from one row of a matrix to the next
    bint is_float32
    bint is_zeroed  # then pairs that are apart need not be written

# A value for each pair, and a row of derivatives for each of its shapes. All three arrays are contiguous.
cdef struct GradientResults:
    char* values
    char* of_first
    char* of_second
    int columns
    bint is_float32

# A few shapes in the order of their scores. A "rank" is a place in that order.
cdef struct Ranking:
    Shapes shapes  # at most MAX_RANKED
    const int64_t* rows  # of each rank
    const int64_t* labels  # by row; NULL if there are none
    const double* thresholds  # by row, `threshold_step` apart
    Py_ssize_t threshold_step
    Measure measure
    char* scratch  # as for a matrix of these shapes
    Py_ssize_t max_keep, kept_count
    int64_t* kept  # rows
    int64_t* owners  # by row; they start as -1. NULL if they are not wanted

# The bounds of FAN_OUT children. The children of a leaf are shapes.
cdef struct Node:
    double left[FAN_OUT]
    double right[FAN_OUT]
    double bottom[FAN_OUT]
    double top[FAN_OUT]

# The ranges of z of the same children, for 3D shapes.
cdef struct Heights:
    double low[FAN_OUT]
    double high[FAN_OUT]

# The ranges of the same children across one direction. They hold long slanted shapes far more tightly than bounds do.
cdef struct Strips:
    double low[FAN_OUT]
    double high[FAN_OUT]
    double normal_x, normal_y

# A rectangle round a shape, or round all below a node. Its length runs along the unit vector (along_x, along_y).
cdef struct TurnedBox:
    double x, y, along_x, along_y, half_length, half_width

# Level 0 is the leaves. Child j of node i is node i * FAN_OUT + j of the level below.
cdef struct Tree:
    Node* levels[MAX_LEVELS]
    Heights* heights[MAX_LEVELS]  # heights[0] is NULL for 2D shapes
    Strips* strips[MAX_LEVELS]  # strips[0] is NULL unless many shapes are long and slanted
    double highest_low, lowest_high  # a query that reaches both meets every shape in z

cdef struct OverlapKernels:
    # The scratch that `matrix` needs for these sets, or for any slices of them.
    size_t (*matrix_scratch_bytes)(Shapes a, Shapes b) noexcept nogil

    # Every shape of `a` against every shape of `b`. The scratch must be aligned to a cache line.
    void (*matrix)(Shapes a, Shapes b, Measure measure, Results out, char* scratch) noexcept nogil

    # a[rows[i]] against b[columns[i]], for each i below `count`. NULL stands for 0, 1, 2...
    void (*pairs)(
        Shapes a, const int64_t* rows, Shapes b, const int64_t* columns, Py_ssize_t count, Measure measure, Results out
    ) noexcept nogil

    # a[i] against b[i], with the derivatives by both rows.
    void (*gradients)(Shapes a, Shapes b, Measure measure, GradientResults out) noexcept nogil

    # Greedy NMS: fill the ranking's `kept`, `kept_count` and `owners`.
    void (*suppress_ranked)(Ranking* ranking) noexcept nogil

    # Each shape's area or volume.
    void (*contents)(Shapes shapes, Results out) noexcept nogil

    # Write each shape's bounds, and its range of z unless `heights` is NULL.
    # Spare slots in the last leaf repeat the last shape.
    void (*fill_leaves)(Shapes shapes, Node* leaves, Heights* heights) noexcept nogil

    # List the tree's shapes at the positions `within` whose bounds meet those of shape `query` in the tree `queries`.
    # The search stops early when `found` is nearly full, or after many nodes. `within` becomes the unsearched rest.
    # `inset` is the share of their width and height that each side of the query's bounds is moved in by. Above a
    # half the sides pass each other, and the query's bounds must reach as far into the shape's too.
    # `turned` is NULL, or a rectangle round the query by which more shapes are ruled out.
    Py_ssize_t (*search_tree)(
        const Tree* tree, const Tree* queries, Py_ssize_t query, double inset, const TurnedBox* turned, Range* within,
        int64_t* found, Py_ssize_t capacity,
    ) noexcept nogil


cdef inline double reach_along(const TurnedBox* box, double x, double y) noexcept nogil:
    """How far a rectangle reaches from its centre, along the unit vector (x, y)."""
    return (
        fabs(x * box.along_x + y * box.along_y) * box.half_length
        + fabs(y * box.along_x - x * box.along_y) * box.half_width
    )


cdef inline Results doubles_at(double* values) noexcept nogil:
    return Results(<char*>values, 0, False, False)


cdef inline Results results_from(Results out, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    out.data += row * out.stride + column * float_size(out.is_float32)
    return out
