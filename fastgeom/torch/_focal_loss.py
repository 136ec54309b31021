"""The sigmoid focal loss (Lin et al. 2017)."""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, pad


def focal_loss(
    logits: Tensor, target: Tensor, gamma: float, alpha: float, weight: Tensor | None, reduction: str
) -> Tensor:
    is_class = target[:, None] == torch.arange(logits.shape[1], device=logits.device)
    for_truth = torch.where(is_class, logits, -logits)
    # Through the logarithm, as a power of 0 has no finite derivative where gamma is below 1.
    loss = torch.exp(gamma * logsigmoid(-for_truth)) * -logsigmoid(for_truth)
    loss = torch.where(is_class, alpha * loss, (1 - alpha) * loss)
    if weight is not None:
        loss = loss * pad(weight.detach(), (0, 1), value=1)[target, None]
    if reduction == "none":
        return loss
    total = loss.sum(dtype=torch.promote_types(loss.dtype, torch.float32))  # half would overflow before the division
    return (total / max(len(loss), 1) if reduction == "mean" else total).to(loss.dtype)
