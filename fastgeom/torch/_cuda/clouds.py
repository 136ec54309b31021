"""Point clouds as the kernels of clouds.cuh take them."""

from typing import Any

import torch
from torch import Tensor

from fastgeom.torch._cuda.arguments import C_TYPES
from fastgeom.torch._cuda.examples import example_numbers
from fastgeom.torch._cuda.runtime import Program


def coordinate_dtype(*clouds: Tensor) -> torch.dtype:
    """Return a dtype that holds their numbers exactly, as on the host."""
    is_short = all(one.is_floating_point() and one.dtype != torch.float64 for one in clouds)
    return torch.float32 if is_short else torch.float64


def cloud_program(file: str, dtype: torch.dtype) -> Program:
    return Program(file, (("REAL", C_TYPES[dtype]),))


def as_frames(counts: Tensor | None, frames: int, rows: int) -> tuple[Any, ...]:
    """Return the struct Frames. The ``counts`` of stacked frames tell their number themselves."""
    return (None, frames, rows) if counts is None else (counts.long().contiguous(), len(counts), rows)


def as_cloud(points: Tensor, counts: Tensor | None, dtype: torch.dtype) -> tuple[Any, Tensor]:
    """Return the struct Cloud, for (frames, rows, 3) points or stacked (rows, 3)."""
    planes = points.new_empty((3, *points.shape[:-1]), dtype=dtype).copy_(points.detach().movedim(-1, 0)).flatten(1)
    return as_frames(counts, len(points), planes.shape[1]), planes


def example_frames(points: Tensor, queries: Tensor, is_stacked: bool) -> tuple[Tensor | None, ...]:
    """Return points and queries that need the same kernel as these, and then their counts."""
    dtype = coordinate_dtype(points, queries)
    clouds = example_numbers(1, 2, 70, 3).to(dtype), example_numbers(2, 2, 5, 3).to(dtype)
    if not is_stacked:
        return *clouds, None, None
    return (
        *(one.flatten(0, 1) for one in clouds),
        40 + 60 * torch.arange(2, device="cpu"),
        4 + 2 * torch.arange(2, device="cpu"),
    )
