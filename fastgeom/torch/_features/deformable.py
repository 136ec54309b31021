"""Deformable convolution: sample the input where the offsets say, and multiply by the filters."""

import contextlib
from typing import Any

import torch
from torch import Tensor

from fastgeom.torch._features.sampler import Taps, bilinear, pixel_table, weighted_sums, working_dtype
from fastgeom.torch._tracing import CAN_COMPILE


def deformable_convolution(
    input: Tensor,
    offset: Tensor,
    mask: Tensor | None,
    weight: Tensor,
    y: Tensor,
    x: Tensor,
    groups: int,
    deform_groups: int,
) -> Tensor:
    """``y`` and ``x`` are the ``tap_places`` along each axis."""
    (batch, channels, height, width), (filters, _, kernel_height, kernel_width) = input.shape, weight.shape
    size, taps = (y.shape[0], x.shape[0]), kernel_height * kernel_width

    def by_sample(values: Tensor) -> Tensor:
        """From (N, deform groups * taps, H, W) to (N, H, W, KH, KW, deform groups)."""
        values = values.unflatten(1, (deform_groups, kernel_height, kernel_width))
        return values.permute(0, 4, 5, 2, 3, 1).to(working_dtype(offset)).contiguous()

    y = by_sample(offset[:, 0::2]) + y[:, None, :, None, None]
    x = by_sample(offset[:, 1::2]) + x[:, None, :, None]
    # The channels of one deform group are a map of their own.
    maps = input.reshape(batch * deform_groups, channels // deform_groups, height, width)
    image = torch.arange(batch * deform_groups, device=input.device).view(batch, 1, 1, 1, 1, deform_groups)
    rows, weights = bilinear(image, y, x, height, width, clamps=False)
    if mask is not None:
        weights = weights * by_sample(mask)[..., None]
    samples = weighted_sums(pixel_table(maps, weights.dtype), Taps(rows, weights)).to(offset.dtype)

    positions, depth = batch * size[0] * size[1], taps * (channels // groups)
    samples = (
        samples.view(positions, taps, groups, channels // groups).permute(2, 0, 1, 3).reshape(groups, positions, depth)
    )
    kernels = weight.to(offset.dtype).permute(0, 2, 3, 1).reshape(groups, filters // groups, depth)
    with _without_autocast(input.device.type):  # the offsets' dtype decides
        result = torch.bmm(samples, kernels.transpose(1, 2)).view(groups, batch, *size, filters // groups)
    return result.permute(1, 0, 4, 2, 3).reshape(batch, filters, *size).to(offset.dtype).contiguous()


def _without_autocast(device: str) -> Any:
    has_autocast = torch.amp.is_autocast_available(device) if CAN_COMPILE else device in ("cpu", "cuda")
    return torch.autocast(device, enabled=False) if has_autocast else contextlib.nullcontext()


def tap_places(size: int, kernel: int, stride: int, padding: int, dilation: int, device: torch.device) -> Tensor:
    """Give the (outputs, kernel) places of the taps along one axis, before any offset."""
    reach = dilation * (kernel - 1) + 1
    if kernel < 1 or size + 2 * padding < reach:
        raise ValueError(
            f"a kernel that spans {reach} pixels does not fit an input of {size} with a padding of {padding}"
        )
    outputs = (size + 2 * padding - reach) // stride + 1
    return (
        torch.arange(outputs, device=device)[:, None] * stride
        + torch.arange(kernel, device=device) * dilation
        - padding
    )
