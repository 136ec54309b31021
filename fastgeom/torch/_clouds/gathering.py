"""The features of listed points."""

import torch
from torch import Tensor


def stacked_groups(features: Tensor, indices: Tensor, feature_counts: Tensor, index_counts: Tensor) -> Tensor:
    """Gather groups from stacked frames. Indices are relative to the frame, and out-of-range ones give zeros."""
    counts = feature_counts.long()
    frame = torch.repeat_interleave(index_counts.long(), output_size=indices.shape[0])[:, None]
    is_inside = (indices >= 0) & (indices < counts[frame])
    rows = torch.where(is_inside, indices + (counts.cumsum(0) - counts)[frame] + 1, 0)
    table = torch.cat([features.new_zeros(1, features.shape[1]), features])
    return table.index_select(0, rows.flatten()).view(*rows.shape, features.shape[1]).mT.contiguous()


def scored_differences(scores: Tensor, point_features: Tensor, center_features: Tensor, knn_idx: Tensor) -> Tensor:
    """PAConv's features: neighbour minus centre, summed over the kernels weighted by their scores."""
    frames, count, kernels, _ = point_features.shape
    is_inside = (knn_idx >= 0) & (knn_idx < count)
    rows, frame = torch.where(is_inside, knn_idx, 0).long(), torch.arange(frames, device=knn_idx.device)[:, None, None]
    total = point_features.new_zeros((*rows.shape, point_features.shape[3]))
    for kernel in range(kernels):  # one at a time, as all together would take M times the result's memory
        change = point_features[:, :, kernel][frame, rows] - center_features[:, :, kernel][frame, rows[..., :1]]
        total = total + scores[..., kernel, None].to(total.dtype) * change
    return torch.where(is_inside[..., None], total, 0).permute(0, 3, 1, 2).contiguous()
