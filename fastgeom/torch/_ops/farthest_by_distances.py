"""Farthest points, from a matrix of distances."""

from typing import Any, Final

import torch
from torch import Tensor

from fastgeom.torch._cuda.arguments import as_rows
from fastgeom.torch._cuda.clouds import cloud_program
from fastgeom.torch._cuda.examples import example_numbers
from fastgeom.torch._cuda.route import Cuda
from fastgeom.torch._cuda.runtime import launch, wide_block_for
from fastgeom.torch._library import define


def _default(distances: Tensor, count: int) -> Tensor:
    """Sample on the distances' own device, as the matrix is too large to copy."""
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


def _cuda(distances: Tensor, count: int) -> Tensor:
    out, (frames, points, _) = _fake(distances, count).zero_(), distances.shape
    gaps, program = (
        out.new_full((frames, points), torch.inf, dtype=torch.float64),
        cloud_program("farthest_points.cu", torch.float32),
    )
    arguments = as_rows(distances), frames, count, gaps, out
    launch(program, "sample_by_distances", out, frames if points else 0, *arguments, threads=wide_block_for(points))
    return out


def _example(*_: Any) -> tuple[Any, ...]:
    return example_numbers(1, 2, 70, 70), 5


FARTHEST_BY_DISTANCES: Final = define(
    "farthest_by_distances(Tensor distances, int count) -> Tensor", _fake, _default, Cuda(_cuda, _example)
)
