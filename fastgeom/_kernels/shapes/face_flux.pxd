# The integral of the clamped x over the part of a box's face whose y and z lie within another box.
#
# The face is the square of (u, v) from -1 to 1, so a long thin one loses no digits. Clipping keeps a fixed number of
# corners, many of which repeat, so every lane does the same steps.

from fastgeom._kernels.shapes.point cimport Point, choose_point, point
from fastgeom._kernels.simd.vector cimport *


cdef struct Interval:
    vec low, high

# One coordinate of the face's point at (u, v).
cdef struct Linear:
    vec middle, per_u, per_v

cdef struct Face:
    Linear position[3]
    Interval within[3]  # the other box


cdef inline Interval interval(vec low, vec high) noexcept nogil:
    cdef Interval result
    result.low, result.high = low, high
    return result


cdef inline Linear linear(vec middle, vec per_u, vec per_v) noexcept nogil:
    cdef Linear result
    result.middle, result.per_u, result.per_v = middle, per_u, per_v
    return result


cdef inline void evaluate(vec* values, const Linear* function, const Point* corners, int count) noexcept nogil:
    cdef int i
    for i in range(count):
        values[i] = mul_add(function.per_u, corners[i].x, mul_add(function.per_v, corners[i].y, function.middle))


cdef inline void clip_to_slab(
    Point* out, const Point* corners, int count, const Linear* coordinate, const Interval* slab
) noexcept nogil:
    """Return the ends of each edge's part within the slab, for up to 8 edges. An edge with none repeats a corner."""
    cdef vec values[8]
    cdef mask is_kept[8]
    cdef vec a, b, reciprocal, cut_at_start, cut_at_end, du, dv
    cdef Point last = corners[0]
    cdef int i, j
    evaluate(values, coordinate, corners, count)
    for i in range(count):
        j = (i + 1) % count
        a, b, du, dv = values[i], values[j], corners[j].x - corners[i].x, corners[j].y - corners[i].y
        reciprocal = splat(1) / (b - a)  # `clamp` drops the NaN of an edge along the slab
        cut_at_start = clamp((clamp(a, slab.low, slab.high) - a) * reciprocal, splat(0), splat(1))
        cut_at_end = clamp((b - clamp(b, slab.low, slab.high)) * reciprocal, splat(0), splat(1))
        out[2 * i] = point(mul_add(cut_at_start, du, corners[i].x), mul_add(cut_at_start, dv, corners[i].y))
        out[2 * i + 1] = point(neg_mul_add(cut_at_end, du, corners[j].x), neg_mul_add(cut_at_end, dv, corners[j].y))
        is_kept[i] = at_most(slab.low, maximum(a, b)) & at_most(minimum(a, b), slab.high)
    for i in range(count):
        last = choose_point(is_kept[i], out[2 * i + 1], last)
    for i in range(count):
        out[2 * i] = choose_point(is_kept[i], out[2 * i], last)
        last = out[2 * i + 1] = choose_point(is_kept[i], out[2 * i + 1], last)


cdef inline vec tip_beyond(vec level, mask is_below_middle, vec lowest, vec middle, vec highest) noexcept nogil:
    """Three times what the triangle's tip that a level cuts off adds to the mean of x - level, in magnitude."""
    cdef vec depth = maximum(choose(is_below_middle, level - lowest, highest - level), splat(0))
    cdef vec whole = choose(is_below_middle, middle - lowest, highest - middle) * (highest - lowest)
    return depth * minimum(depth * depth / whole, splat(1))  # `minimum` drops the NaN of 0 / 0


cdef inline vec thrice_mean_clamped(vec a, vec b, vec c, const Interval* limits) noexcept nogil:
    """Three times the mean of clamp(x) over a triangle, where x is linear and has the values a, b, c at the corners."""
    cdef vec lower = minimum(a, b), upper = maximum(a, b)
    cdef vec lowest = minimum(lower, c), middle = clamp(c, lower, upper), highest = maximum(upper, c)
    cdef mask is_above_low = below(limits.low, middle), is_above_high = below(limits.high, middle)
    cdef vec bulk = choose(is_above_low, a + b + c, limits.low * splat(3))
    return choose(is_above_high, limits.high * splat(3), bulk) + (
        tip_beyond(limits.low, is_above_low, lowest, middle, highest)
        - tip_beyond(limits.high, is_above_high, lowest, middle, highest)
    )


cdef inline vec face_integral(const Face* face) noexcept nogil:
    cdef Point square[4]
    cdef Point within_y[8]
    cdef Point outline[16]
    cdef vec x[16]
    cdef vec total = splat(0), twice_area
    cdef Point previous, current
    cdef int i
    for i in range(4):
        square[i] = point(splat(1 if 0 < i < 3 else -1), splat(1 if i > 1 else -1))
    clip_to_slab(within_y, square, 4, &face.position[1], &face.within[1])
    clip_to_slab(outline, within_y, 8, &face.position[2], &face.within[2])
    evaluate(x, &face.position[0], outline, 16)
    previous = point(outline[1].x - outline[0].x, outline[1].y - outline[0].y)
    for i in range(2, 16):  # a fan of triangles
        current = point(outline[i].x - outline[0].x, outline[i].y - outline[0].y)
        twice_area = previous.x * current.y - previous.y * current.x
        total = mul_add(twice_area, thrice_mean_clamped(x[0], x[i - 1], x[i], &face.within[0]), total)
        previous = current
    return total * splat(1.0 / 6)
