# The overlap of aligned pairs with both its gradients, one pair to a lane.

from libc.float cimport DBL_MAX, DBL_MIN, FLT_MAX

from fastgeom._kernels.compiler cimport ceil_div
from fastgeom._kernels.enums cimport Measure
from fastgeom._kernels.gradients.prism cimport differentiate_prisms
from fastgeom._kernels.gradients.quadrilateral cimport differentiate_quadrilaterals
from fastgeom._kernels.gradients.rectangle cimport differentiate_rectangles
from fastgeom._kernels.gradients.terms cimport ANGLE, HEIGHT, MOST_FIELDS, TALLNESS, WIDTH, Z, Terms, step
from fastgeom._kernels.overlap.measure cimport generalised_iou, overlap_ratio, whole_of
from fastgeom._kernels.overlap.pairs cimport prepare_batch
from fastgeom._kernels.overlap.results cimport write_lanes, write_rows
from fastgeom._kernels.overlap.table cimport GradientResults
from fastgeom._kernels.shapes.batch cimport BATCH
from fastgeom._kernels.shapes.prism cimport intersect_footprints
from fastgeom._kernels.shapes.rows cimport Rows, rows_at
from fastgeom._kernels.shapes.shape cimport Prism, Quadrilateral, Rectangle, content, intersect
from fastgeom._kernels.shapes.table cimport RowFormat, Shapes, float_size
from fastgeom._kernels.simd.vector cimport *

ctypedef fused Differentiable:
    Rectangle
    Prism
    Quadrilateral

# A measure's derivatives by the terms, each times the measure's denominator. Kept apart from that, they cancel exactly
# for identical shapes.
cdef struct Chain:
    vec by_shared, by_a, by_b, by_enclosing
    vec reciprocal  # of the denominator; 0 for a pair with an empty shape


cdef inline vec measure_pair(Chain* chain, const Terms* terms, vec a, vec b, Measure measure) noexcept nogil:
    """Give the value, from the shapes' contents `a` and `b`, and fill the chain."""
    cdef vec one = splat(1), value = terms.shared, whole = one, filled
    chain.by_shared = one
    chain.by_a = chain.by_b = splat(0)
    if measure == Measure.GIOU:
        whole, value = whole_of(value, a, b, Measure.IOU), overlap_ratio(value, a, b, Measure.IOU)
        filled = whole / maximum(terms.enclosing, whole)
        chain.by_a = chain.by_b = filled - value
        chain.by_shared, chain.by_enclosing = one - chain.by_a, -(filled * filled)
        value = generalised_iou(terms.shared, a, b, terms.enclosing)
    elif measure != Measure.INTERSECTION:
        whole, value = whole_of(value, a, b, measure), overlap_ratio(value, a, b, measure)
        if measure == Measure.IOU:
            chain.by_shared, chain.by_a, chain.by_b = one + value, -value, -value
        elif measure == Measure.IOF:
            chain.by_a = -value
        else:
            chain.by_a, chain.by_b = -value * step(b - a, splat(0)), -value * step(a - b, splat(0))
    chain.reciprocal = keep_where(below(splat(0), minimum(a, b)), one / maximum(whole, splat(DBL_MIN)))
    return value


cdef inline void apply_chain(
    Differentiable* geometry, vec* row, RowFormat format, const Chain* chain, vec by_own, const vec* of_shared,
    const vec* of_own, const vec* of_enclosing, vec largest,
) noexcept nogil:
    """Give one shape's derivatives in the order of its columns. They are finite: at most `largest`, and 0 for NaN."""
    cdef int fields = 8 if Differentiable is Quadrilateral else TALLNESS + 1 if Differentiable is Prism else ANGLE + 1
    cdef int field
    cdef vec total
    for field in range(fields):
        total = mul_add(chain.by_shared, of_shared[field], by_own * of_own[field])
        if of_enclosing:
            total = mul_add(chain.by_enclosing, of_enclosing[field], total)
        total = mul_add(total, chain.reciprocal, splat(0))  # adding 0 turns -0 into 0
        total = keep_where(at_most(total, total), clamp(total, -largest, largest))
        row[field if Differentiable is Quadrilateral else column_of(field, format)] = total


cdef inline int column_of(int field, RowFormat format) noexcept nogil:
    if field == WIDTH or field == HEIGHT:
        return format.width_column + field - WIDTH
    return format.angle_column if field == ANGLE else 2 if field == Z else 5 if field == TALLNESS else field


cdef inline void differentiate(
    Terms* terms, Differentiable* a, Differentiable* b, Rows rows_a, Rows rows_b, bint wants_enclosing
) noexcept nogil:
    if Differentiable is Rectangle:
        differentiate_rectangles(terms, a, b, &rows_a, &rows_b, wants_enclosing)
    elif Differentiable is Prism:
        differentiate_prisms(terms, a, b, &rows_a, &rows_b, wants_enclosing)
    else:
        differentiate_quadrilaterals(terms, a, b)


cdef inline void differentiate_pairs(
    Differentiable* geometry, const Shapes* first, const Shapes* second, Measure measure, GradientResults out
) noexcept nogil:
    cdef Differentiable prepared_a[BATCH]
    cdef Differentiable prepared_b[BATCH]
    cdef Differentiable* a[BATCH]
    cdef Differentiable* b[BATCH]
    cdef vec areas[BATCH]
    cdef vec row_a[MOST_FIELDS]
    cdef vec row_b[MOST_FIELDS]
    cdef Terms terms
    cdef Chain chain
    cdef vec value, largest = splat(FLT_MAX if out.is_float32 else DBL_MAX)
    cdef const vec* enclosing_by_a = NULL
    cdef const vec* enclosing_by_b = NULL
    cdef Py_ssize_t start = 0, count = first.count, k, vectors, size = float_size(out.is_float32)
    if measure == Measure.GIOU:
        enclosing_by_a, enclosing_by_b = terms.of_enclosing.a, terms.of_enclosing.b
    for k in range(MOST_FIELDS):  # a footprint leaves z and dz at 0
        row_a[k] = row_b[k] = splat(0)
    while start < count:
        vectors = min(ceil_div(count - start, LANES), <Py_ssize_t>BATCH)
        prepare_batch(&prepared_a[0], &a[0], vectors, first, NULL, start, count)
        prepare_batch(&prepared_b[0], &b[0], vectors, second, NULL, start, count)
        if Differentiable is Prism:
            intersect_footprints(&a[0], &b[0], vectors, areas)
        else:
            intersect(&a[0], &b[0], vectors, areas)
        for k in range(vectors):
            terms.shared = areas[k]
            differentiate(
                &terms, a[k], b[k], rows_at(first, NULL, start, count), rows_at(second, NULL, start, count),
                measure == Measure.GIOU,
            )
            value = measure_pair(&chain, &terms, content(a[k]), content(b[k]), measure)
            apply_chain(
                geometry, row_a, first.format, &chain, chain.by_a, terms.of_shared.a, terms.of_content.a,
                enclosing_by_a, largest,
            )
            apply_chain(
                geometry, row_b, first.format, &chain, chain.by_b, terms.of_shared.b, terms.of_content.b,
                enclosing_by_b, largest,
            )
            write_lanes(out.values + start * size, size, out.is_float32, value, count - start)
            write_rows(out.of_first + start * out.columns * size, out.is_float32, row_a, out.columns, count - start)
            write_rows(out.of_second + start * out.columns * size, out.is_float32, row_b, out.columns, count - start)
            start += LANES
