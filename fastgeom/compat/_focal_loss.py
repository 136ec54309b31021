"""mmcv's focal loss (Lin et al. 2017) as tensor code. One-stage detectors call it when they train on a GPU."""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, pad

from fastgeom._inputs.options import choice


def sigmoid_focal_loss(
    input: Tensor,
    target: Tensor,
    gamma: float = 2.0,
    alpha: float = 0.25,
    weight: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Take (N, C) logits and (N,) classes, where C is the background. The mean is over the N rows.

    ``weight`` scales each row by its class's entry. The background has none, and keeps its loss.
    """
    choice("reduction", reduction, dict.fromkeys(["none", "mean", "sum"]))
    if input.ndim != 2 or target.shape != input.shape[:1] or (weight is not None and weight.shape != input.shape[1:]):
        shapes = [tuple(one.shape) for one in (input, target, weight) if one is not None]
        raise ValueError(f"input, target and weight must have shapes (n, c), (n,) and (c,), got {shapes}")
    is_class = target[:, None] == torch.arange(input.shape[1], device=input.device)
    for_truth = torch.where(is_class, input, -input)
    # Through the logarithm, as a power of 0 has no finite derivative where gamma is below 1.
    loss = torch.exp(gamma * logsigmoid(-for_truth)) * -logsigmoid(for_truth)
    loss = torch.where(is_class, alpha * loss, (1 - alpha) * loss)
    if weight is not None:
        loss = loss * pad(weight, (0, 1), value=1)[target, None]
    if reduction == "none":
        return loss
    total = loss.sum(dtype=torch.promote_types(loss.dtype, torch.float32))  # half would overflow before the division
    return (total / max(len(loss), 1) if reduction == "mean" else total).to(loss.dtype)
