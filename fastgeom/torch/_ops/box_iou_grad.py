"""The overlap of aligned pairs with both its gradients, so that the backward pass only scales them.

A loss has the wider of the two dtypes, even half, and gives NaN for a pair with a non-finite row.
"""

from typing import Any, Final

import numpy as np
import torch
from torch import Tensor

from fastgeom._inputs.arrays import as_real
from fastgeom._inputs.kinds import KINDS, POLYGON, BoxSpec, measure_of, spec_of
from fastgeom._inputs.pairing import PAIR_NAMES
from fastgeom._overlap.gradients import gradients_of
from fastgeom._overlap.polygon_gradients import polygon_gradients
from fastgeom._shapes.reader import read_boxes
from fastgeom._typing import Array
from fastgeom.torch._chain_rule import as_last_derivative, scaled_to_fit
from fastgeom.torch._cuda.arguments import (
    KINDS_WITH_KERNELS,
    as_rows,
    as_values,
    paired,
    shapes_program,
)
from fastgeom.torch._cuda.examples import example_boxes
from fastgeom.torch._cuda.route import Cuda
from fastgeom.torch._cuda.runtime import launch, tiles_for
from fastgeom.torch._library import Backward, define
from fastgeom.torch._tensors import (
    column_count,
    computed_dtype,
    dtype_on,
    overlap_shape,
    to_array,
    to_tensor,
    tolerant_boxes,
    zeroed_if_invalid,
)


def _value_dtype(first: Tensor, second: Tensor, mode: str, is_loss: bool) -> torch.dtype:
    dtype = torch.promote_types(first.dtype, second.dtype)
    is_wider_input = is_loss and dtype.is_floating_point and mode != "intersection"
    return dtype_on(dtype, first) if is_wider_input else computed_dtype(first, second)


def _fake(
    boxes1: Tensor,
    boxes2: Tensor,
    kind: str,
    mode: str,
    clockwise: bool,
    z_origin: str,
    bev: bool,
    is_loss: bool,
    threads: int | None,
) -> tuple[Tensor, Tensor, Tensor]:
    row = KINDS[kind].row
    shape, dtype = overlap_shape(boxes1, boxes2, row, True), computed_dtype(boxes1, boxes2)
    grad1, grad2 = (
        boxes.new_empty((*shape, column_count(boxes, row)), dtype=dtype_on(dtype, boxes)) for boxes in (boxes1, boxes2)
    )
    return boxes1.new_empty(shape, dtype=_value_dtype(boxes1, boxes2, mode, is_loss)), grad1, grad2


def _default(
    boxes1: Tensor,
    boxes2: Tensor,
    kind: str,
    mode: str,
    clockwise: bool,
    z_origin: str,
    bev: bool,
    is_loss: bool,
    threads: int | None,
) -> tuple[Tensor, Tensor, Tensor]:
    spec = spec_of("gradient", kind, clockwise, z_origin, bev)
    measure = measure_of(spec, mode)
    first, invalid1 = _read(PAIR_NAMES[0], to_array(boxes1), spec, is_loss)
    second, invalid2 = _read(PAIR_NAMES[1], to_array(boxes2), spec, is_loss)
    if spec.kind is POLYGON:
        value, *by_corner = polygon_gradients(first, second, measure, threads)
        grad1, grad2 = map(_as_rows_of, (boxes1, boxes2), by_corner)
    else:
        value, grad1, grad2 = gradients_of(first, second, measure, threads, PAIR_NAMES)
    for is_invalid in (invalid1, invalid2):
        for result in () if is_invalid is None else (value, grad1, grad2):
            result[np.broadcast_to(is_invalid, value.shape)] = np.nan  # type: ignore[arg-type]
    dtype = _value_dtype(boxes1, boxes2, mode, is_loss)
    return to_tensor(value, boxes1, dtype), to_tensor(grad1, boxes1), to_tensor(grad2, boxes2)


def _as_rows_of(polygons: Tensor, by_corner: Array) -> Array:
    if polygons.ndim == 3 and polygons.shape[2] == 3:  # z is not read
        by_corner = np.pad(by_corner, [(0, 0), (0, 0), (0, 1)])
    return by_corner.reshape(len(by_corner), by_corner.shape[1] * by_corner.shape[2])


