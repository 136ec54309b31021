# The whole contract between the drivers and the kernels.

from libc.stdint cimport int64_t


# What the numbers in a row mean. fastgeom._inputs.Layout has the same values.
cdef enum Layout:
    ROTATED
    ROTATED_ANTICLOCKWISE
    QUADRI
    BOX_FROM_BOTTOM
    BOX_FROM_CENTER
    FOOTPRINT

# In the order of fastgeom._inputs.MODES.
cdef enum Mode:
    IOU
    IOF
    IOS
    INTERSECTION

cdef enum:
    # Shapes that a matrix tile holds in its lanes at a time. Set on the scene benchmark.
    TILE_SHAPES = 512
    # Scratch for each of them, and for up to MAX_LANES more that pad the last vector.
    SCRATCH_PER_SHAPE = 240
    MAX_LANES = 8

cdef struct Shapes:
    const char* data
    Py_ssize_t count
    Py_ssize_t stride
    bint is_float32
    Layout layout

cdef struct Results:
    char* data
    Py_ssize_t stride  # bytes from one row of a matrix to the next
    bint is_float32
    bint is_zeroed

cdef struct Table:
    # The position of the first value that is NaN or too large, or -1.
    Py_ssize_t (*first_invalid)(const char* values, Py_ssize_t count, bint is_float32) noexcept nogil

    # Every shape of `a` against every shape of `b`.
    void (*overlap_matrix)(Shapes a, Shapes b, Mode mode, Results out, char* scratch) noexcept nogil

    # a[rows[i]] against b[columns[i]]. NULL stands for 0, 1, 2...
    void (*overlap_pairs)(
        Shapes a, const int64_t* rows, Shapes b, const int64_t* columns, Py_ssize_t count,
        Mode mode, Results out,
    ) noexcept nogil


cdef inline Shapes shapes_between(Shapes shapes, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    shapes.data += start * shapes.stride
    shapes.count = min(stop, shapes.count) - start
    return shapes


cdef inline Py_ssize_t float_size(bint is_float32) noexcept nogil:
    return 4 if is_float32 else 8


cdef inline Results results_from(Results out, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    out.data += row * out.stride + column * float_size(out.is_float32)
    return out


cdef inline bint has_height(Layout layout) noexcept nogil:
    return layout == BOX_FROM_BOTTOM or layout == BOX_FROM_CENTER
