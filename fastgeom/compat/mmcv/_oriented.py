"""The layers of R3Det and S2ANet that turn features or filters."""

import torch
from torch import Tensor

from fastgeom.compat.mmcv._arguments import check_floats, check_shape, scale_of
from fastgeom.torch._features.sampler import Taps, bilinear, pixel_table, weighted_sums, working_dtype
from fastgeom.torch._registry import is_compiling
from fastgeom.torch._tensors import check_tensor


def rotated_feature_align(
    features: Tensor, best_rbboxes: Tensor, spatial_scale: float = 1 / 8, points: int = 1
) -> Tensor:
    """Add to each pixel of (N, C, H, W) maps a sample at its box's centre, and with ``points=5`` at its corners too.

    The boxes are (N, H, W, 5), or (N * H * W, 5). As in mmcv, their columns are **y, x**, w, h, angle.
    """
    check_floats("features", features, "n", "c", "h", "w")
    if points not in (1, 5):
        raise ValueError(f"points must be 1 or 5, got {points!r}")
    batch, channels, height, width = features.shape
    check_tensor("best_rbboxes", best_rbboxes)
    axes = {2: (batch * height * width,), 3: (batch, height * width)}.get(best_rbboxes.ndim, (batch, height, width))
    check_shape("best_rbboxes", best_rbboxes, *axes, 5)
    boxes = best_rbboxes.detach().to(working_dtype(features)).reshape(batch, height * width, 5)
    y, x, w, h = (boxes[..., :4] * scale_of(spatial_scale)).split(1, -1)
    if points == 5:
        cos, sin = boxes[..., 4:].cos() / 2, boxes[..., 4:].sin() / 2
        corners = [(1, 1), (-1, 1), (-1, -1), (1, -1)]
        y = torch.stack([y, *(y + along * sin * w + across * cos * h for along, across in corners)], -1)
        x = torch.stack([x, *(x + along * cos * w - across * sin * h for along, across in corners)], -1)
    image = torch.arange(batch, device=features.device)[:, None, None]
    taps = bilinear(image, y.flatten(2), x.flatten(2), height, width, clamps=True)
    sums = weighted_sums(pixel_table(features, boxes.dtype), Taps(*(one.flatten(2) for one in taps)))
    return features + sums.view(batch, height, width, channels).permute(0, 3, 1, 2).to(features.dtype)


def active_rotated_filter(input: Tensor, indices: Tensor) -> Tensor:
    """Give the (F * R, C * O, KH, KW) turned copies of (F, C, O, KH, KW) filters.

    ``indices`` is (O, KH, KW, R). It says where in a filter each entry goes in each copy, and counts from 1.
    """
    check_floats("input", input, "filters", "c", "orientations", "kh", "kw")
    filters, channels, orientations, height, width = input.shape
    check_shape("indices", indices, orientations, height, width, "rotations")
    entries, rotations = orientations * height * width, indices.shape[3]
    places = indices.reshape(entries, rotations).T.long() - 1
    if not is_compiling() and ((places < 0) | (places >= entries)).any():  # compiled code checks its indices itself
        raise ValueError(f"indices must be from 1 to {entries}, got {int(indices.min())} to {int(indices.max())}")
    copies = input.reshape(filters, 1, channels, entries).expand(-1, rotations, -1, -1)
    turned = input.new_zeros(copies.shape).scatter(3, places[:, None].expand_as(copies), copies)
    return turned.view(filters * rotations, channels * orientations, height, width)
