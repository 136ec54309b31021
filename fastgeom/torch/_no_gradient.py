"""Results that depend on their input, but have no gradient. Training on one is an error, and never silently nothing."""

from typing import Any, Final

import torch
from torch import Tensor

from fastgeom.torch._registry import define, may_need_gradient, with_backward

#: Saved models hold these keys.
_MESSAGES: Final = {
    "cuboid": "the overlap of cuboids has no gradient; detach them, or train on yaw-only boxes with kind='3d'",
    "soft_nms": "Soft-NMS has no gradient; detach its input, or index the input with the indices that it returns",
}


def _refuse(weights: Tensor, job: str) -> Tensor:
    """A compiled backward pass also runs, on zeros, for the results that the loss did not use."""
    if weights.any():
        raise RuntimeError(_MESSAGES[job])
    return weights.new_zeros(())


# An operator, so that it raises when the backward pass runs, and not when that is compiled.
_REFUSE: Final = define(
    "refuse_gradient(Tensor weights, str job) -> Tensor", _refuse, lambda weights, _: weights.new_empty(())
)


def refused_gradients(weights: Tensor, first: Tensor, second: Tensor, job: str) -> tuple[Tensor, Tensor]:
    zero = _REFUSE(weights, job)
    return torch.zeros_like(first) + zero.to(first), torch.zeros_like(second) + zero.to(second)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _, first, second, ctx.job = inputs
    ctx.save_for_backward(first, second)


def _backward(ctx: Any, weights: Tensor) -> tuple[Tensor | None, ...]:
    first, second = ctx.saved_tensors
    return None, *refused_gradients(weights, first, second, ctx.job), None


def _copy(result: Tensor, *_: Any) -> Tensor:
    return result.clone()


_TIE: Final = with_backward(
    define("without_gradient(Tensor result, Tensor first, Tensor second, str job) -> Tensor", _copy, _copy, False),
    _save,
    _backward,
)


def without_gradient(result: Tensor, first: Tensor, second: Tensor, job: str) -> Tensor:
    """Tie a result to the tensors that it came from, with a backward pass that raises."""
    tied: Tensor = _TIE(result, first, second, job) if may_need_gradient(first, second) else result
    return tied
