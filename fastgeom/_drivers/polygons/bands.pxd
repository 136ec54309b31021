# Split an outline into bands: groups of rings that lie wholly above or below each other.
#
# Each stop of a sweep takes time for every chain that the line meets. Bands can be swept one at a time, which keeps
# that number small. "Above" is measured across the outline's mean slope, so that slanted stacks are split too.

from libc.math cimport INFINITY
from libcpp.algorithm cimport sort

from fastgeom._drivers.common.buffers cimport Buffer
from fastgeom._drivers.polygons.chains cimport Chain, Segment, starts_sooner
from fastgeom._kernels.polygons.table cimport BUNDLE, Pieces


cdef enum:
    FEW_RINGS = 32  # up to this many stay in one band

cdef struct RingRange:
    double low, high
    int ring

cdef struct Piece:
    double start, stop, height, slope, sign


cdef inline bint is_below(const RingRange& a, const RingRange& b) noexcept nogil:
    return a.low < b.low


cdef inline bint comes_sooner(const Chain& a, const Chain& b) noexcept nogil:
    return a.band < b.band or a.band == b.band and starts_sooner(a, b)


cdef inline bint piece_starts_sooner(const Piece& a, const Piece& b) noexcept nogil:
    return a.start < b.start


cdef inline double mean_slope(const Chain* chains, Py_ssize_t count, const Segment* segments) noexcept nogil:
    """Long segments count for much more than short ones, so that the ends of thin parts do not tilt it."""
    cdef double total = 0, weight = 0, width
    cdef Py_ssize_t i, k
    for i in range(count):
        for k in range(chains[i].first, chains[i].end):
            width = segments[k].stop - segments[k].start
            total, weight = total + width * width * segments[k].slope, weight + width * width
    return total / weight if weight > 0 else 0


cdef inline bint sort_into_bands(Buffer[Chain]* chains, const Segment* segments, Py_ssize_t rings) noexcept nogil:
    """Set each chain's band, and sort the chains by band and start. False means that memory ran out."""
    cdef Buffer[RingRange] ranges
    cdef Buffer[int] bands
    cdef RingRange* own
    cdef Py_ssize_t i, k
    cdef double slope = mean_slope(chains.data, chains.size, segments), first, last, top = -INFINITY
    cdef int band = 0
    if not (ranges.resize(rings) and bands.resize(rings)):
        return False
    for i in range(rings):
        ranges[i] = RingRange(INFINITY, -INFINITY, <int>i)
    for i in range(chains.size):
        own = &ranges[chains.data[i].ring]
        for k in range(chains.data[i].first, chains.data[i].end):
            first = segments[k].first_height - slope * segments[k].start
            last = segments[k].last_height - slope * segments[k].stop
            own.low, own.high = min(own.low, first, last), max(own.high, first, last)
    sort(ranges.data, ranges.data + rings, is_below)
    for i in range(rings):
        band += ranges[i].low > top
        bands[ranges[i].ring], top = band, max(top, ranges[i].high)
    for i in range(chains.size):
        chains.data[i].band = bands[chains.data[i].ring]
    sort(chains.data, chains.data + chains.size, comes_sooner)
    return True


cdef inline bint sort_pieces(Pieces* pieces, Py_ssize_t count) noexcept nogil:
    """Put the pieces of all bands in order of their starts. False means that memory ran out."""
    cdef Buffer[Piece] loose
    cdef Pieces* bundle
    cdef Piece one
    cdef Py_ssize_t i, k
    if not loose.resize(count):
        return False
    for i in range(count):
        bundle, k = &pieces[i // BUNDLE], i % BUNDLE
        loose[i] = Piece(bundle.start[k], bundle.stop[k], bundle.height[k], bundle.slope[k], bundle.sign[k])
    sort(loose.data, loose.data + count, piece_starts_sooner)
    for i in range(count):
        bundle, k, one = &pieces[i // BUNDLE], i % BUNDLE, loose[i]
        bundle.start[k], bundle.stop[k], bundle.height[k] = one.start, one.stop, one.height
        bundle.slope[k], bundle.sign[k] = one.slope, one.sign
    return True
