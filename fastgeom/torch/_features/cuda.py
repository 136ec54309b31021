"""The CUDA kernels on features. They read every dtype in place, and never synchronise with the device."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Final

import torch
from torch import Tensor

from fastgeom.torch._cuda.arguments import C_TYPES, stored_program
from fastgeom.torch._cuda.route import Cuda
from fastgeom.torch._cuda.runtime import FULL_GRID, WARP, Program, launch, tiles_for
from fastgeom.torch._features.backend import REDUCTIONS, Backend, Job, Runs, Sums

_TILE_BINS, _TILE_CHANNELS = 64, 64  # as in pool_rois.cu


def _largest_magnitude(values: Tensor) -> Tensor:
    largest: Tensor = torch.linalg.vector_norm(values, math.inf)
    return largest.double()


def _pooling_grid(pooled: Tensor) -> tuple[int, int]:
    """Return the blocks, and how many of them share a run of bins."""
    runs = tiles_for(pooled.numel() // pooled.shape[1], _TILE_BINS)
    slices = min(tiles_for(FULL_GRID, runs), tiles_for(pooled.shape[1], _TILE_CHANNELS))
    return runs * slices, slices


class _Cuda(Backend):
    chunk_bytes = 2**27

    def stored_dtype(self, features: Tensor) -> torch.dtype:
        return features.dtype

    def readable(self, numbers: Tensor, dtype: torch.dtype) -> Tensor:
        return numbers

    def empty(self, shape: Sequence[int], dtype: torch.dtype, like: Tensor) -> Tensor:
        return like.new_empty(shape, dtype=dtype)

    def transposed(self, matrices: Tensor, dtype: torch.dtype) -> Tensor:
        count, rows, columns = matrices.shape
        target = matrices.new_empty((count, columns, rows), dtype=dtype)
        program = Program("transpose.cu", (("STORED", C_TYPES[matrices.dtype]), ("TARGET", C_TYPES[dtype])))
        tiles = count * tiles_for(rows, WARP) * tiles_for(columns, WARP)
        launch(program, "transpose", target, tiles, matrices, target, count, rows, columns)
        return target

    @contextlib.contextmanager
    def summing(self, gradient: Tensor | None, terms: int, *factors: Tensor | None) -> Iterator[Sums]:
        """Accumulate a gradient. Atomic float sums depend on their order, while fixed-point sums do not."""
        if gradient is None or not torch.are_deterministic_algorithms_enabled():
            yield Sums(gradient)
            return
        largest = math.prod((_largest_magnitude(one) for one in factors if one is not None), start=1.0)
        # A term that is not finite makes every sum NaN, which is what a gradient scaler looks for.
        step = (torch.as_tensor(largest) * (terms * 2.0**-62)).clamp(min=torch.finfo(gradient.dtype).tiny * 2.0**-40)
        root = step.rsqrt().to(gradient.dtype)
        totals = torch.zeros_like(gradient, dtype=torch.int64)
        yield Sums(totals, root)
        gradient += totals.to(gradient.dtype).div_(root).div_(root)

    def check_rois(self, rois: Tensor, images: int) -> None:
        """Skip the check: the kernel gives NaN for a RoI with an invalid batch index."""

    def check_levels(self, shapes: Tensor, starts: Tensor, pixels: int) -> None:
        """Skip the check: the kernel gives NaN if a level does not fit."""

    def pool(self, job: Job, pooled: Tensor) -> None:
        blocks, slices = _pooling_grid(pooled)
        launch(stored_program("pool_rois.cu", pooled.dtype), "pool_bins", pooled, blocks, job, slices)

    def spread(self, job: Job, pooled: Tensor, rois: Tensor, images: int, scale: Tensor | None) -> None:
        blocks, slices = _pooling_grid(pooled)
        launch(stored_program("pool_rois.cu", pooled.dtype), "spread_bins", pooled, blocks, job, slices, scale)

    def sample(self, job: Job, samples: Tensor) -> None:
        blocks = tiles_for(tiles_for(samples.numel(), 4))  # a thread takes four channels
        launch(stored_program("sample_maps.cu", samples.dtype), "sample_points", samples, blocks, job)

    def spread_samples(self, job: Job, samples: Tensor, scale: Tensor | None) -> None:
        blocks = tiles_for(tiles_for(samples.numel(), 8))
        launch(stored_program("sample_maps.cu", samples.dtype), "spread_points", samples, blocks, job, scale)

    def reduce_runs(self, table: Tensor, runs: Runs, mode: str) -> Tensor:
        reduced = table.new_empty(len(runs.starts), table.shape[1])
        _launch_on_runs("reduce_runs", table, runs, mode, reduced)
        return reduced

    def spread_runs(self, reduced: Tensor, table: Tensor, runs: Runs, mode: str, sums: Sums) -> None:
        _launch_on_runs("spread_runs", table, runs, mode, reduced.to(table.dtype).contiguous(), *sums)


def _launch_on_runs(kernel: str, table: Tensor, runs: Runs, mode: str, reduced: Tensor, *others: Any) -> None:
    program, struct = stored_program("reduce_runs.cu", table.dtype), (*runs, *reduced.shape, REDUCTIONS.index(mode))
    launch(program, kernel, table, tiles_for(reduced.numel()), table.contiguous(), struct, reduced, *others)


CUDA: Final = _Cuda()


def on_cuda(function: Callable[..., Any], example: Callable[..., tuple[Any, ...]]) -> Cuda:
    """Make an operator's implementation for CUDA tensors: ``function(CUDA, ...)``."""
    return Cuda(partial(function, CUDA), example, variant=_variant)


def _variant(features: Tensor, *_: Any) -> tuple[Any, ...]:
    return features.dtype, torch.are_deterministic_algorithms_enabled()
