"""The error for backpropagating through a non-differentiable result. It is raised at run time, not compile time."""

from typing import Final

import torch
from torch import Tensor

from fastgeom.torch._library import define

#: Saved models hold these keys.
_MESSAGES: Final = {
    "cuboid": "the overlap of cuboids has no gradient; detach them, or train on yaw-only boxes with kind='3d'",
    "soft_nms": "Soft-NMS has no gradient; detach its input, or index the input with the indices that it returns",
}


def _refuse(weights: Tensor, job: str) -> Tensor:
    """Raise unless the gradient is zero: a compiled backward pass also runs, on zeros, for unused results."""
    if weights.any():
        raise RuntimeError(_MESSAGES[job])
    return weights.new_zeros(())


_REFUSE: Final = define(
    "refuse_gradient(Tensor weights, str job) -> Tensor", lambda weights, _: weights.new_empty(()), _refuse
)


def refused_gradients(weights: Tensor, first: Tensor, second: Tensor, job: str) -> tuple[Tensor, Tensor]:
    zero = _REFUSE(weights, job)
    return torch.zeros_like(first) + zero.to(first), torch.zeros_like(second) + zero.to(second)
