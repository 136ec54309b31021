"""The overlap of aligned pairs with both its gradients. The twin of ``_kernels/gradients/pairs.pxd``."""

import sys

import numpy as np
import triton
import triton.language as tl

from fastgeom.torch._gpu.gradients.prism import add_heights
from fastgeom.torch._gpu.gradients.rectangle import differentiate_rectangles
from fastgeom.torch._gpu.gradients.terms import step
from fastgeom.torch._gpu.overlap.measure import IOF, IOS, IOU, whole_of
from fastgeom.torch._gpu.shapes.rows import Row, load_valid_row, store_row
from fastgeom.torch._gpu.shapes.shape import content, is_prism, prepare
from fastgeom.torch._gpu.simd.vector import Vec, clamp, kernel, lanes_of, splat

LARGEST_FLOAT32 = tl.constexpr(float(np.finfo(np.float32).max))
LARGEST_FLOAT64 = tl.constexpr(sys.float_info.max)


@triton.jit
def nan_unless(is_valid: Vec, value: Vec) -> Vec:
    return tl.where(is_valid, value, float("nan"))  # as a global it would seem to Triton to have changed


@triton.jit
def chain_rule(of_shared: Row, by_shared: Vec, of_own: Row, by_own: Vec, reciprocal: Vec) -> Row:
    totals: tl.tuple = ()
    for i in tl.static_range(len(of_shared)):
        total = tl.fma(by_shared, of_shared[i], by_own * of_own[i])
        totals += (tl.fma(total, reciprocal, splat(0)),)  # adding 0 turns -0 into 0
    return totals


@triton.jit
def write_gradient(out: Vec, lanes: Vec, count: Vec, totals: Row, is_valid: Vec, columns: tl.constexpr) -> None:
    """Store one set's derivatives. For a valid pair they are finite: at most the dtype's largest, and 0 for NaN."""
    if len(totals) < columns:  # a footprint's z and dz
        totals = (totals[0], totals[1], splat(0), totals[2], totals[3], splat(0), totals[4])
    largest = splat(LARGEST_FLOAT32 if out.dtype.element_ty == tl.float32 else LARGEST_FLOAT64)
    row: tl.tuple = ()
    for i in tl.static_range(columns):
        finite = tl.where(totals[i] == totals[i], clamp(totals[i], -largest, largest), 0)
        row += (nan_unless(is_valid, finite),)
    store_row(out, lanes, row, lanes < count)


@kernel
def differentiate_pairs(
    first: Vec,
    second: Vec,
    out: Vec,
    of_first: Vec,
    of_second: Vec,
    count: tl.int64,
    measure: tl.int32,
    layout: tl.constexpr,
    columns: tl.constexpr,
) -> None:
    lanes = lanes_of(tl.program_id(0))
    row_a, a_is_valid = load_valid_row(first, tl.minimum(lanes, count - 1), columns)
    row_b, b_is_valid = load_valid_row(second, tl.minimum(lanes, count - 1), columns)
    a, b, is_valid = prepare(row_a, layout), prepare(row_b, layout), a_is_valid & b_is_valid
    angle_a, angle_b = row_a[columns - 1], row_b[columns - 1]
    if is_prism(layout):
        terms = add_heights(differentiate_rectangles(a.footprint, b.footprint, angle_a, angle_b), a, b, layout)
    else:
        terms = differentiate_rectangles(a, b, angle_a, angle_b)

    content_a, content_b = content(a, layout), content(b, layout)
    whole = whole_of(terms.shared, content_a, content_b, measure)
    value = terms.shared / whole
    tl.store(out + lanes, nan_unless(is_valid, value), lanes < count)

    # The measure's derivatives by the terms, each times its denominator, so that they cancel for identical shapes.
    a_is_smaller = step(content_b - content_a, splat(0))
    by_shared = tl.where(measure == IOU, 1 + value, 1)
    by_a = -value * tl.where(measure == IOS, a_is_smaller, (measure == IOU) | (measure == IOF))
    by_b = -value * tl.where(measure == IOS, 1 - a_is_smaller, measure == IOU)
    reciprocal = tl.where(tl.minimum(content_a, content_b) > 0, 1 / whole, 0)
    totals_a = chain_rule(terms.shared_by_a, by_shared, terms.content_by_a, by_a, reciprocal)
    write_gradient(of_first, lanes, count, totals_a, is_valid, columns)
    totals_b = chain_rule(terms.shared_by_b, by_shared, terms.content_by_b, by_b, reciprocal)
    write_gradient(of_second, lanes, count, totals_b, is_valid, columns)
