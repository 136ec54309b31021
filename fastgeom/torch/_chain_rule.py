"""Backpropagation from per-pair gradients to the input boxes."""

from typing import Any, NoReturn

import torch
from torch import Tensor

from fastgeom._inputs.kinds import RowShape
from fastgeom._inputs.rows import is_closed_ring
from fastgeom.torch._tensors import column_count, convert_and_move, has_no_shape, leading_axes


def scaled_to_fit(gradient: Tensor, weights: Tensor, boxes: Tensor, row: RowShape) -> Tensor:
    """Apply the chain rule, and give the result the shape and dtype that the boxes came in."""
    result = gradient * convert_and_move(weights, gradient).unsqueeze(-1)
    return summed_to_fit(result, boxes, row)


def summed_to_fit(result: Tensor, boxes: Tensor, row: RowShape) -> Tensor:
    """Sum rows of gradients over the axes that the boxes were broadcast along."""
    if has_no_shape(boxes):
        return torch.zeros_like(boxes)
    if boxes.shape != result.shape:
        axes = leading_axes("boxes", boxes, row)
        result = result.sum_to_size((*axes, column_count(boxes, row)))
        if is_closed_ring(tuple(boxes.shape), row):  # its last corner is not read
            result = torch.nn.functional.pad(result, (0, 2))
        result = result.reshape(boxes.shape)
    return result.to(boxes.dtype)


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
