"""Features and filters that rotate with a box, as in R3Det, S2ANet and ReDet."""

import math

import torch
from torch import Tensor

from fastgeom.torch._features.backend import working_dtype
from fastgeom.torch._ops.sample_maps import SAMPLE_MAPS


def aligned_features(features: Tensor, boxes: Tensor, scale: float, has_corners: bool) -> Tensor:
    """Add to each pixel the samples at its own box ``y, x, w, h, angle``."""
    batch, channels, height, width = features.shape
    boxes = boxes.detach().to(working_dtype(features)).reshape(batch, height * width, 5)
    y, x, w, h = (boxes[..., :4] * scale).split(1, -1)
    if has_corners:
        cos, sin = boxes[..., 4:].cos() / 2, boxes[..., 4:].sin() / 2

        def with_corners(centre: Tensor, along: Tensor, across: Tensor) -> Tensor:
            front, back = centre + along, centre - along
            return torch.cat([centre, front + across, back + across, back - across, front - across], -1)

        y, x = with_corners(y, sin * w, cos * h), with_corners(x, cos * w, -sin * h)
    sums: Tensor = SAMPLE_MAPS(features, torch.stack([y, x], -1)[:, :, None], None, None, None, True)
    return features + sums.view(batch, height, width, channels).permute(0, 3, 1, 2)


def rotated_filters(weight: Tensor, places: Tensor) -> Tensor:
    """``places`` is (rotations, entries): where each entry of a filter goes in each copy."""
    (filters, channels, orientations, height, width), (rotations, entries) = weight.shape, places.shape
    copies = weight.reshape(filters, 1, channels, entries).expand(-1, rotations, -1, -1)
    turned = weight.new_zeros(copies.shape).scatter(3, places[:, None].expand_as(copies), copies)
    return turned.view(filters * rotations, channels * orientations, height, width)


def rotated_channels(pooled: Tensor, angle: Tensor) -> Tensor:
    """Shift the orientations of (K, C, orientations, H, W) features by each RoI's angle, and flatten them into C."""
    parts = pooled.shape[2]
    angle = angle.detach().to(working_dtype(pooled)).to(pooled.device)
    turn = (angle * parts / (2 * math.pi)).nan_to_num(0, 0, 0).view(-1, 1, 1, 1, 1)
    source = torch.arange(parts, device=turn.device).view(-1, 1, 1) - turn.floor().remainder(parts).long()
    this, following = (pooled.gather(2, ((source + step) % parts).expand_as(pooled)) for step in (0, 1))
    beyond = turn - turn.floor()
    mixed: Tensor = (1 - beyond) * this + beyond * following
    return mixed.to(pooled.dtype).flatten(1, 2)
