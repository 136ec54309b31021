# Write a polygon's prepared form: its bundles of pieces or edges, and the tree of their bounds.

from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from fastgeom._drivers.polygons.rings cimport Rings, corner_at, is_ring, part_count, starts_part
from fastgeom._kernels.compiler cimport ceil_div, static_assert
from fastgeom._kernels.fitting.table cimport Vector2
from fastgeom._kernels.polygons.table cimport BUNDLE, Edges, Pieces, Prepared, Spans, branch_at, parts_of


# Where one task writes. Only an outline that crosses itself can need more than was set aside.
cdef struct Space:
    double* start
    double* stop
    void* extras  # a list of allocations, each of which starts with the address of the next


cdef inline Py_ssize_t lay_out(Prepared* head, Py_ssize_t count, size_t bundle_size, bint lists_parts) noexcept nogil:
    """Return the size of a record, in doubles."""
    static_assert(sizeof(Prepared) % sizeof(double) == 0)
    cdef Py_ssize_t width = ceil_div(count, BUNDLE)
    cdef Py_ssize_t size = (sizeof(Prepared) + width * bundle_size) // sizeof(double)
    head.count, head.top = <int32_t>count, -1
    while head.top < 0 or width > 1:
        head.top, width = head.top + 1, ceil_div(width, BUNDLE)
        head.levels[head.top], size = <int>size, size + width * (sizeof(Spans) // sizeof(double))
    head.parts = <int32_t>size if lists_parts else 0
    return size + lists_parts * ceil_div(count, 2)


cdef inline Prepared* add_record(Space* space, Py_ssize_t count, size_t bundle_size, bint lists_parts) noexcept nogil:
    """Make room for one or more pieces or edges. NULL means that memory ran out."""
    cdef Prepared head
    cdef Py_ssize_t size = lay_out(&head, count, bundle_size, lists_parts)
    cdef double* record = space.start
    if size <= space.stop - space.start:
        space.start += size
    else:
        record = <double*>PyMem_RawMalloc((1 + size) * sizeof(double))
        if not record:
            return NULL
        (<void**>record)[0] = space.extras
        space.extras = record
        record += 1
    (<Prepared*>record)[0] = head
    return <Prepared*>record


cdef inline void free_extras(Space* space) noexcept nogil:
    cdef void* extra
    while space.extras:
        extra = space.extras
        space.extras = (<void**>extra)[0]
        PyMem_RawFree(extra)


cdef inline void set_span(
    Prepared* record, int level, Py_ssize_t child, int axis, const double* lows, const double* highs, Py_ssize_t count
) noexcept nogil:
    cdef Spans* parent = <Spans*>branch_at(record, level, child // BUNDLE)
    cdef double low = INFINITY, high = -INFINITY
    cdef Py_ssize_t i
    for i in range(min(count, <Py_ssize_t>BUNDLE)):
        low, high = min(low, min(lows[i], highs[i])), max(high, max(lows[i], highs[i]))
    parent.low[axis][child % BUNDLE], parent.high[axis][child % BUNDLE] = low, high


cdef inline void grow_tree(Prepared* record, int axes) noexcept nogil:
    """The spans of the bundles are set already."""
    cdef Py_ssize_t width = ceil_div(record.count, BUNDLE), i, below = 0
    cdef int level, axis
    cdef Spans* branch
    for level in range(record.top + 1):
        for axis in range(axes):
            for i in range(width if level else 0):
                branch = <Spans*>branch_at(record, level - 1, i)
                set_span(record, level, i, axis, branch.low[axis], branch.high[axis], below - i * BUNDLE)
            branch = <Spans*>branch_at(record, level, (width - 1) // BUNDLE)
            for i in range((width - 1) % BUNDLE + 1, BUNDLE):
                branch.low[axis][i] = branch.high[axis][i] = NAN
        below, width = width, ceil_div(width, BUNDLE)


cdef inline Prepared* write_pieces(Space* space, const Pieces* pieces, Py_ssize_t count) noexcept nogil:
    cdef Prepared* record = add_record(space, count, sizeof(Pieces), False)
    cdef Py_ssize_t i, bundles = ceil_div(count, BUNDLE)
    if not record:
        return NULL
    cdef Pieces* last = <Pieces*>memcpy(record + 1, pieces, bundles * sizeof(Pieces)) + bundles - 1
    for i in range((count - 1) % BUNDLE + 1, BUNDLE):
        last.start[i] = last.stop[i] = last.height[i] = last.slope[i] = last.sign[i] = 0
    for i in range(bundles):
        set_span(record, 0, i, 0, pieces[i].start, pieces[i].stop, count - i * BUNDLE)
    grow_tree(record, 1)
    return record


cdef inline Prepared* write_edges(Space* space, const Rings* rings, Py_ssize_t count) noexcept nogil:
    """Edge i runs from corner i of the `count` that belong to rings."""
    cdef Prepared* record = add_record(space, count, sizeof(Edges), part_count(rings) > 1)
    if not record:
        return NULL
    cdef Edges* edges = <Edges*>(record + 1)
    cdef size_t edge = 0
    cdef Py_ssize_t ring, i, start, stop
    cdef Vector2 corner
    cdef int end, part = 0
    for ring in range(rings.count):
        part += starts_part(rings, ring)
        start, stop = rings.starts[ring], rings.starts[ring + 1]
        for i in range(start, stop if is_ring(rings, ring) else start):
            for end in range(2):
                corner = corner_at(rings, i + end if i + end < stop else start)
                edges[edge // BUNDLE].x[end][edge % BUNDLE] = corner.x
                edges[edge // BUNDLE].y[end][edge % BUNDLE] = corner.y
            if record.parts:
                (<int32_t*>parts_of(record))[edge] = part
            edge += 1
    for i in range((count - 1) % BUNDLE + 1, BUNDLE):
        for end in range(2):
            edges[count // BUNDLE].x[end][i] = edges[count // BUNDLE].y[end][i] = NAN
    for i in range(ceil_div(count, BUNDLE)):
        set_span(record, 0, i, 0, edges[i].x[0], edges[i].x[1], count - i * BUNDLE)
        set_span(record, 0, i, 1, edges[i].y[0], edges[i].y[1], count - i * BUNDLE)
    grow_tree(record, 2)
    return record
