"""The CPU's kernels on features. They compute float16 and bfloat16 in float32."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, Final

import numpy as np
import torch
from torch import Tensor

from fastgeom._drivers.common.team import Team
from fastgeom._drivers.features import pooling, sampling
from fastgeom._runtime.threads import team_for
from fastgeom._transpose import transpose
from fastgeom.torch._cuda.runtime import packed
from fastgeom.torch._features.backend import REDUCTIONS, Backend, Job, Runs, Sums, working_dtype
from fastgeom.torch._tensors import on_device_of

_NUMPY_DTYPES: Final = {torch.float32: np.float32, torch.float64: np.float64}
_SMALLEST_SPLIT: Final = 2**12  # results; one of them may take many samples


def _team(results: Tensor) -> Team:
    return team_for(torch.get_num_threads(), results.numel() >= _SMALLEST_SPLIT)


class _Host(Backend):
    chunk_bytes = 2**23  # the matrix product then finds the columns in the cache

    def stored_dtype(self, features: Tensor) -> torch.dtype:
        return working_dtype(features)

    def readable(self, numbers: Tensor, dtype: torch.dtype) -> Tensor:
        return numbers.to(dtype)

    def empty(self, shape: Sequence[int], dtype: torch.dtype, like: Tensor) -> Tensor:
        """Allocate through NumPy, which asks Linux for huge pages. Those are several times faster to fill."""
        return (
            torch.from_numpy(np.empty(shape, _NUMPY_DTYPES[dtype]))
            if all(shape)
            else like.new_empty(shape, dtype=dtype)
        )

    def transposed(self, matrices: Tensor, dtype: torch.dtype) -> Tensor:
        source = matrices.to(working_dtype(matrices))
        target = self.empty(source.mT.shape, source.dtype, source)
        transpose(source.numpy(force=True), (0, 2, 1), out=target.numpy(), threads=torch.get_num_threads())
        return target.to(dtype)

    def summing(self, gradient: Tensor | None, terms: int, *factors: Tensor | None) -> Any:
        return contextlib.nullcontext(Sums(gradient))

    @np.errstate(invalid="ignore")
    def check_rois(self, rois: Tensor, images: int) -> None:
        column = rois.numpy()[:, 0]
        is_wrong = ~((column >= 0) & (column < images) & (column % 1 == 0))
        if is_wrong.any():
            row = is_wrong.argmax()
            raise ValueError(
                f"the first column of rois must be the index of one of the batch's {images} maps, but row {row} has "
                f"{column[row]:g}"
            )

    def check_levels(self, shapes: Tensor, starts: Tensor, pixels: int) -> None:
        for number, ((height, width), start) in enumerate(zip(shapes.tolist(), starts.tolist(), strict=True)):
            if min(height, width, start) < 0 or start + height * width > pixels:
                raise ValueError(
                    f"each level must lie within the {pixels} pixels of value, but level {number} has "
                    f"{height} x {width} from pixel {start}"
                )

    def pool(self, job: Job, pooled: Tensor) -> None:
        pooling.pool(packed(job), pooled.dtype == torch.float32, _team(pooled))

    def spread(self, job: Job, pooled: Tensor, rois: Tensor, images: int, scale: Tensor | None) -> None:
        column = rois.numpy()[:, 0]
        order = column.argsort(kind="stable")
        starts = column[order].searchsorted(np.arange(images + 1))
        pooling.spread(packed(job), pooled.dtype == torch.float32, order, starts, _team(pooled))

    def sample(self, job: Job, samples: Tensor) -> None:
        sampling.sample(packed(job), samples.dtype == torch.float32, False, _team(samples))

    def spread_samples(self, job: Job, samples: Tensor, scale: Tensor | None) -> None:
        sampling.sample(packed(job), samples.dtype == torch.float32, True, _team(samples))

    def reduce_runs(self, table: Tensor, runs: Runs, mode: str) -> Tensor:
        if not (len(runs.starts) and table.numel()):
            return table.new_zeros(len(runs.starts), table.shape[1])
        reduced: Tensor = _bags(table, runs, mode)[0]
        return reduced.to(table.dtype)

    def spread_runs(self, reduced: Tensor, table: Tensor, runs: Runs, mode: str, sums: Sums) -> None:
        assert sums.target is not None
        if not (reduced.numel() and table.numel()):
            return
        reduced, counts = reduced.to(sums.target.dtype), runs.counts[:, None]
        if mode == "max":
            maxima, *_, winners = _bags(table, runs, mode)
            has_winner = (counts > 0) & (maxima > -torch.inf)
            sums.target.scatter_add_(0, winners * has_winner, torch.where(has_winner, reduced, 0))
            return
        shares = (reduced / counts if mode == "mean" else reduced).repeat_interleave(runs.counts, 0)
        sums.target.index_add_(0, runs.rows[int(runs.starts[0]) :], shares)


def _bags(table: Tensor, runs: Runs, mode: str) -> Any:
    """Call the operator under ``embedding_bag``, whose last result is the row of each maximum."""
    table, first = table.to(working_dtype(table)).contiguous(), int(runs.starts[0])
    table = table.masked_fill(table.isnan(), -torch.inf) if mode == "max" else table
    return torch.ops.aten._embedding_bag(table, runs.rows[first:], runs.starts - first, False, REDUCTIONS.index(mode))


HOST: Final = _Host()


def on_host(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make an operator's default implementation: ``function(HOST, ...)`` on the CPU, wherever the tensors are."""

    def default(first: Tensor, *others: Any) -> Any:
        arguments = (one.detach().cpu() if isinstance(one, Tensor) else one for one in (first, *others))
        results = function(HOST, *arguments)
        if isinstance(results, Tensor):
            return on_device_of(results, first)
        return tuple(on_device_of(one, first) for one in results)

    return default
