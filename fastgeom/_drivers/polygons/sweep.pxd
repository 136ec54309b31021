# Cut an outline into signed pieces, by sweeping a vertical line over its chains.
#
# The chains that the line meets are kept in one order, and their signs alternate along it. So whatever rounding does
# to that order, the signs cancel in pairs, and a wrong order costs only the area between two all but coincident edges.
# Where a polygon has several parts, a chain that lies inside another part is hidden, and the others alternate.

from libc.math cimport INFINITY
from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport pop_heap, push_heap, sort

from fastgeom._drivers.common.buffers cimport Buffer
from fastgeom._drivers.common.team cimport is_cancelled
from fastgeom._drivers.polygons.bands cimport FEW_RINGS, sort_into_bands, sort_pieces
from fastgeom._drivers.polygons.chains cimport Chain, Segment
from fastgeom._kernels.polygons.table cimport BUNDLE, MAX_CROSSINGS, Pieces


cdef enum Failure:
    NONE
    NO_MEMORY
    TOO_TANGLED
    CANCELLED

cdef enum:
    POLL_EFFORT = 1 << 16
    FEW_STRANDS = 16
    LONGEST_RUN = 1 << 12  # corners

# What a chain does to the polygon, going up the line.
cdef enum Role:
    ENTERS
    LEAVES
    HIDDEN

# A chain that the line meets.
cdef struct Strand:
    const Segment* segment
    const Segment* end
    double height, next_height  # at the line, and at its next stop
    int piece  # the one that is open; -1 if its segment has none yet
    Role role  # when that piece was opened
    int part
    int depth  # the number of parts that cover the place just below it; kept only for several parts
    bint leaves_part  # likewise

# Two neighbours that are in the wrong order at the next stop.
cdef struct Swap:
    double x
    int place
    const Segment* lower
    const Segment* upper

cdef cppclass Sweep:
    Buffer[Segment] segments
    Buffer[Chain] chains
    Buffer[Strand] strands, spare
    Buffer[Swap] swaps
    Buffer[Pieces] pieces
    Buffer[uint8_t] is_in_part  # all false, except within `find_depths`
    Py_ssize_t piece_count, crossings, effort


cdef inline double height_at(const Segment* segment, double x) noexcept nogil:
    cdef double inside = segment.first_height + segment.slope * (x - segment.start)
    return segment.last_height if x == segment.stop else inside


cdef inline bint is_lower(const Strand& a, const Strand& b) noexcept nogil:
    return (a.height < b.height) | ((a.height == b.height) & (a.next_height < b.next_height))


cdef inline void find_depths(Sweep* sweep) noexcept nogil:
    """The line leaves each part as often as it enters it."""
    cdef Py_ssize_t i
    cdef Strand* strand
    cdef int depth = 0
    for i in range(sweep.strands.size):
        strand = &sweep.strands[i]
        strand.depth, strand.leaves_part = depth, sweep.is_in_part[strand.part]
        sweep.is_in_part[strand.part] = not strand.leaves_part
        depth += 1 - 2 * strand.leaves_part


cdef inline void swap_neighbours(Strand* lower) noexcept nogil:
    cdef Strand* upper = lower + 1
    lower[0], upper[0] = upper[0], lower[0]
    if lower.part == upper.part:
        lower.leaves_part, upper.leaves_part = upper.leaves_part, lower.leaves_part
    lower.depth = upper.depth
    upper.depth += 1 - 2 * lower.leaves_part


cdef inline Role role_at(const Sweep* sweep, Py_ssize_t place) noexcept nogil:
    if sweep.is_in_part.size == 1:
        return <Role>(place & 1)
    cdef const Strand* strand = &sweep.strands.data[place]
    return <Role>strand.leaves_part if strand.depth == strand.leaves_part else HIDDEN


