"""The overlap of two sets of shapes.

A non-finite row is an error on the host and gives NaN on a GPU, unless ``invalid_is_empty``.
"""

from typing import Any, Final

import torch
from torch import Tensor

from fastgeom._drivers.common.boxes import clean_boxes
from fastgeom._inputs.kinds import KINDS, BoxSpec, measure_of, spec_of
from fastgeom._inputs.pairing import PAIR_NAMES
from fastgeom._kernels.enums import Measure
from fastgeom._overlap.dense import overlap_of
from fastgeom._shapes.reader import read_boxes
from fastgeom.torch._chain_rule import as_last_derivative
from fastgeom.torch._cuda.arguments import (
    KINDS_WITH_KERNELS,
    as_rows,
    as_values,
    paired,
    shapes_program,
)
from fastgeom.torch._cuda.examples import example_boxes
from fastgeom.torch._cuda.route import Cuda
from fastgeom.torch._cuda.runtime import WARP, launch, tile_size_for, tiles_for
from fastgeom.torch._library import Backward, define
from fastgeom.torch._ops.box_iou_backward import BOX_IOU_BACKWARD
from fastgeom.torch._ops.box_iou_grad import pair_gradients
from fastgeom.torch._ops.refuse_gradient import refused_gradients
from fastgeom.torch._tensors import (
    computed_dtype,
    overlap_shape,
    to_array,
    to_tensor,
    tolerant_boxes,
)

_MIN_TILED: Final = 1024  # pairs of one frame


def _fake(boxes1: Tensor, boxes2: Tensor, kind: str, mode: str, aligned: bool, *_: Any) -> Tensor:
    shape = overlap_shape(boxes1, boxes2, KINDS[kind].row, aligned)
    return boxes1.new_empty(shape, dtype=computed_dtype(boxes1, boxes2))


def _default(
    boxes1: Tensor,
    boxes2: Tensor,
    kind: str,
    mode: str,
    aligned: bool,
    clockwise: bool,
    z_origin: str,
    bev: bool,
    threads: int | None,
    invalid_is_empty: bool = False,
) -> Tensor:
    spec = spec_of("iou", kind, clockwise, z_origin, bev)
    return plain_overlap(boxes1, boxes2, spec, measure_of(spec, mode), aligned, threads, invalid_is_empty)


def plain_overlap(
    first: Tensor,
    second: Tensor,
    spec: BoxSpec,
    measure: Measure,
    aligned: bool,
    threads: int | None,
    invalid_is_empty: bool,
) -> Tensor:
    """The default implementation, for a caller that has checked the options and may skip the dispatcher."""
    array1, array2 = to_array(first), to_array(second)
    boxes1, boxes2 = clean_boxes(array1, spec), clean_boxes(array2, spec)
    if boxes1 is None or boxes2 is None:
        boxes1, boxes2 = (
            tolerant_boxes(name, array, spec)[0] if invalid_is_empty else read_boxes(name, array, spec, threads)
            for name, array in zip(PAIR_NAMES, (array1, array2), strict=True)
        )
    values = overlap_of(boxes1, boxes2, measure, aligned, threads)
    return torch.from_numpy(values) if first.is_cpu and values.ndim else to_tensor(values, first)


def _cuda(
    boxes1: Tensor,
    boxes2: Tensor,
    kind: str,
    mode: str,
    aligned: bool,
    clockwise: bool,
    z_origin: str,
    bev: bool,
    threads: int | None,
    invalid_is_empty: bool = False,
) -> Tensor:
    spec = spec_of("iou", kind, clockwise, z_origin, bev)
    measure, program = int(measure_of(spec, mode)), shapes_program("box_iou.cu", spec, mode == "giou")
    first, second, frames, shape = paired(boxes1, boxes2, spec.kind.row, aligned)
    out = first.new_empty(shape, dtype=computed_dtype(boxes1, boxes2))
    rows, columns, options = first.shape[-2], second.shape[-2], (measure, invalid_is_empty, as_values(out))
    if aligned or rows * columns < _MIN_TILED:
        arguments = as_rows(first), as_rows(second), frames, aligned, options
        launch(program, "measure_pairs", out, tiles_for(out.numel()), *arguments)
        return out
    # With a column to each thread, a warp writes neighbours. But too few columns would leave it idle.
    own_is_first = columns < min(rows, WARP)
    own, others = (first, second) if own_is_first else (second, first)
    own_tasks = frames * tiles_for(own.shape[-2])
    tile_size = tile_size_for(others.shape[-2], own_tasks)
    tasks = own_tasks * tiles_for(others.shape[-2], tile_size)
    launch(
        program, "measure_matrix", out, tasks, as_rows(own), as_rows(others), frames, tile_size, own_is_first, options
    )
    return out


def _example(boxes1: Tensor, boxes2: Tensor, kind: str, *options: Any) -> tuple[Any, ...]:
    return example_boxes(kind, 40, 1), example_boxes(kind, 40, 2), kind, *options


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(inputs[0], inputs[1])
    ctx.options = inputs[2:9]


def _backward(ctx: Any, weights: Tensor) -> tuple[Tensor | None, ...]:
    (first, second), (kind, mode, aligned, *options) = ctx.saved_tensors, ctx.options
    if "gradient" not in KINDS[kind].jobs:
        gradients = refused_gradients(weights, first, second, kind)
    else:
        gradients = (pair_gradients if aligned else BOX_IOU_BACKWARD)(weights, first, second, kind, mode, *options)
    return *(as_last_derivative(one, first, second) for one in gradients), *(None for _ in ctx.needs_input_grad[2:])


BOX_IOU: Final = define(
    "box_iou(Tensor boxes1, Tensor boxes2, str kind, str mode, bool aligned, bool clockwise, str z_origin, bool bev,"
    " int? threads, bool invalid_is_empty=False) -> Tensor",
    _fake,
    _default,
    Cuda(_cuda, _example, takes=lambda boxes1, boxes2, kind, *_: kind in KINDS_WITH_KERNELS, is_brief=True),
    Backward(_save, _backward),
)
