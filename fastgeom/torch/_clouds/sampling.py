"""Farthest points by the plain recurrence, which repeats point 0 once every point lies on a sample."""

from typing import Final

import torch
from torch import Tensor

from fastgeom._clouds.sampling import sample_frames
from fastgeom._inputs.clouds import read_cloud
from fastgeom.torch._registry import define
from fastgeom.torch._tensors import to_array, to_tensor


def _real(points: Tensor, count: int) -> Tensor:
    return to_tensor(
        sample_frames(read_cloud("points", to_array(points)), count, 0, True, None)[0], points, torch.int32
    )


def _real_by_distances(distances: Tensor, count: int) -> Tensor:
    """The distances may be between features, and there are many, so they stay on their device."""
    distances = distances.detach()
    frames, points, _ = distances.shape
    samples = distances.new_zeros((frames, count), dtype=torch.int64)
    gaps, frame = distances.new_full((frames, points), torch.inf), torch.arange(frames, device=distances.device)
    for turn in range(1, count if points else 0):
        gaps = torch.fmin(gaps, distances[frame, samples[:, turn - 1]])
        samples[:, turn] = gaps.argmax(1)
    return samples.int()


def _fake(values: Tensor, count: int) -> Tensor:
    return values.new_empty((values.shape[0], count), dtype=torch.int32)


FARTHEST_POINTS: Final = define("farthest_points(Tensor points, int count) -> Tensor", _real, _fake)
FARTHEST_BY_DISTANCES: Final = define(
    "farthest_by_distances(Tensor distances, int count) -> Tensor", _real_by_distances, _fake
)