cdef inline void set_piece(
    Pieces* pieces, size_t number, const Segment* segment, Role role, double x, double height
) noexcept nogil:
    cdef Pieces* bundle = &pieces[number // BUNDLE]
    cdef size_t slot = number % BUNDLE
    bundle.start[slot], bundle.stop[slot], bundle.height[slot] = x, segment.stop, height
    bundle.slope[slot], bundle.sign[slot] = segment.slope, (<int>role - 0.5) * 0.0


cdef inline bint open_piece(Sweep* sweep, Strand* strand, Role role, double x, double height) noexcept nogil:
    """A piece runs to the end of its segment, unless a later one cuts it short."""
    cdef size_t number = sweep.piece_count
    if not sweep.pieces.resize(number // BUNDLE + 1):
        return False
    if strand.piece >= 0:
        sweep.pieces.data[strand.piece // BUNDLE].stop[strand.piece % BUNDLE] = x
    strand.piece, strand.role = -1, role
    if role != HIDDEN:
        set_piece(sweep.pieces.data, number, strand.segment, role, x, height)
        strand.piece, sweep.piece_count = <int>number, number + 1
    return True


cdef inline Py_ssize_t restore_order(Strand* strands, Py_ssize_t count, Py_ssize_t max_moves) noexcept nogil:
    """An insertion sort. Return the number of pairs that changed places; it gives up beyond `max_moves`."""
    cdef Py_ssize_t i, j, moves = 0
    cdef Strand strand
    for i in range(1, count):
        if is_lower(strands[i], strands[i - 1]) and moves <= max_moves:
            strand, j = strands[i], i
            while j and is_lower(strand, strands[j - 1]):
                strands[j] = strands[j - 1]
                j -= 1
            strands[j], moves = strand, moves + i - j
    return moves


cdef inline bint merge_new(Sweep* sweep, Py_ssize_t old) noexcept nogil:
    cdef Py_ssize_t new = sweep.strands.size - old
    cdef Strand* strands = sweep.strands.data
    if not sweep.spare.resize(new):
        return False
    memcpy(sweep.spare.data, strands + old, new * sizeof(Strand))
    sort(sweep.spare.data, sweep.spare.data + new, is_lower)
    while new:
        if old and is_lower(sweep.spare[new - 1], strands[old - 1]):
            strands[old + new - 1], old = strands[old - 1], old - 1
        else:
            strands[old + new - 1], new = sweep.spare[new - 1], new - 1
    return True


cdef inline bint is_later(const Swap& a, const Swap& b) noexcept nogil:
    return a.x > b.x or a.x == b.x and a.place > b.place


cdef inline bint plan_swap(Sweep* sweep, Py_ssize_t place, double x, double next_x) noexcept nogil:
    if not 0 <= place < sweep.strands.size - 1:
        return True
    cdef const Strand* lower = &sweep.strands[place]
    cdef const Strand* upper = lower + 1
    if lower.next_height <= upper.next_height:
        return True
    cdef double gap = max(upper.height - lower.height, 0.0)
    cdef double share = gap / (gap + (lower.next_height - upper.next_height))
    if not sweep.swaps.resize(sweep.swaps.size + 1):
        return False
    sweep.swaps[sweep.swaps.size - 1] = Swap(
        min(x + share * (next_x - x), next_x), <int>place, lower.segment, upper.segment
    )
    push_heap(sweep.swaps.data, sweep.swaps.data + sweep.swaps.size, is_later)
    return True


cdef inline Failure cross_between(Sweep* sweep, double x, double next_x) noexcept nogil:
    """Swap neighbours where they cross, from left to right. Each swap mends one pair, so it ends."""
    cdef Strand* strands = sweep.strands.data
    cdef Py_ssize_t i
    cdef double at = x
    cdef Swap swap
    sweep.swaps.size = 0
    for i in range(sweep.strands.size - 1):
        if not plan_swap(sweep, i, x, next_x):
            return NO_MEMORY
    while sweep.swaps.size:
        pop_heap(sweep.swaps.data, sweep.swaps.data + sweep.swaps.size, is_later)
        sweep.swaps.size -= 1
        swap = sweep.swaps[sweep.swaps.size]
        if strands[swap.place].segment != swap.lower or strands[swap.place + 1].segment != swap.upper:
            continue
        sweep.crossings += 1
        if sweep.crossings > MAX_CROSSINGS:
            return TOO_TANGLED
        if sweep.crossings % 4096 == 0 and is_cancelled():
            return CANCELLED
        at = max(at, swap.x)
        swap_neighbours(&strands[swap.place])
        for i in range(swap.place, swap.place + 2):
            if not open_piece(sweep, &strands[i], role_at(sweep, i), at, height_at(strands[i].segment, at)):
                return NO_MEMORY
        if not (plan_swap(sweep, swap.place - 1, x, next_x) and plan_swap(sweep, swap.place + 1, x, next_x)):
            return NO_MEMORY
    return NONE


cdef inline Py_ssize_t advance(Strand* strands, Py_ssize_t count, double x) noexcept nogil:
    """Move the line to x, and return the number of strands that go on."""
    cdef Py_ssize_t i, kept = 0
    cdef Strand* strand
    for i in range(count):
        strand = &strands[i]
        strand.height = strand.next_height
        if strand.segment.stop == x:
            strand.segment, strand.piece = strand.segment + 1, -1
            if strand.segment == strand.end:
                continue
            strand.height = strand.segment.first_height
        if kept != i:
            strands[kept] = strand[0]
        kept += 1
    return kept


cdef inline bint run_ahead(Sweep* sweep, double* x, double next_chain) noexcept nogil:
    """Take the corners at which nothing happens but that a chain goes on, and look only at that chain's neighbours.

    If that shows a crossing, return False and leave all as it was. There is room for LONGEST_RUN more pieces.
    """
    cdef Strand strands[FEW_STRANDS]
    cdef double stops[FEW_STRANDS]
    cdef size_t count = sweep.strands.size, number = sweep.piece_count, i, first
    cdef const Segment* segment
    cdef double at = x[0], next_stop, low, high
    cdef bint crosses = False
    for i in range(count):
        strands[i], stops[i] = sweep.strands[i], sweep.strands[i].segment.stop
    while number < <size_t>sweep.piece_count + LONGEST_RUN:
        first, next_stop = 0, stops[0]
        for i in range(1, count):
            first, next_stop = first + (i - first & -<size_t>(stops[i] < next_stop)), min(next_stop, stops[i])
        segment = strands[first].segment + 1
        if next_stop >= next_chain or segment == strands[first].end or strands[first].role == HIDDEN:
            break
        at, low = next_stop, min(strands[first].segment.last_height, segment.first_height)
        high = max(strands[first].segment.last_height, segment.first_height)
        crosses |= (first > 0) & (height_at(strands[first - (first > 0)].segment, at) > low)
        crosses |= (first + 1 < count) & (height_at(strands[first + (first + 1 < count)].segment, at) < high)
        set_piece(sweep.pieces.data, number, segment, strands[first].role, at, segment.first_height)
        strands[first].segment, strands[first].piece, stops[first] = segment, <int>number, segment.stop
        number += 1
    if number == <size_t>sweep.piece_count:
        return True
    for i in range(count):
        strands[i].height = height_at(strands[i].segment, at)
        crosses |= strands[i - (i > 0)].height > strands[i].height
    if not crosses:
        memcpy(sweep.strands.data, strands, count * sizeof(Strand))
        sweep.effort, sweep.piece_count, x[0] = sweep.effort + (number - sweep.piece_count), number, at
    return not crosses


cdef inline Failure sweep_band(
    Sweep* sweep, const Chain* chain, const Chain* last_chain, Py_ssize_t parts
) noexcept nogil:
    cdef const Segment* segment
    cdef Strand* strands
    cdef Py_ssize_t i, old, count, before, next_try = 0
    cdef double x = chain.start, next_x
    cdef bint crosses
    cdef Failure failure
    while sweep.strands.size or chain != last_chain:
        old = count = sweep.strands.size
        sweep.effort += count + 4
        if sweep.effort > POLL_EFFORT:
            sweep.effort = 0
            if is_cancelled():
                return CANCELLED
        while chain != last_chain and chain.start == x:
            if not sweep.strands.resize(count + 1):
                return NO_MEMORY
            segment = sweep.segments.data + chain.first
            sweep.strands[count] = Strand(
                segment, sweep.segments.data + chain.end, segment.first_height, 0, -1, ENTERS, chain.part, 0, False
            )
            chain, count = chain + 1, count + 1
        strands, next_x = sweep.strands.data, chain.start if chain != last_chain else INFINITY
        for i in range(count):
            next_x = min(next_x, strands[i].segment.stop)
        for i in range(count):
            strands[i].next_height = height_at(strands[i].segment, next_x)

        sweep.crossings += restore_order(strands, old, MAX_CROSSINGS - sweep.crossings)  # at corners or vertical edges
        if sweep.crossings > MAX_CROSSINGS:
            return TOO_TANGLED
        if count > old and not merge_new(sweep, old):
            return NO_MEMORY
        if parts > 1:
            find_depths(sweep)
        crosses = False
        for i in range(count):
            crosses |= strands[i - (i > 0)].next_height > strands[i].next_height
            if (strands[i].piece < 0) | (strands[i].role != role_at(sweep, i)):
                if not open_piece(sweep, &strands[i], role_at(sweep, i), x, strands[i].height):
                    return NO_MEMORY
        if crosses:
            failure = cross_between(sweep, x, next_x)
            if failure != NONE:
                return failure
        elif 0 < count <= FEW_STRANDS and sweep.piece_count >= next_try:
            if not sweep.pieces.resize((sweep.piece_count + LONGEST_RUN) // BUNDLE + 1):
                return NO_MEMORY
            before = sweep.piece_count
            if not run_ahead(sweep, &x, chain.start if chain != last_chain else INFINITY):
                next_try = sweep.piece_count + LONGEST_RUN
            elif sweep.piece_count > before:
                continue

        x, sweep.strands.size = next_x, advance(strands, count, next_x)
        if sweep.piece_count > sweep.segments.size + 2 * MAX_CROSSINGS:  # a vertical edge crosses with no swap
            return TOO_TANGLED
    return NONE


cdef inline Failure cut_into_pieces(Sweep* sweep, Py_ssize_t parts, Py_ssize_t rings) noexcept nogil:
    """Turn the sweep's chains into its pieces."""
    cdef const Chain* chains = sweep.chains.data
    cdef Py_ssize_t first = 0, end, bands = 0
    cdef Failure failure
    if not sweep.is_in_part.resize(parts):
        return NO_MEMORY
    memset(sweep.is_in_part.data, 0, parts)
    sweep.strands.size = sweep.pieces.size = sweep.piece_count = sweep.crossings = 0
    if rings > FEW_RINGS and not sort_into_bands(&sweep.chains, sweep.segments.data, rings):
        return NO_MEMORY
    for end in range(1, sweep.chains.size + 1):
        if end == sweep.chains.size or chains[end].band != chains[first].band:
            failure = sweep_band(sweep, chains + first, chains + end, parts)
            if failure != NONE:
                return failure
            first, bands = end, bands + 1
    return NONE if bands < 2 or sort_pieces(sweep.pieces.data, sweep.piece_count) else NO_MEMORY
