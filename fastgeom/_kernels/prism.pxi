# 3D boxes: a rectangle, and a range of heights.

cdef struct Prism:
    Rectangle footprint
    vec z, height, volume
    vec below_z, above_z  # the height's two parts


cdef inline void prepare_prism(Prism* box, Rows* rows) noexcept nogil:
    prepare_rectangle(&box.footprint, rows)
    box.z = column(rows, 2)
    box.height = maximum(column(rows, 5), splat(0))
    box.below_z = box.height * splat(0.5 if rows.layout == BOX_FROM_CENTER else 0)
    box.above_z = box.height - box.below_z
    box.volume = box.footprint.size.area * box.height


cdef inline vec rounding_error(vec a, vec b, vec total) noexcept nogil:
    """a + b - total, exactly, where total is the rounded sum (Knuth's two-sum)."""
    cdef vec b_share = total - a
    return (a - (total - b_share)) + (b - b_share)


cdef inline vec height_overlap(const Prism* a, const Prism* b) noexcept nogil:
    """The shared height, to the precision of the flatter box however tall or high the other is."""
    cdef vec rise = b.z - a.z
    cdef vec lost = rounding_error(b.z, -a.z, rise) ^ sign_bit(rise)
    # What the lower box has above its z, and the upper box below its own.
    cdef vec a_is_lower = at_most(splat(0), rise)
    cdef vec up = choose(a_is_lower, a.above_z, b.above_z)
    cdef vec down = choose(a_is_lower, b.below_z, a.below_z)
    # The large terms cancel first, and so exactly.
    cdef vec shared = (maximum(up, down) - magnitude(rise)) + (minimum(up, down) - lost)
    cdef vec flatter = minimum(a.height, b.height)
    return snap(shared, flatter, flatter * splat(4 * DBL_EPSILON))


cdef inline vec joint_height(const Prism* a, const Prism* b) noexcept nogil:
    """From the lower bottom to the higher top."""
    cdef vec rise = b.z - a.z
    return maximum(a.above_z, b.above_z + rise) + maximum(a.below_z, b.below_z - rise)
