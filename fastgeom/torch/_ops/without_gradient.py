"""Results that depend on their input, but have no gradient. Backpropagating through one raises an error."""

from typing import Any, Final

from torch import Tensor

from fastgeom.torch._library import Backward, define
from fastgeom.torch._ops.refuse_gradient import refused_gradients
from fastgeom.torch._tracing import may_need_gradient


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _, first, second, ctx.job = inputs
    ctx.save_for_backward(first, second)


def _backward(ctx: Any, weights: Tensor) -> tuple[Tensor | None, ...]:
    first, second = ctx.saved_tensors
    return None, *refused_gradients(weights, first, second, ctx.job), None


def _copy(result: Tensor, *_: Any) -> Tensor:
    return result.clone()


_TIE: Final = define(
    "without_gradient(Tensor result, Tensor first, Tensor second, str job) -> Tensor",
    _copy,
    _copy,
    backward=Backward(_save, _backward),
)


def without_gradient(result: Tensor, first: Tensor, second: Tensor, job: str) -> Tensor:
    """Tie a result to the tensors that it came from, with a backward pass that raises."""
    tied: Tensor = _TIE(result, first, second, job) if may_need_gradient(first, second) else result
    return tied
