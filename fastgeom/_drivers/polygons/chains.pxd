# An outline as chains: runs of edges that all go one way in x. Vertical edges bound no area, and are left out.

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs
from libcpp.algorithm cimport reverse, sort

from fastgeom._drivers.common.buffers cimport Buffer
from fastgeom._drivers.polygons.rings cimport Rings, corner_at, corner_count, is_ring, starts_part
from fastgeom._kernels.fitting.table cimport Vector2


# From left to right.
cdef struct Segment:
    double start, stop, first_height, last_height, slope

cdef struct Chain:
    double start
    int first, end  # its segments
    int part, ring, band


cdef inline bint starts_sooner(const Chain& a, const Chain& b) noexcept nogil:
    return a.start < b.start or a.start == b.start and a.first < b.first


cdef inline Segment segment_between(Vector2 left, Vector2 right) noexcept nogil:
    cdef double width = right.x - left.x, rise = right.y - left.y
    if not width > DBL_EPSILON * fabs(rise):  # it spans too little x to matter, and its slope would magnify rounding
        return Segment(left.x, right.x, left.y, left.y, 0)
    return Segment(left.x, right.x, left.y, right.y, rise / width)


cdef inline bint add_chain(
    Buffer[Chain]* chains, Segment* segments, int first, int end, int part, int ring, bint is_reversed
) noexcept nogil:
    if first == end:
        return True
    if not chains.resize(chains.size + 1):
        return False
    if is_reversed:
        reverse(segments + first, segments + end)
    chains.data[chains.size - 1] = Chain(segments[first].start, first, end, part, ring, 0)
    return True


cdef inline bint find_chains(
    const Rings* rings, Vector2 origin, Buffer[Segment]* segments, Buffer[Chain]* chains
) noexcept nogil:
    """Return them about the origin, by rising start. False means that memory ran out."""
    cdef Py_ssize_t ring, i
    cdef int count = 0, part = 0, first
    cdef Vector2 corner, before
    cdef bint goes_left = False
    chains.size = 0
    if not segments.resize(corner_count(rings)):
        return False
    for ring in range(rings.count):
        part += starts_part(rings, ring)
        if not is_ring(rings, ring):
            continue
        before, first = corner_at(rings, rings.starts[ring + 1] - 1), count
        before = Vector2(before.x - origin.x, before.y - origin.y)
        for i in range(rings.starts[ring], rings.starts[ring + 1]):
            corner = corner_at(rings, i)
            corner = Vector2(corner.x - origin.x, corner.y - origin.y)
            if corner.x != before.x:
                if (corner.x < before.x) != goes_left:
                    if not add_chain(chains, segments.data, first, count, part, <int>ring, goes_left):
                        return False
                    first, goes_left = count, not goes_left
                segments.data[count] = segment_between(corner, before) if goes_left else segment_between(before, corner)
                count += 1
            before = corner
        if not add_chain(chains, segments.data, first, count, part, <int>ring, goes_left):
            return False
    sort(chains.data, chains.data + chains.size, starts_sooner)
    return True
