"""Filters that differ from pixel to pixel, as tensor code."""

import itertools

from torch import Tensor
from torch.nn.functional import pad

from fastgeom.torch._features.backend import working_dtype


def reassembled(features: Tensor, masks: Tensor, kernel: int, groups: int, scale: int) -> Tensor:
    """Apply CARAFE, one kernel position (tap) at a time. Taps are views, so autograd saves only the inputs."""
    (batch, channels, height, width), dtype = features.shape, working_dtype(features)
    padded = pad(features.to(dtype), (kernel // 2,) * 4).unflatten(1, (groups, channels // groups, 1, 1))
    # The phases of the upsampling come before the pixels, so that the rows of every operand are contiguous.
    axes = batch, groups, kernel**2, 1, height, scale, width, scale
    weights = masks.to(dtype).reshape(axes).permute(2, 0, 1, 3, 5, 7, 4, 6).contiguous().unbind()
    taps = [padded[..., i : i + height, j : j + width] for i, j in itertools.product(range(kernel), repeat=2)]
    total: Tensor = taps[0] * weights[0]
    for tap, weight in zip(taps[1:], weights[1:], strict=True):
        total.addcmul_(tap, weight)
    return total.permute(0, 1, 2, 5, 3, 6, 4).reshape(batch, channels, height * scale, width * scale).to(features.dtype)
