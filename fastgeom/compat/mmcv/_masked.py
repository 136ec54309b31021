"""Guided Anchoring's masked convolution."""

import torch
from torch import Tensor

from fastgeom.compat.mmcv._arguments import Pair, check_floats, check_shape, pair


def masked_conv2d(
    features: Tensor, mask: Tensor, weight: Tensor, bias: Tensor | None, padding: Pair = 0, stride: Pair = 1
) -> Tensor:
    """Apply a 2D convolution, and zero its output wherever ``mask`` is not positive.

    The whole convolution is computed, and it is differentiable.

    Parameters
    ----------
    features : Tensor, shape (N, C, H, W)
    mask : Tensor, shape (N, H_out, W_out)
    weight : Tensor, shape (F, C, KH, KW)
    bias : Tensor of shape (F,), or None
    padding, stride : int or pair of int
        As in ``torch.nn.functional.conv2d``.

    Returns
    -------
    Tensor, shape (N, F, H_out, W_out)
    """
    check_floats("features", features, "n", "c", "h", "w")
    check_floats("weight", weight, "filters", features.shape[1], "kh", "kw")
    result = torch.conv2d(features, weight, bias, pair("stride", stride, 1), pair("padding", padding, 0))
    check_shape("mask", mask, result.shape[0], *result.shape[2:])
    return torch.where(mask[:, None] > 0, result, 0)
