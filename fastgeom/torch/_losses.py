"""Overlaps with gradients. The operator gives the value and both gradients, so the backward pass only scales."""

from typing import Any, Final, Literal, NoReturn

import numpy as np
import torch
from torch import Tensor

from fastgeom._gradients import gradients_of_rows
from fastgeom._inputs.kinds import COLUMNS, differentiable_measure
from fastgeom._inputs.options import MODES_WITH_GIOU, choice
from fastgeom._typing import GradientMode, Kind, ZOrigin
from fastgeom.torch._registry import CAN_COMPILE, define, is_compiling
from fastgeom.torch._route import gpu, stays_on_gpu
from fastgeom.torch._tensors import (
    ROWS,
    beside,
    check_tensor,
    computed_dtype,
    dtype_on,
    has_no_shape,
    leading_axes,
    lenient_rows,
    rows_name,
    to_tensor,
    valid_boxes,
)


def diff_iou_rotated_2d(box1: Tensor, box2: Tensor) -> Tensor:
    """Give the differentiable (B, N) IoU of two sets of (B, N, 5) boxes."""
    box1, box2 = lenient_rows("box1", box1, 5), lenient_rows("box2", box2, 5)
    return _differentiable(box1, box2, "box1", "box2", "rotated", "iou")


def diff_iou_rotated_3d(box3d1: Tensor, box3d2: Tensor) -> Tensor:
    """Give the differentiable (B, N) IoU of two sets of (B, N, 7) boxes whose z is at the **centre**."""
    box3d1, box3d2 = lenient_rows("box3d1", box3d1, 7), lenient_rows("box3d2", box3d2, 7)
    return _differentiable(box3d1, box3d2, "box3d1", "box3d2", "center", "iou")


def iou_loss(
    boxes1: Tensor,
    boxes2: Tensor,
    *,
    kind: Kind = "rotated",
    mode: GradientMode = "iou",
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    reduction: Literal["none", "mean", "sum"] = "none",
) -> Tensor:
    """Give 1 less the overlap of box i with box i, with gradients to both.

    The arguments are those of :func:`fastgeom.box_iou_grad`. ``reduction`` is ``"none"``, ``"sum"`` or ``"mean"``. The
    mean of no pairs is 0, so an image with no objects does not end a run. The result has the wider of the two dtypes,
    and is float32 under autocast.
    """
    rows = rows_name(kind, z_origin, bev)
    differentiable_measure(kind, mode)
    choice("reduction", reduction, {"none": None, "mean": None, "sum": None})
    loss = 1 - _differentiable(boxes1, boxes2, "boxes1", "boxes2", rows, mode)
    if reduction == "mean":  # not a branch on the size, which a trace would freeze
        count = torch.ones_like(loss, dtype=torch.int64).sum().clamp(min=1)
        return (loss.sum(dtype=torch.promote_types(loss.dtype, torch.float32)) / count).to(loss.dtype)
    return loss.sum() if reduction == "sum" else loss


def _differentiable(first: Tensor, second: Tensor, name1: str, name2: str, rows: str, mode: str) -> Tensor:
    check_tensor(name1, first)
    check_tensor(name2, second)
    if is_compiling():  # within torch.func.grad, the compiler sees that an input needs a gradient only in its views
        first, second = first.view_as(first), second.view_as(second)
    # A saved graph needs the operator's own backward pass. torch.func cannot use that, and needs a Function.
    is_recorded = torch.jit.is_tracing() or (is_compiling() and _is_exporting())  # type: ignore[attr-defined, no-untyped-call]
    function = _OVERLAP_GRAD if is_recorded else _Overlap.apply
    value: Tensor = function(first, second, name1, name2, rows, mode)[0]
    return value


_is_exporting: Final = getattr(getattr(torch, "compiler", None), "is_exporting", is_compiling)  # from PyTorch 2.7


def _value_dtype(first: Tensor, second: Tensor, mode: str) -> torch.dtype:
    dtype = torch.promote_types(first.dtype, second.dtype)
    return (
        dtype_on(dtype, first) if dtype.is_floating_point and mode != "intersection" else computed_dtype(first, second)
    )


