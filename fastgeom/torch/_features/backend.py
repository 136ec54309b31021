"""The backend interface of the feature-map operators. Each operator is written once against it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Final, NamedTuple, TypeAlias

import torch
from torch import Tensor

#: A struct of _kernels/features/table.pxd, as nested tuples of numbers and tensors.
Job: TypeAlias = tuple[Any, ...]

#: In the order of ``embedding_bag``'s modes, and of reduce_runs.cu.
REDUCTIONS: Final = "sum", "mean", "max"
_LONGEST_SIDE: Final = 2**28  # as in _kernels/features/places.pxd


class Sums(NamedTuple):
    """What a kernel adds a gradient to. With a ``scale``, that is int64 in fixed point."""

    target: Tensor | None
    scale: Tensor | None = None


class Runs(NamedTuple):
    """Run i is ``counts[i]`` of the ``rows``, from ``starts[i]``. On the host, each ends where the next starts."""

    rows: Tensor
    starts: Tensor
    counts: Tensor


class Backend(ABC):
    #: About how much of a deformable convolution's columns is held at a time.
    chunk_bytes: int

    @abstractmethod
    def stored_dtype(self, features: Tensor) -> torch.dtype:
        """Return the dtype in which the kernels read and write such features."""

    @abstractmethod
    def readable(self, numbers: Tensor, dtype: torch.dtype) -> Tensor:
        """Return places or weights as the kernels for features of ``dtype`` take them."""

    @abstractmethod
    def empty(self, shape: Sequence[int], dtype: torch.dtype, like: Tensor) -> Tensor: ...

    @abstractmethod
    def transposed(self, matrices: Tensor, dtype: torch.dtype) -> Tensor:
        """Swap the last two of three contiguous axes."""

    @abstractmethod
    def summing(self, gradient: Tensor | None, terms: int, *factors: Tensor | None) -> AbstractContextManager[Sums]:
        """Add to ``gradient``. An element gets at most so many ``terms``, each at most a product of the ``factors``."""

    @abstractmethod
    def check_rois(self, rois: Tensor, images: int) -> None: ...

    @abstractmethod
    def check_levels(self, shapes: Tensor, starts: Tensor, pixels: int) -> None: ...

    @abstractmethod
    def pool(self, job: Job, pooled: Tensor) -> None: ...

    @abstractmethod
    def spread(self, job: Job, pooled: Tensor, rois: Tensor, images: int, scale: Tensor | None) -> None: ...

    @abstractmethod
    def sample(self, job: Job, samples: Tensor) -> None: ...

    @abstractmethod
    def spread_samples(self, job: Job, samples: Tensor, scale: Tensor | None) -> None: ...

    @abstractmethod
    def reduce_runs(self, table: Tensor, runs: Runs, mode: str) -> Tensor:
        """Return the "sum", "mean" or "max" of each run of the table's rows, or 0. A maximum skips NaN."""

    @abstractmethod
    def spread_runs(self, reduced: Tensor, table: Tensor, runs: Runs, mode: str, sums: Sums) -> None:
        """Add up the table's gradient. That of a maximum goes to the first row that has it."""

    def laid_out(self, maps: Tensor, channels_last: bool, dtype: torch.dtype) -> Tensor:
        """Return (N, C, H, W) maps that are dense in this memory format, with a copy only if one is needed."""
        images, channels, height, width = maps.shape
        if channels_last and maps.is_contiguous() and not is_channels_last(maps):
            moved = self.transposed(maps.view(images, channels, height * width), dtype)
            return moved.view(images, height, width, channels).permute(0, 3, 1, 2)
        if not channels_last and is_channels_last(maps) and not maps.is_contiguous():
            return self.transposed(maps.permute(0, 2, 3, 1).flatten(1, 2), dtype).view(maps.shape)
        return maps.to(dtype).contiguous(memory_format=memory_format(channels_last))

    def zero_maps(self, shape: Sequence[int], channels_last: bool, like: Tensor) -> Tensor:
        """Return the start of a gradient, in float32 or wider."""
        images, channels, height, width = shape
        if channels_last:
            return self.empty((images, height, width, channels), working_dtype(like), like).zero_().permute(0, 3, 1, 2)
        return self.empty(shape, working_dtype(like), like).zero_()


def working_dtype(*tensors: Tensor) -> torch.dtype:
    """Return the dtype for coordinates, at least float32: half cannot tell pixels apart in a large map."""
    return torch.float64 if any(one.dtype == torch.float64 for one in tensors) else torch.float32


def memory_format(channels_last: bool) -> torch.memory_format:
    return torch.channels_last if channels_last else torch.contiguous_format


def is_channels_last(maps: Tensor) -> bool:
    return maps.is_contiguous(memory_format=torch.channels_last)


def empty_maps(like: Tensor, shape: Sequence[int], channels_last: bool) -> Tensor:
    return torch.empty(shape, dtype=like.dtype, device=like.device, memory_format=memory_format(channels_last))


def is_worth_transposing(shape: Sequence[int], samples: int) -> bool:
    """Channels-last maps are read several channels at a time. That pays for a copy, unless little of them is read."""
    images, channels, height, width = shape
    return channels >= 4 and 8 * samples >= images * height * width


def maps_struct(shape: Sequence[int], channels_last: bool, maps: Tensor | None, gradient: Tensor | None) -> Job:
    images, channels, height, width = shape
    if max(height, width) > _LONGEST_SIDE:
        raise ValueError(f"a map may have at most {_LONGEST_SIDE:,} pixels along a side, got {height:,} x {width:,}")
    strides = (channels, 1) if channels_last else (1, height * width)
    return maps, gradient, images, channels, height, width, channels * height * width, strides
