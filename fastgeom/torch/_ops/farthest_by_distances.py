"""Farthest points, from a matrix of distances."""

from typing import Final

import torch
from torch import Tensor

from fastgeom.torch._library import define


def _default(distances: Tensor, count: int) -> Tensor:
    """The distances may be between features, and there are many, so they stay on their device."""
    distances = distances.detach()
    frames, points, _ = distances.shape
    samples = distances.new_zeros((frames, count), dtype=torch.int64)
    gaps, frame = distances.new_full((frames, points), torch.inf), torch.arange(frames, device=distances.device)
    for turn in range(1, count if points else 0):
        gaps = torch.fmin(gaps, distances[frame, samples[:, turn - 1]])
        samples[:, turn] = gaps.argmax(1)
    return samples.int()


def _fake(distances: Tensor, count: int) -> Tensor:
    return distances.new_empty((distances.shape[0], count), dtype=torch.int32)


FARTHEST_BY_DISTANCES: Final = define("farthest_by_distances(Tensor distances, int count) -> Tensor", _fake, _default)
