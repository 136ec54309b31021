# The gradient of two rectangles' shared area. It changes by the outward speed of each side, summed along the part of
# that side which lies inside the other rectangle.

from libc.math cimport INFINITY

from fastgeom._kernels.compiler cimport ceil_div
from fastgeom._kernels.gradients.alignment cimport Alignment, align, undo_alignment
from fastgeom._kernels.gradients.hull cimport differentiate_hull
from fastgeom._kernels.gradients.terms cimport ANGLE, HEIGHT, WIDTH, X, Y, Gradient, Terms, step
from fastgeom._kernels.shapes.batch cimport GRADIENT_BATCH
from fastgeom._kernels.shapes.hull cimport hull_area
from fastgeom._kernels.shapes.rectangle cimport Rectangle, angle_of, intersect_rectangles
from fastgeom._kernels.shapes.rows cimport Rows, rows_at
from fastgeom._kernels.shapes.table cimport Shapes
from fastgeom._kernels.simd.vector cimport *


# One direction of a rectangle: its half size that way, the other rectangle's, and its centre on the other's axis.
cdef struct Direction:
    vec own, other, centre

# The part of a side that lies inside the other rectangle.
cdef struct Inside:
    vec length
    vec moment  # twice the length, times its middle's distance anticlockwise from the side's middle


cdef inline Direction direction(vec own, vec other, vec centre) noexcept nogil:
    cdef Direction result
    result.own, result.other, result.centre = own, other, centre
    return result


cdef inline Direction opposite(Direction forward) noexcept nogil:
    return direction(forward.own, forward.other, -forward.centre)


cdef inline Inside clip_side(Direction outward, Direction along, const Alignment* turn) noexcept nogil:
    """Clip a side to the other rectangle's two slabs: the one that it crosses, and the one that it runs along."""
    cdef vec middle = neg_mul_add(turn.sin, outward.own, along.centre)
    cdef vec start = maximum((-along.other - middle) * turn.secant, -along.own)
    cdef vec stop = minimum((along.other - middle) * turn.secant, along.own)
    # From the side's middle to the second slab's two lines. In the first, equal sizes cancel exactly.
    cdef vec ahead = mul_add(turn.versine, outward.own, outward.other - outward.own) - outward.centre
    cdef vec behind = mul_add(turn.cos, outward.own, outward.other + outward.centre)
    start = maximum(choose(turn.is_parallel, splat(-INFINITY), -behind * turn.cosecant), start)
    stop = minimum(choose(turn.is_parallel, splat(INFINITY), ahead * turn.cosecant), stop)
    cdef Inside inside
    inside.length = maximum(stop - start, splat(0))
    if lane_bits(turn.is_parallel):
        inside.length = inside.length * choose(
            turn.is_parallel, step(ahead, turn.tolerance) * step(behind, turn.tolerance), splat(1)
        )
    inside.moment = inside.length * (start + stop)
    return inside


cdef inline void sum_sides(vec* out, Direction x, Direction y, const Alignment* turn) noexcept nogil:
    """The derivatives by one rectangle's fields, on its own axes. The other is turned anticlockwise from it."""
    cdef Inside right = clip_side(x, y, turn)
    cdef Inside top = clip_side(y, opposite(x), turn)
    cdef Inside left = clip_side(opposite(x), opposite(y), turn)
    cdef Inside bottom = clip_side(opposite(y), x, turn)
    out[X], out[Y] = right.length - left.length, top.length - bottom.length
    out[WIDTH], out[HEIGHT] = (right.length + left.length) * splat(0.5), (top.length + bottom.length) * splat(0.5)
    out[ANGLE] = ((right.moment + left.moment) + (top.moment + bottom.moment)) * splat(-0.5)


cdef inline void differentiate_area(vec* out, const Rectangle* box) noexcept nogil:
    out[X] = out[Y] = out[ANGLE] = splat(0)
    out[WIDTH], out[HEIGHT] = box.half_height + box.half_height, box.half_width + box.half_width


cdef inline void differentiate_shared_area(Gradient* out, const Alignment* turn, const Rectangle* a) noexcept nogil:
    sum_sides(
        out.a, direction(a.half_width, turn.half_width, -mul_add(turn.x, turn.cos, turn.y * turn.sin)),
        direction(a.half_height, turn.half_height, neg_mul_add(turn.y, turn.cos, turn.x * turn.sin)), turn,
    )
    # From `b`, it is in a mirror image that `a` is turned anticlockwise.
    sum_sides(
        out.b, direction(turn.half_width, a.half_width, turn.x), direction(turn.half_height, a.half_height, -turn.y),
        turn,
    )
    out.b[ANGLE] = -out.b[ANGLE]


cdef inline void differentiate_rectangles(
    Terms* terms, Rectangle** a, Rectangle** b, Shapes first, Shapes second, bint wants_enclosing
) noexcept nogil:
    """Fill the terms of one batch: `a` and `b` are prepared from the rows `first` and `second`."""
    cdef Py_ssize_t k, vectors = ceil_div(first.count, LANES)
    cdef Alignment turns[GRADIENT_BATCH]
    cdef vec angles[GRADIENT_BATCH][2]
    cdef vec areas[GRADIENT_BATCH]
    cdef Rows rows_a, rows_b
    intersect_rectangles(a, b, vectors, areas)
    for k in range(vectors):
        rows_a, rows_b = rows_at(&first, NULL, k * LANES, first.count), rows_at(&second, NULL, k * LANES, first.count)
        angles[k][0], angles[k][1] = angle_of(&rows_a), angle_of(&rows_b)
    for k in range(vectors):
        align(&turns[k], a[k], b[k], angles[k][0], angles[k][1])
    for k in range(vectors):
        differentiate_shared_area(&terms[k].of_shared, &turns[k], a[k])
    for k in range(vectors):
        terms[k].shared = areas[k]
        undo_alignment(&terms[k].of_shared, &turns[k], a[k])
        differentiate_area(terms[k].of_content.a, a[k])
        differentiate_area(terms[k].of_content.b, b[k])
    for k in range(vectors if wants_enclosing else 0):
        terms[k].enclosing = hull_area(a[k], b[k])
        differentiate_hull(&terms[k].of_enclosing, &turns[k], a[k])
