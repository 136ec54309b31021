"""The differentiable IoU, and the focal loss."""

from torch import Tensor

from fastgeom._inputs.options import choice
from fastgeom.torch._focal_loss import focal_loss
from fastgeom.torch._lenient import CENTRED, ROTATED, lenient_rows
from fastgeom.torch._tolerant_overlap import iou_with_gradients


def diff_iou_rotated_2d(box1: Tensor, box2: Tensor) -> Tensor:
    """Compute the differentiable IoU of each pair of rotated boxes.

    Parameters
    ----------
    box1, box2 : Tensor, shape (B, N, 5)
        Rows of ``cx, cy, w, h, angle``, with the angle in radians.

    Returns
    -------
    Tensor, shape (B, N)
    """
    box1, box2 = lenient_rows("box1", box1, 5), lenient_rows("box2", box2, 5)
    return iou_with_gradients(box1, box2, ("box1", "box2"), ROTATED)[0]


def diff_iou_rotated_3d(box3d1: Tensor, box3d2: Tensor) -> Tensor:
    """Compute the differentiable IoU of each pair of yaw-only 3D boxes.

    Parameters
    ----------
    box3d1, box3d2 : Tensor, shape (B, N, 7)
        Rows of ``x, y, z, dx, dy, dz, yaw``, with z at the **centre** and the yaw in radians.

    Returns
    -------
    Tensor, shape (B, N)
    """
    box3d1, box3d2 = lenient_rows("box3d1", box3d1, 7), lenient_rows("box3d2", box3d2, 7)
    return iou_with_gradients(box3d1, box3d2, ("box3d1", "box3d2"), CENTRED)[0]


def sigmoid_focal_loss(
    input: Tensor,
    target: Tensor,
    gamma: float = 2.0,
    alpha: float = 0.25,
    weight: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Compute the sigmoid focal loss (Lin et al. 2017).

    Parameters
    ----------
    input : Tensor, shape (N, C)
        The logits.
    target : Tensor, shape (N,)
        Class indices, where C means background.
    gamma : float
        The focusing exponent.
    alpha : float
        The weight of positives. Negatives get ``1 - alpha``.
    weight : Tensor, shape (C,), optional
        Scales each row by the entry of its target class. Background rows are not scaled.
    reduction : {"mean", "sum", "none"}
        ``"mean"`` divides the sum by N.

    Returns
    -------
    Tensor
        A scalar, or shape (N, C) for ``"none"``.
    """
    choice("reduction", reduction, dict.fromkeys(["none", "mean", "sum"]))
    if input.ndim != 2 or target.shape != input.shape[:1] or (weight is not None and weight.shape != input.shape[1:]):
        shapes = [tuple(one.shape) for one in (input, target, weight) if one is not None]
        raise ValueError(f"input, target and weight must have shapes (n, c), (n,) and (c,), got {shapes}")
    return focal_loss(input, target, gamma, alpha, weight, reduction)
