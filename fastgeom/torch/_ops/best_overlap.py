"""For each shape of one set, the shape of another that overlaps it the most. The matrix is never materialised."""

import math
from typing import Any, Final

import torch
from torch import Tensor

from fastgeom._inputs.kinds import KINDS, measure_of, spec_of
from fastgeom._overlap.sparse import SPARSE_MODES, best_overlap
from fastgeom.torch._chain_rule import as_last_derivative
from fastgeom.torch._cuda.arguments import (
    KINDS_WITH_KERNELS,
    as_labels,
    as_rows,
    as_values,
    has_broken_label,
    label_columns,
    one_set,
    shapes_program,
)
from fastgeom.torch._cuda.examples import example_boxes, example_numbers
from fastgeom.torch._cuda.route import Cuda
from fastgeom.torch._cuda.runtime import THREADS, launch, slices_for, tiles_for
from fastgeom.torch._library import Backward, define
from fastgeom.torch._ops.box_iou_grad import pair_gradients
from fastgeom.torch._ops.refuse_gradient import refused_gradients
from fastgeom.torch._tensors import (
    computed_dtype,
    to_array,
    to_tensor,
)


def _fake(boxes1: Tensor, boxes2: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    count = boxes1.shape[0]
    return boxes1.new_empty(count, dtype=torch.int64), boxes1.new_empty(count, dtype=computed_dtype(boxes1, boxes2))


def _default(
    boxes1: Tensor,
    boxes2: Tensor,
    labels1: Tensor | None,
    labels2: Tensor | None,
    kind: Any,
    mode: Any,
    clockwise: bool,
    z_origin: Any,
    bev: bool,
    threads: int | None,
) -> tuple[Tensor, Tensor]:
    groups1, groups2 = (None if labels is None else to_array(labels) for labels in (labels1, labels2))
    index, value = best_overlap(
        to_array(boxes1),
        to_array(boxes2),
        kind=kind,
        mode=mode,
        labels1=groups1,
        labels2=groups2,
        z_origin=z_origin,
        bev=bev,
        clockwise=clockwise,
        threads=threads,
    )
    return to_tensor(index, boxes1), to_tensor(value, boxes1)


def _cuda(
    boxes1: Tensor,
    boxes2: Tensor,
    labels1: Tensor | None,
    labels2: Tensor | None,
    kind: Any,
    mode: Any,
    clockwise: bool,
    z_origin: Any,
    bev: bool,
    threads: int | None,
) -> tuple[Tensor, Tensor]:
    spec = spec_of("sparse_pairs", kind, clockwise, z_origin, bev)
    measure, dtype = int(measure_of(spec, mode, SPARSE_MODES)), computed_dtype(boxes1, boxes2)
    first, second = one_set("boxes1", boxes1, spec.kind.row), one_set("boxes2", boxes2, spec.kind.row)
    count, others = len(first), len(second)
    columns1 = [] if labels1 is None else label_columns("labels1", [labels1], count)
    columns2 = [] if labels2 is None else label_columns("labels2", [labels2], others)
    if not (count and others):
        return first.new_full((count,), -1, dtype=torch.int64), first.new_zeros(count, dtype=dtype)
    if len(columns1) != len(columns2):
        raise ValueError(
            f"labels1 and labels2 must have the same number of parts, got {len(columns1)} and {len(columns2)}"
        )
    slice_size = THREADS * tiles_for(tiles_for(others), slices_for(others, tiles_for(count)))
    slices = tiles_for(others, slice_size)
    index, value = first.new_empty((slices, count), dtype=torch.int64), first.new_empty((slices, count), dtype=dtype)
    sets = as_rows(first), as_rows(second), as_labels(columns1), as_labels(columns2)
    program = shapes_program("best_overlap.cu", spec, False)
    launch(program, "find_best", first, slices * tiles_for(count), sets, slice_size, measure, index, as_values(value))
    for is_broken in map(has_broken_label, (columns1, columns2)):
        if is_broken is not None:  # raising would need a device sync
            index.masked_fill_(is_broken.any(), -1)
            value.masked_fill_(is_broken.any(), math.nan)
    if slices == 1:
        return index[0], value[0]
    best = value.argmax(0, keepdim=True)  # the first tie, or a NaN
    return index.gather(0, best)[0], value.gather(0, best)[0]


def _example(boxes1: Tensor, boxes2: Tensor, labels1: Any, labels2: Any, kind: str, *options: Any) -> tuple[Any, ...]:
    labels1, labels2 = (example_numbers(count, count).long() for count in (40, 150))
    return example_boxes(kind, 40, 1), example_boxes(kind, 150, 2), labels1, labels2, kind, *options


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(inputs[0], inputs[1], output[0])
    ctx.options = inputs[4:]


def _gradients_of_matches(
    weights: Tensor, first: Tensor, second: Tensor, index: Tensor, needs_second: bool, *options: Any
) -> tuple[Tensor, Tensor]:
    # A GPU sums the terms of one row in turn, so the zeros of the boxes with no match are spread over all rows.
    spread = torch.arange(index.shape[0], device=index.device) % second.shape[0]
    rows = torch.where(index < 0, spread, index).to(second.device)
    of_first, of_pairs = (
        terms.masked_fill((index < 0).to(terms.device).view(-1, *[1] * (terms.ndim - 1)), 0)
        for terms in pair_gradients(weights, first, second[rows], *options)
    )
    of_second = torch.zeros_like(second)
    return of_first, of_second.index_put((rows,), of_pairs, accumulate=True) if needs_second else of_second


def _backward(ctx: Any, _: None, weights: Tensor) -> tuple[Tensor | None, ...]:
    (first, second, index), kind = ctx.saved_tensors, ctx.options[0]
    if "gradient" not in KINDS[kind].jobs:
        gradients = refused_gradients(weights, first, second, kind)
    elif first.numel() and second.numel():
        gradients = _gradients_of_matches(weights, first, second, index, ctx.needs_input_grad[1], *ctx.options)
    else:
        gradients = torch.zeros_like(first), torch.zeros_like(second)
    return *(as_last_derivative(one, first, second) for one in gradients), *(None for _ in ctx.needs_input_grad[2:])


BEST_OVERLAP: Final = define(
    "best_overlap(Tensor boxes1, Tensor boxes2, Tensor? labels1, Tensor? labels2, str kind, str mode, bool clockwise,"
    " str z_origin, bool bev, int? threads) -> (Tensor, Tensor)",
    _fake,
    _default,
    Cuda(_cuda, _example, takes=lambda boxes1, boxes2, labels1, labels2, kind, *_: kind in KINDS_WITH_KERNELS),
    Backward(_save, _backward),
)
