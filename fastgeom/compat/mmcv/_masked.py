"""Guided Anchoring's masked convolution."""

import torch
from torch import Tensor

from fastgeom.compat.mmcv._arguments import Pair, check_floats, check_shape, pair


def masked_conv2d(
    features: Tensor, mask: Tensor, weight: Tensor, bias: Tensor | None, padding: Pair = 0, stride: Pair = 1
) -> Tensor:
    """Return the convolution of (N, C, H, W) features where ``mask`` is positive, and 0 elsewhere.

    ``mask`` is (N, height, width) of the result. The whole convolution is computed, and it has gradients.
    """
    check_floats("features", features, "n", "c", "h", "w")
    check_floats("weight", weight, "filters", features.shape[1], "kh", "kw")
    result = torch.conv2d(features, weight, bias, pair("stride", stride, 1), pair("padding", padding, 0))
    check_shape("mask", mask, result.shape[0], *result.shape[2:])
    return torch.where(mask[:, None] > 0, result, 0)
