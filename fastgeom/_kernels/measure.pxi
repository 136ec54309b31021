# From a shared area or volume to the number that the user asked for.

cdef struct Size:
    vec area, diameter


cdef inline vec snap(vec shared, vec most, vec tolerance) noexcept nogil:
    """Move a value within the tolerance of 0 or of `most`, or past either, onto the nearer of the two."""
    cdef vec margin = minimum(tolerance, most * splat(0.5))
    return choose(below(shared, most - margin), shared, most) & below(margin, shared)


cdef inline vec noise(const Size* a, const Size* b) noexcept nogil:
    """Well above the rounding in an area's raw sum, and under half of the stated error bound."""
    return a.diameter * b.diameter * splat(16 * DBL_EPSILON)


cdef inline vec snap_area(vec shared, const Size* a, const Size* b) noexcept nogil:
    return snap(shared, minimum(a.area, b.area), noise(a, b))


cdef inline vec measure(vec shared, vec size_a, vec size_b, Mode mode) noexcept nogil:
    cdef vec whole
    if mode == IOU:
        whole = (size_a + size_b) - shared
    elif mode == IOF:
        whole = size_a
    elif mode == IOS:
        whole = minimum(size_a, size_b)
    else:
        return shared
    return shared / maximum(whole, splat(DBL_MIN))


cdef inline vec generalised_iou(vec shared, vec size_a, vec size_b, vec enclosing) noexcept nogil:
    cdef vec whole = (size_a + size_b) - shared
    cdef vec value = shared / whole - (splat(1) - whole / maximum(enclosing, whole))
    return choose(below(splat(0), minimum(size_a, size_b)), value, splat(-1))
