# What the drivers and kernels of point clouds share. A "square" is a squared distance.

from libc.stdint cimport int64_t, uint64_t

from fastgeom._kernels.compiler cimport read_at


cdef enum:
    LEAF_POINTS = 32
    BRANCH_BITS = 3
    BRANCHES = 1 << BRANCH_BITS
    CLOUD_LEVELS = 10  # enough for 2**31 points
    WALK_ROOM = CLOUD_LEVELS * BRANCHES
    CACHED_POINTS = 1 << 15  # a larger tree outgrows the cache
    CELL_BLOCK = 256
    CELL_BITS = 20  # a key packs three cell numbers of this many bits
    FEW_NEAREST = 16  # up to this many are kept in order, and more in a heap

# The user's points, in place.
cdef struct Cloud:
    const char* data
    Py_ssize_t count
    Py_ssize_t stride, column_stride  # bytes
    bint is_float32

# Rows are doubles, so that they go through the same lanes as distances. A spare slot has a NaN place.
cdef struct Leaf:
    double place[3][LEAF_POINTS]
    double row[LEAF_POINTS]

# The bounds and the lowest row of each child. A spare slot's are inside out, and infinite.
cdef struct Branch:
    double low[3][BRANCHES]
    double high[3][BRANCHES]
    double first_row[BRANCHES]

# A k-d tree. Child j of branch i is number i * BRANCHES + j of the level below, and those of level 0 are leaves.
cdef struct CloudTree:
    Py_ssize_t count  # of finite points
    int top
    Leaf* leaves
    Branch* levels[CLOUD_LEVELS]

# A point's gap is its square to the nearest sample, or -1 if it is one. These are each child's widest, and whose.
cdef struct Gaps:
    double widest[BRANCHES]
    double row[BRANCHES]

cdef struct Sampling:
    double* of_points
    Gaps* levels[CLOUD_LEVELS]

cdef struct Neighbour:
    double square, row

# A child that a search has still to look at. Its level is -1 if it is a leaf.
cdef struct Visit:
    double square, first_row
    int level, number

# How far the search round one place has got.
cdef struct Walk:
    double place[3]
    Neighbour worst  # only what precedes this can be in the result
    Py_ssize_t found
    int pending
    Visit visits[WALK_ROOM]

cdef struct VoxelGrid:
    double low[3]
    double high[3]
    double origin[3]
    double size[3]
    double last[3]  # the highest cell, which also takes what rounding puts beyond it
    double reach[3]  # a point that is more cells than this from the origin is outside

# What a point has in the place of its packed cell.
cdef enum:
    NO_CELL = -1
    FAR_CELL = -2  # its numbers do not fit

cdef struct CloudKernels:
    # For up to CELL_BLOCK points. The arithmetic has the points' own precision.
    void (*pack_cells)(Cloud block, const VoxelGrid* grid, int64_t* keys) noexcept nogil

    # Narrow the gaps for a new sample. Return the row with the widest one, and that gap. `effort` grows by the work.
    Neighbour (*add_sample)(
        const CloudTree* tree, const Sampling* gaps, const double* place, double row, Py_ssize_t* effort
    ) noexcept nogil

    # Each goes on with a walk for a moment, and returns its effort.
    # `best` holds up to `wanted` neighbours: in order if few are wanted, and otherwise as a heap with the worst on top.
    Py_ssize_t (*walk_to_nearest)(const CloudTree* tree, Walk* walk, Neighbour* best, Py_ssize_t wanted) noexcept nogil
    # A hit has a square below the worst's, and a row below its row. Its square is 0 or at least `min_square`.
    Py_ssize_t (*walk_through_ball)(
        const CloudTree* tree, Walk* walk, double min_square, int64_t* hits, Py_ssize_t room
    ) noexcept nogil


cdef inline double coordinate(const Cloud* cloud, Py_ssize_t row, int axis) noexcept nogil:
    cdef const char* address = cloud.data + row * cloud.stride + axis * cloud.column_stride
    return read_at[float](address) if cloud.is_float32 else read_at[double](address)


cdef inline bint read_place(const Cloud* cloud, Py_ssize_t row, double* place) noexcept nogil:
    """Tell whether the point is finite."""
    cdef double x = coordinate(cloud, row, 0), y = coordinate(cloud, row, 1), z = coordinate(cloud, row, 2)
    place[0], place[1], place[2] = x, y, z
    return x * 0 + y * 0 + z * 0 == 0


cdef inline bint is_nearer(Neighbour a, Neighbour b) noexcept nogil:
    return (a.square < b.square) | ((a.square == b.square) & (a.row < b.row))


cdef inline void start_walk(Walk* walk, const CloudTree* tree, Neighbour worst) noexcept nogil:
    walk.worst, walk.found, walk.pending = worst, 0, tree.count > 0
    walk.visits[0] = Visit(0, 0, tree.top, 0)


cdef inline int64_t unpacked(uint64_t key, int axis) noexcept nogil:
    return <int64_t>(key >> CELL_BITS * axis & (1 << CELL_BITS) - 1) - (1 << CELL_BITS - 1)