def _real(first: Tensor, second: Tensor, name1: str, name2: str, rows: str, mode: str) -> tuple[Tensor, Tensor, Tensor]:
    kind, layout = ROWS[rows]
    if stays_on_gpu(first, second) and mode != "giou" and kind != "quadri":
        values, *of_boxes = gpu().gradients(first, second, (name1, name2), kind, layout, MODES_WITH_GIOU[mode])
        return values.to(_value_dtype(first, second, mode)), *of_boxes
    (boxes1, invalid1), (boxes2, invalid2) = (
        valid_boxes(name1, first, COLUMNS[kind]),
        valid_boxes(name2, second, COLUMNS[kind]),
    )
    results = gradients_of_rows(boxes1, boxes2, (name1, name2), kind, layout, MODES_WITH_GIOU[mode])
    for is_invalid in (invalid1, invalid2):
        for result in () if is_invalid is None else results:
            result[np.broadcast_to(is_invalid, results[0].shape)] = np.nan  # type: ignore[arg-type]
    value, grad1, grad2 = results
    return to_tensor(value, first, _value_dtype(first, second, mode)), to_tensor(grad1, first), to_tensor(grad2, second)


def _fake(first: Tensor, second: Tensor, name1: str, name2: str, rows: str, mode: str) -> tuple[Tensor, Tensor, Tensor]:
    kind = ROWS[rows][0]
    axes = leading_axes(name1, first, kind), leading_axes(name2, second, kind)
    shape = torch.broadcast_shapes(*axes)  # type: ignore[no-untyped-call]
    grad1, grad2 = (
        boxes.new_empty((*shape, COLUMNS[kind]), dtype=computed_dtype(boxes, other))
        for boxes, other in [(first, second), (second, first)]
    )
    return first.new_empty(shape, dtype=_value_dtype(first, second, mode)), grad1, grad2


def _scaled_to_fit(gradient: Tensor, weights: Tensor, boxes: Tensor, kind: Kind) -> Tensor:
    """Apply the chain rule, and give the result the shape and dtype that the boxes came in."""
    result = gradient * beside(weights, gradient).unsqueeze(-1)
    if has_no_shape(boxes):
        return torch.zeros_like(boxes)
    if boxes.shape != result.shape:
        axes = leading_axes("boxes", boxes, kind)
        result = result.sum_to_size((*axes, COLUMNS[kind]))
        if kind == "quadri" and boxes.shape[len(axes)] == 5:  # a ring's last corner is not read
            result = torch.nn.functional.pad(result, (0, 2))
        result = result.reshape(boxes.shape)
    return result.to(boxes.dtype)


class _Overlap(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(first: Tensor, second: Tensor, name1: str, name2: str, rows: str, mode: str) -> Any:
        return _OVERLAP_GRAD(first, second, name1, name2, rows, mode)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor, Tensor]) -> None:
        ctx.kind = ROWS[inputs[4]][0]
        ctx.mark_non_differentiable(output[1], output[2])
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(inputs[0], inputs[1], output[1], output[2])

    @staticmethod
    def backward(ctx: Any, weights: Tensor | None, _grad1: None, _grad2: None) -> tuple[Tensor | None, ...]:
        first, second, grad1, grad2 = ctx.saved_tensors
        results: list[Tensor | None] = [None] * 6
        for index, (boxes, gradient) in enumerate([(first, grad1), (second, grad2)]):
            if ctx.needs_input_grad[index] and weights is not None:
                if torch.is_grad_enabled():
                    gradient = _Constant.apply(gradient, first, second)  # type: ignore[no-untyped-call, unused-ignore]
                results[index] = _scaled_to_fit(gradient, weights, boxes, ctx.kind)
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


_OVERLAP_GRAD: Final = define(
    "overlap_grad(Tensor first, Tensor second, str name1, str name2, str rows, str mode) -> (Tensor, Tensor, Tensor)",
    _real,
    _fake,
    is_detached=False,
)
if CAN_COMPILE:
    torch.library.register_autograd(_OVERLAP_GRAD, _Overlap.backward, setup_context=_Overlap.setup_context)
if hasattr(torch.library, "register_autocast"):  # from PyTorch 2.7
    for device in ("cpu", "cuda"):
        torch.library.register_autocast(_OVERLAP_GRAD, device, torch.float32)
