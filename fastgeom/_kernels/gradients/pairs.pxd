# The overlap of aligned pairs with both its gradients, one pair to a lane.

from libc.float cimport DBL_MAX, DBL_MIN, FLT_MAX

from fastgeom._kernels.compiler cimport ceil_div, static_assert
from fastgeom._kernels.enums cimport Measure
from fastgeom._kernels.gradients.axis_box cimport differentiate_axis_boxes
from fastgeom._kernels.gradients.prism cimport differentiate_prisms
from fastgeom._kernels.gradients.quadrilateral cimport differentiate_quadrilaterals
from fastgeom._kernels.gradients.rectangle cimport differentiate_rectangles
from fastgeom._kernels.gradients.terms cimport ANGLE, HEIGHT, MAX_FIELDS, TALLNESS, WIDTH, Z, Terms, step
from fastgeom._kernels.overlap.measure cimport generalised_iou, overlap_ratio, whole_of
from fastgeom._kernels.overlap.pairs cimport prepare_batch
from fastgeom._kernels.overlap.results cimport write_rows, write_run
from fastgeom._kernels.overlap.table cimport GradientResults
from fastgeom._kernels.shapes.batch cimport BATCH, GRADIENT_BATCH
from fastgeom._kernels.shapes.shape cimport AxisBox, Prism, Quadrilateral, Rectangle, content
from fastgeom._kernels.shapes.table cimport RowFormat, Shapes, float_size, lacks_this_job, slice_shapes
from fastgeom._kernels.simd.vector cimport *

ctypedef fused Differentiable:
    Rectangle
    Prism
    Quadrilateral
    AxisBox

# A measure's derivatives by the terms, each times the measure's denominator. Kept apart from that, they cancel exactly
# for identical shapes.
cdef struct Chain:
    vec by_shared, by_a, by_b, by_enclosing
    vec reciprocal  # of the denominator; 0 for a pair with an empty shape


cdef inline vec measure_pair(Chain* chain, const Terms* terms, vec a, vec b, Measure measure) noexcept nogil:
    """Return the value, from the shapes' contents `a` and `b`, and fill the chain."""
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


cdef inline int field_count(Differentiable* geometry) noexcept nogil:
    if Differentiable is Rectangle:
        return ANGLE + 1
    elif Differentiable is Prism:
        return TALLNESS + 1
    elif Differentiable is Quadrilateral:
        return 8
    elif Differentiable is AxisBox:
        return 4
    else:
        static_assert(False)


cdef inline int column_of(int field, RowFormat format) noexcept nogil:
    if field == WIDTH or field == HEIGHT:
        return format.width_column + field - WIDTH
    return format.angle_column if field == ANGLE else 2 if field == Z else 5 if field == TALLNESS else field


cdef inline void write_gradient(
    Differentiable* geometry, GradientResults out, Py_ssize_t start, Shapes shapes, bint is_first, const Chain* chain,
    Terms* terms, bint has_enclosing,
) noexcept nogil:
    """Store one vector of one set's derivatives. They are finite: at most the dtype's largest, and 0 for NaN."""
    cdef int fields = field_count(geometry)
    cdef bint has_angle = Differentiable is Rectangle or Differentiable is Prism
    cdef const vec* of_shared = &terms.of_shared.a[0] if is_first else &terms.of_shared.b[0]
    cdef const vec* of_own = &terms.of_content.a[0] if is_first else &terms.of_content.b[0]
    cdef const vec* of_enclosing = &terms.of_enclosing.a[0] if is_first else &terms.of_enclosing.b[0]
    cdef vec by_own = chain.by_a if is_first else chain.by_b, largest = splat(FLT_MAX if out.is_float32 else DBL_MAX)
    cdef vec row[MAX_FIELDS]
    cdef vec total
    cdef int field
    row[2] = row[5] = splat(0)  # a footprint's z and dz
    for field in range(fields):
        total = mul_add(chain.by_shared, of_shared[field], by_own * of_own[field])
        if has_enclosing:
            total = mul_add(chain.by_enclosing, of_enclosing[field], total)
        if has_angle and field == ANGLE and shapes.format.negates_angle:
            total = -total
        total = mul_add(total, chain.reciprocal, splat(0))  # adding 0 turns -0 into 0
        total = keep_where(at_most(total, total), clamp(total, -largest, largest))
        row[column_of(field, shapes.format) if has_angle else field] = total
    cdef char* rows = (out.of_first if is_first else out.of_second) + start * out.columns * float_size(out.is_float32)
    write_rows(rows, out.is_float32, row, out.columns if Differentiable is Rectangle else fields, shapes.count - start)


cdef inline void differentiate_pairs(
    Differentiable* geometry, Shapes first, Shapes second, Measure measure, GradientResults out
) noexcept nogil:
    static_assert(<int>GRADIENT_BATCH <= <int>BATCH)
    cdef Differentiable prepared_a[GRADIENT_BATCH]
    cdef Differentiable prepared_b[GRADIENT_BATCH]
    cdef Differentiable* a[GRADIENT_BATCH]
    cdef Differentiable* b[GRADIENT_BATCH]
    cdef Terms terms[GRADIENT_BATCH]
    cdef Chain chains[GRADIENT_BATCH]
    cdef vec values[GRADIENT_BATCH]
    cdef bint is_giou = measure == Measure.GIOU
    cdef Py_ssize_t start = 0, stop, k, vectors
    if out.columns > MAX_FIELDS:
        lacks_this_job()
    while start < first.count:
        stop = min(start + GRADIENT_BATCH * LANES, first.count)
        vectors = ceil_div(stop - start, LANES)
        prepare_batch(&prepared_a[0], &a[0], vectors, &first, NULL, start, stop)
        prepare_batch(&prepared_b[0], &b[0], vectors, &second, NULL, start, stop)
        if Differentiable is Rectangle:
            differentiate_rectangles(
                terms, a, b, slice_shapes(first, start, stop), slice_shapes(second, start, stop), is_giou
            )
        elif Differentiable is Prism:
            differentiate_prisms(
                terms, a, b, slice_shapes(first, start, stop), slice_shapes(second, start, stop), is_giou
            )
        elif Differentiable is Quadrilateral:
            differentiate_quadrilaterals(terms, a, b, vectors)
        elif Differentiable is AxisBox:
            differentiate_axis_boxes(terms, a, b, vectors, is_giou)
        else:
            static_assert(False)
        for k in range(vectors):
            values[k] = measure_pair(&chains[k], &terms[k], content(a[k]), content(b[k]), measure)
        write_run(out.values + start * float_size(out.is_float32), out.is_float32, values, stop - start)
        for k in range(vectors):
            write_gradient(geometry, out, start + k * LANES, first, True, &chains[k], &terms[k], is_giou)
            write_gradient(geometry, out, start + k * LANES, second, False, &chains[k], &terms[k], is_giou)
        start = stop
