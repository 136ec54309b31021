"""The differentiable IoU, and the focal loss."""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, pad

from fastgeom._inputs.options import choice
from fastgeom.torch._mmcv_operators.overlap import differentiable_iou
from fastgeom.torch._mmcv_operators.rows import lenient_rows


def diff_iou_rotated_2d(box1: Tensor, box2: Tensor) -> Tensor:
    """Give the differentiable (B, N) IoU of two sets of (B, N, 5) boxes."""
    box1, box2 = lenient_rows("box1", box1, 5), lenient_rows("box2", box2, 5)
    return differentiable_iou(box1, box2, "box1", "box2", "rotated")


def diff_iou_rotated_3d(box3d1: Tensor, box3d2: Tensor) -> Tensor:
    """Give the differentiable (B, N) IoU of two sets of (B, N, 7) boxes whose z is at the **centre**."""
    box3d1, box3d2 = lenient_rows("box3d1", box3d1, 7), lenient_rows("box3d2", box3d2, 7)
    return differentiable_iou(box3d1, box3d2, "box3d1", "box3d2", "center")


def sigmoid_focal_loss(
    input: Tensor,
    target: Tensor,
    gamma: float = 2.0,
    alpha: float = 0.25,
    weight: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Give the focal loss (Lin et al. 2017) of (N, C) logits and (N,) classes, where C is the background.

    The mean is over the N rows. ``weight`` scales each row by its class's entry. The background has none, and keeps its
    loss.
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
        loss = loss * pad(weight.detach(), (0, 1), value=1)[target, None]
    if reduction == "none":
        return loss
    total = loss.sum(dtype=torch.promote_types(loss.dtype, torch.float32))  # half would overflow before the division
    return (total / max(len(loss), 1) if reduction == "mean" else total).to(loss.dtype)
