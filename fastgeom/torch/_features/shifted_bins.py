"""Deformable RoI pooling: each bin moves by an offset, and is pooled as a RoI of its own."""

import torch
from torch import Tensor

from fastgeom.torch._features.backend import working_dtype
from fastgeom.torch._ops.pool_rois import Pooling, pool
from fastgeom.torch._tensors import on_device_of
from fastgeom.torch._tracing import may_need_gradient


def pool_shifted_bins(maps: Tensor, rois: Tensor, offset: Tensor, pooling: Pooling, gamma: float) -> Tensor:
    """``offset`` is (K, 2, rows, columns): x and y, in units of ``gamma`` times the RoI's size."""
    (rows, columns), dtype = pooling.bins, working_dtype(rois, offset)
    rois = on_device_of(rois.detach().to(dtype), offset)[..., None, None]
    start = rois[:, 1:3] * pooling.scale - 0.5
    size = rois[:, 3:] * pooling.scale - 0.5 - start
    down, across = (torch.arange(count, device=rois.device) + 0.5 for count in pooling.bins)
    # A CUDA tensor's quotient by a number is rounded twice, and the size of a bin decides how many samples it has.
    bin_size = size / torch.cat([size.new_full((1, 1, 1), count) for count in (columns, rows)])
    middles = torch.stack(torch.broadcast_tensors(across, down[:, None]))
    centres = start + 0.5 + middles * bin_size + gamma * size * offset
    parts = rois[:, :1], centres.detach(), bin_size, torch.zeros_like(rois[:, :1])
    bins = torch.cat([one.expand(-1, -1, rows, columns) for one in parts], 1).permute(0, 2, 3, 1).flatten(0, 2)

    def pooled(features: Tensor, method: str) -> Tensor:
        each = pool(features, bins, Pooling(method, [1, 1], 1.0, pooling.samples, True))
        return each.view(rois.shape[0], rows, columns, maps.shape[1]).permute(0, 3, 1, 2)

    result = pooled(maps, "avg")
    if may_need_gradient(offset, offset):  # these terms are 0, and carry the offsets' gradient
        change = torch.where(centres.isfinite(), centres - centres.detach(), 0).to(maps.dtype)
        for axis, method in enumerate(["avg_by_x", "avg_by_y"]):
            result = result + change[:, axis, None] * pooled(maps.detach(), method).nan_to_num(0, 0, 0)
    return result.contiguous()
