# The whole contract between the drivers and the kernels.

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, int64_t, uint16_t


# What the numbers in a row mean. fastgeom._inputs.options.Layout has the same values.
cdef enum Layout:
    ROTATED
    ROTATED_ANTICLOCKWISE
    QUADRI
    BOX_FROM_BOTTOM
    BOX_FROM_CENTER
    FOOTPRINT

# In the order of MODES and GIOU in fastgeom._inputs.options.
cdef enum Mode:
    IOU
    IOF
    IOS
    INTERSECTION
    GIOU  # not for quadrilaterals

cdef enum:
    # Shapes that a matrix tile holds in its lanes at a time. Their bounds take half of a 32 KiB first-level cache.
    TILE_SHAPES = 512
    # Scratch for each of them, and for up to MAX_LANES more that pad the last vector.
    SCRATCH_PER_SHAPE = 240
    MAX_LANES = 8
    # Points that are sieved at a time. They and their lists stay in the first-level cache.
    POINT_BLOCK = 512
    # A node of a tree has 2**3 children, and 11 levels hold 2**31 shapes.
    FAN_OUT = 8
    MAX_LEVELS = 11

cdef struct Range:
    Py_ssize_t start, stop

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

# The bounds of FAN_OUT children. In the leaves, level 0, those are the shapes.
cdef struct Node:
    double left[FAN_OUT]
    double right[FAN_OUT]
    double bottom[FAN_OUT]
    double top[FAN_OUT]

cdef struct Tree:
    Node* levels[MAX_LEVELS]

cdef struct Points:
    const char* data
    Py_ssize_t count
    Py_ssize_t stride, column_stride
    bint is_float32

# A 3D box as the inside test wants it, margin included.
cdef struct Cuboid:
    double x, y, cos, sin, half_dx, half_dy, bottom, top

# One direction of a grid. The first and last cells reach to infinity.
cdef struct Axis:
    double origin, scale
    int32_t cells

# A cell holds 0 for no boxes, the first Link of its list, or minus the number of a finer Grid.
cdef struct Grid:
    Axis x, y
    Py_ssize_t first_cell

cdef struct Link:
    int32_t box, next  # boxes ascend; 0 ends the list

cdef struct BoxGrid:
    const Cuboid* boxes
    const Grid* grids
    const int32_t* cells
    const Link* links

# A block of points on its way down the cells' lists.
cdef struct Sieve:
    Py_ssize_t waiting, hits
    int32_t point[POINT_BLOCK + MAX_LANES]
    int32_t link[POINT_BLOCK + MAX_LANES]
    int32_t hit_point[POINT_BLOCK + MAX_LANES]
    int32_t hit_box[POINT_BLOCK + MAX_LANES]

# Item (r, c) moves from row_offsets[r] + c * column_step to column_offsets[c] + r * item_size.
cdef struct Block:
    Py_ssize_t rows, columns, item_size, column_step
    const ptrdiff_t* row_offsets
    const ptrdiff_t* column_offsets

# In the order of the constants in fastgeom.fp16.
cdef enum HalfFunction:
    IS_NAN
    IS_INF
    LOOK_UP
    SQRT
    FLOOR
    RINT
    CEIL
    FMA
    EXACT_FMA

cdef struct HalfBlock:
    const char* x
    const char* y
    const char* z
    char* out
    Py_ssize_t count  # a multiple of 64
    bint streams  # then `out` is aligned to 64 bytes
    const uint16_t* table  # for LOOK_UP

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

    # Spare slots in the last leaf repeat the last shape.
    void (*fill_leaves)(Shapes shapes, Node* leaves) noexcept nogil

    # List, in order, the positions in `within` whose bounds meet those in a slot of any leaf. The search stops when
    # under FAN_OUT of the room is left or it has taken long, and `within` becomes what it did not reach.
    Py_ssize_t (*search_tree)(
        const Tree* tree, const Node* leaf, int slot, Range* within, int64_t* found, Py_ssize_t room
    ) noexcept nogil

    # Set waiting each point of a block whose cell lists a box.
    void (*locate_points)(Points block, BoxGrid grid, Sieve* sieve) noexcept nogil

    # Test each waiting point against the next box on its list, and give the hits by ascending point.
    void (*sieve_points)(Points block, BoxGrid grid, bint first_only, Sieve* sieve) noexcept nogil

    void (*move_block)(const char* source, char* target, const Block* block) noexcept nogil

    # Interleave planes of `length` items (packing), or part them. False if no shuffle fits, and nothing is done.
    bint (*regroup_planes)(
        const char* source, char* target, const ptrdiff_t* planes, Py_ssize_t ways, Py_ssize_t length,
        Py_ssize_t size, bint packing,
    ) noexcept nogil

    # Copy past the cache. Other threads may not see the bytes until `end_streams`.
    void (*stream)(const char* source, char* target, Py_ssize_t size) noexcept nogil
    void (*end_streams)() noexcept nogil

    void (*map_halves)(HalfFunction function, HalfBlock block) noexcept nogil


cdef inline Shapes shapes_between(Shapes shapes, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    shapes.data += start * shapes.stride
    shapes.count = min(stop, shapes.count) - start
    return shapes


cdef inline Py_ssize_t float_size(bint is_float32) noexcept nogil:
    return 4 if is_float32 else 8


cdef inline Results doubles_at(double* values) noexcept nogil:
    return Results(<char*>values, 0, False, False)


cdef inline Results results_from(Results out, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    out.data += row * out.stride + column * float_size(out.is_float32)
    return out


cdef inline bint has_height(Layout layout) noexcept nogil:
    return layout == BOX_FROM_BOTTOM or layout == BOX_FROM_CENTER


cdef inline int32_t cell_of(Axis axis, double position) noexcept nogil:
    """Never falls as the position rises, so a point's cell lies between those of its box's ends."""
    cdef double cell = (position - axis.origin) * axis.scale + 1
    return <int32_t>min(cell, <double>(axis.cells - 1)) if cell > 0 else 0