def _read(name: str, array: Array, spec: BoxSpec, is_tolerant: bool) -> tuple[Any, Array | None]:
    if spec.kind is not POLYGON:
        return tolerant_boxes(name, array, spec) if is_tolerant else (read_boxes(name, array, spec), None)
    if not is_tolerant or array.ndim < 2 or not array.size:
        return array, None
    rows, is_invalid = zeroed_if_invalid(np.ascontiguousarray(as_real(name, array)).reshape(len(array), -1))
    return rows.reshape(array.shape), is_invalid


def _cuda(
    boxes1: Tensor,
    boxes2: Tensor,
    kind: str,
    mode: str,
    clockwise: bool,
    z_origin: str,
    bev: bool,
    is_loss: bool,
    threads: int | None,
) -> tuple[Tensor, Tensor, Tensor]:
    spec = spec_of("gradient", kind, clockwise, z_origin, bev)
    measure, row, dtype = int(measure_of(spec, mode)), spec.kind.row, computed_dtype(boxes1, boxes2)
    first, second, frames, shape = paired(boxes1, boxes2, row, True)
    values = first.new_empty(shape, dtype=dtype)
    grad1, grad2 = (first.new_empty((*shape, row.columns), dtype=dtype) for _ in range(2))
    program = shapes_program("box_iou_grad.cu", spec, mode == "giou")
    arguments = as_rows(first), as_rows(second), frames, measure, *map(as_values, (values, grad1, grad2))
    launch(program, "differentiate_pairs", first, tiles_for(values.numel()), *arguments)
    return values.to(_value_dtype(boxes1, boxes2, mode, is_loss)), grad1, grad2


def _example(boxes1: Tensor, boxes2: Tensor, kind: str, *options: Any) -> tuple[Any, ...]:
    return example_boxes(kind, 40, 1), example_boxes(kind, 40, 2), kind, *options


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor, Tensor]) -> None:
    ctx.kind = inputs[2]
    ctx.mark_non_differentiable(output[1], output[2])
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(inputs[0], inputs[1], output[1], output[2])


def _backward(ctx: Any, weights: Tensor | None, _grad1: None, _grad2: None) -> tuple[Tensor | None, ...]:
    first, second, grad1, grad2 = ctx.saved_tensors
    results: list[Tensor | None] = [None] * len(ctx.needs_input_grad)
    for index, (boxes, gradient) in enumerate([(first, grad1), (second, grad2)]):
        if ctx.needs_input_grad[index] and weights is not None:
            results[index] = scaled_to_fit(
                as_last_derivative(gradient, first, second), weights, boxes, KINDS[ctx.kind].row
            )
    return tuple(results)


BOX_IOU_GRAD: Final = define(
    "box_iou_grad(Tensor boxes1, Tensor boxes2, str kind, str mode, bool clockwise, str z_origin, bool bev,"
    " bool is_loss, int? threads) -> (Tensor, Tensor, Tensor)",
    _fake,
    _default,
    Cuda(_cuda, _example, takes=lambda boxes1, boxes2, kind, *_: kind in KINDS_WITH_KERNELS),
    Backward(_save, _backward),
)
if hasattr(torch.library, "register_autocast"):  # from PyTorch 2.7
    for _device in ("cpu", "cuda"):
        torch.library.register_autocast("fastgeom::box_iou_grad", _device, torch.float32)


def pair_gradients(
    weights: Tensor,
    first: Tensor,
    second: Tensor,
    kind: str,
    mode: str,
    clockwise: bool,
    z_origin: str,
    bev: bool,
    threads: int | None,
) -> tuple[Tensor, Tensor]:
    """The backward pass of aligned pairs whose gradients were not found with their value."""
    _, grad1, grad2 = BOX_IOU_GRAD(first.detach(), second.detach(), kind, mode, clockwise, z_origin, bev, True, threads)
    row = KINDS[kind].row
    return scaled_to_fit(grad1, weights, first, row), scaled_to_fit(grad2, weights, second, row)
