"""Overlaps with gradients. The operator gives the value and both gradients, so the backward pass only scales."""

from collections.abc import Callable
from typing import Any, Final, NoReturn

import numpy as np
import torch
from torch import Tensor

from fastgeom._inputs.arrays import as_real
from fastgeom._inputs.kinds import KINDS, MODES, POLYGON, Reading, RowShape, measure_of, reading_of
from fastgeom._inputs.pairing import PAIR_NAMES
from fastgeom._inputs.rows import is_closed_ring
from fastgeom._overlap.gradients import gradients_of
from fastgeom._overlap.polygon_gradients import polygon_gradients
from fastgeom._shapes.reader import read_boxes
from fastgeom._typing import Array
from fastgeom.torch._registry import CAN_COMPILE, define, is_compiling, is_recorded
from fastgeom.torch._route import WITH_GRADIENTS, gpu, has_kernel
from fastgeom.torch._tensors import (
    beside,
    column_count,
    computed_dtype,
    dtype_on,
    has_no_shape,
    leading_axes,
    to_array,
    to_tensor,
    tolerant_boxes,
    zeroed_if_invalid,
)
from fastgeom.torch._values import overlap_shape


def _value_dtype(first: Tensor, second: Tensor, mode: str, is_loss: bool) -> torch.dtype:
    dtype = torch.promote_types(first.dtype, second.dtype)
    is_wider_input = is_loss and dtype.is_floating_point and mode != "intersection"
    return dtype_on(dtype, first) if is_wider_input else computed_dtype(first, second)


def real_gradients(
    first: Tensor,
    second: Tensor,
    reading: Reading,
    mode: str,
    is_loss: bool,
    names: tuple[str, str] = PAIR_NAMES,
    threads: int | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """A loss has the wider of the two dtypes, even half, and gives NaN for a pair with a non-finite row."""
    dtype = _value_dtype(first, second, mode, is_loss)
    if has_kernel(WITH_GRADIENTS, reading, mode, first, second):
        values, *of_boxes = gpu().gradients(first, second, names, reading, MODES[mode])
        return values.to(dtype), *of_boxes
    (boxes1, invalid1), (boxes2, invalid2) = (
        _read(name, to_array(tensor), reading, is_loss) for name, tensor in zip(names, (first, second), strict=True)
    )
    if reading.kind is POLYGON:
        value, *by_corner = polygon_gradients(boxes1, boxes2, MODES[mode], threads, names)
        grad1, grad2 = map(_as_rows_of, (first, second), by_corner)
    else:
        value, grad1, grad2 = gradients_of(boxes1, boxes2, MODES[mode], threads, names)
    for is_invalid in (invalid1, invalid2):
        for result in () if is_invalid is None else (value, grad1, grad2):
            result[np.broadcast_to(is_invalid, value.shape)] = np.nan  # type: ignore[arg-type]
    return to_tensor(value, first, dtype), to_tensor(grad1, first), to_tensor(grad2, second)


def _as_rows_of(polygons: Tensor, by_corner: Array) -> Array:
    if polygons.ndim == 3 and polygons.shape[2] == 3:  # z is not read
        by_corner = np.pad(by_corner, [(0, 0), (0, 0), (0, 1)])
    return by_corner.reshape(len(by_corner), by_corner.shape[1] * by_corner.shape[2])


def _read(name: str, array: Array, reading: Reading, is_tolerant: bool) -> tuple[Any, Array | None]:
    if reading.kind is not POLYGON:
        return tolerant_boxes(name, array, reading) if is_tolerant else (read_boxes(name, array, reading), None)
    if not is_tolerant or array.ndim < 2 or not array.size:
        return array, None
    rows, is_invalid = zeroed_if_invalid(np.ascontiguousarray(as_real(name, array)).reshape(len(array), -1))
    return rows.reshape(array.shape), is_invalid


def fake_gradients(
    first: Tensor, second: Tensor, row: RowShape, mode: str, is_loss: bool, names: tuple[str, str] = PAIR_NAMES
) -> tuple[Tensor, Tensor, Tensor]:
    shape = overlap_shape(first, second, row, True, names)
    grad1, grad2 = (
        boxes.new_empty((*shape, column_count(boxes, row)), dtype=computed_dtype(boxes, other))
        for boxes, other in [(first, second), (second, first)]
    )
    return first.new_empty(shape, dtype=_value_dtype(first, second, mode, is_loss)), grad1, grad2


def _scaled_to_fit(gradient: Tensor, weights: Tensor, boxes: Tensor, row: RowShape) -> Tensor:
    """Apply the chain rule, and give the result the shape and dtype that the boxes came in."""
    result = gradient * beside(weights, gradient).unsqueeze(-1)
    if has_no_shape(boxes):
        return torch.zeros_like(boxes)
    if boxes.shape != result.shape:
        axes = leading_axes("boxes", boxes, row)
        result = result.sum_to_size((*axes, column_count(boxes, row)))
        if is_closed_ring(tuple(boxes.shape), row):  # its last corner is not read
            result = torch.nn.functional.pad(result, (0, 2))
        result = result.reshape(boxes.shape)
    return result.to(boxes.dtype)


def save_gradients(ctx: Any, kind: str, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor, Tensor]) -> None:
    ctx.kind = kind
    ctx.mark_non_differentiable(output[1], output[2])
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(inputs[0], inputs[1], output[1], output[2])


def scale_gradients(ctx: Any, weights: Tensor | None, _grad1: None, _grad2: None) -> tuple[Tensor | None, ...]:
    first, second, grad1, grad2 = ctx.saved_tensors
    results: list[Tensor | None] = [None] * len(ctx.needs_input_grad)
    for index, (boxes, gradient) in enumerate([(first, grad1), (second, grad2)]):
        if ctx.needs_input_grad[index] and weights is not None:
            results[index] = _scaled_to_fit(
                as_last_derivative(gradient, first, second), weights, boxes, KINDS[ctx.kind].row
            )
    return tuple(results)


class _Constant(torch.autograd.Function):
    """Ties a gradient to the boxes, so that differentiating it is an error and not a silent zero."""

    generate_vmap_rule = True

    @staticmethod
    def forward(gradient: Tensor, _first: Tensor, _second: Tensor) -> Tensor:
        return gradient.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        """The backward pass needs nothing."""

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> NoReturn:
        raise RuntimeError("fastgeom's overlaps have no second derivative")


def as_last_derivative(gradient: Tensor, first: Tensor, second: Tensor) -> Tensor:
    if torch.is_grad_enabled():
        gradient = _Constant.apply(gradient, first, second)  # type: ignore[no-untyped-call, unused-ignore]
    return gradient


def define_differentiable(schema: str, real: Callable[..., Any], fake: Callable[..., Any], function: Any) -> Any:
    operator = define(schema, real, fake, is_detached=False)
    if CAN_COMPILE:
        torch.library.register_autograd(operator, function.backward, setup_context=function.setup_context)
    if hasattr(torch.library, "register_autocast"):  # from PyTorch 2.7
        for device in ("cpu", "cuda"):
            torch.library.register_autocast(operator, device, torch.float32)
    return operator


def call_with_gradient(operator: Any, function: Any, first: Tensor, second: Tensor, *options: Any) -> Any:
    if is_compiling():  # within torch.func.grad, the compiler sees that an input needs a gradient only in its views
        first, second = first.view_as(first), second.view_as(second)
    # A saved graph needs the operator's own backward pass. torch.func cannot use that, and needs a Function.
    return (operator if is_recorded() else function.apply)(first, second, *options)


def _real(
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
    reading = reading_of("a gradient", kind, clockwise, z_origin, bev)
    measure_of(reading, mode)
    return real_gradients(boxes1, boxes2, reading, mode, is_loss, threads=threads)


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
    return fake_gradients(boxes1, boxes2, KINDS[kind].row, mode, is_loss)


class _BoxIouGrad(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(
        boxes1: Tensor,
        boxes2: Tensor,
        kind: str,
        mode: str,
        clockwise: bool,
        z_origin: str,
        bev: bool,
        is_loss: bool,
        threads: int | None,
    ) -> Any:
        return _BOX_IOU_GRAD(boxes1, boxes2, kind, mode, clockwise, z_origin, bev, is_loss, threads)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor, Tensor]) -> None:
        save_gradients(ctx, inputs[2], inputs, output)

    backward = staticmethod(scale_gradients)  # type: ignore[assignment, unused-ignore]


_BOX_IOU_GRAD: Final = define_differentiable(
    "box_iou_grad(Tensor boxes1, Tensor boxes2, str kind, str mode, bool clockwise, str z_origin, bool bev,"
    " bool is_loss, int? threads) -> (Tensor, Tensor, Tensor)",
    _real,
    _fake,
    _BoxIouGrad,
)


def differentiable_overlap(
    boxes1: Tensor,
    boxes2: Tensor,
    kind: str,
    mode: str,
    clockwise: bool,
    z_origin: str,
    bev: bool,
    is_loss: bool,
    threads: int | None,
) -> Tensor:
    options = kind, mode, bool(clockwise), z_origin, bool(bev), is_loss, threads
    value: Tensor = call_with_gradient(_BOX_IOU_GRAD, _BoxIouGrad, boxes1, boxes2, *options)[0]
    return value
