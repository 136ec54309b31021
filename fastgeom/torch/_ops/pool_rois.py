"""One operator for every way to pool a RoI, and one for its gradient.

Both go through the RoIs in chunks, and the second works the samples out again, so nothing large is kept between them.
"""

import itertools
from collections.abc import Iterator
from typing import Any, Final, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import embedding_bag

from fastgeom._typing import Array
from fastgeom.torch._features.copies import empty, permute_into, permuted, untraced_pixel_table
from fastgeom.torch._features.lattices import Lattices, aligned_lattices, pixel_lattices
from fastgeom.torch._features.sampler import (
    Taps,
    bilinear,
    pixel_row,
    spread,
    weighted_sums,
    working_dtype,
)
from fastgeom.torch._library import Backward, define
from fastgeom.torch._tensors import to_array

_SAMPLE_BYTES: Final = 256  # its taps, and what it takes to make and to sort them
_CHUNK_BYTES: Final = 2**28
_CACHED_BYTES: Final = 2**23  # a CPU transposes a chunk's result faster while that is in its cache


class Pooling(NamedTuple):
    method: str  # "avg" or "max" of bilinear samples, or "pixels" for the maximum of whole pixels
    bins: list[int]
    scale: float
    samples: int  # along each side of a bin; 0 for about one to a pixel
    aligned: bool


class _Chunk(NamedTuple):
    rois: slice
    taps: Taps
    starts: Tensor  # each bin's first sample
    bins: Tensor  # each sample's bin


def _images(column: Array, batch: int) -> Array:
    with np.errstate(invalid="ignore"):
        is_wrong = ~((column >= 0) & (column < batch) & (column % 1 == 0))
    if is_wrong.any():
        row = is_wrong.argmax()
        raise ValueError(
            f"the first column of rois must be the index of one of the batch's {batch} maps, but row {row} has "
            f"{column[row]:g}"
        )
    return column.astype(np.int64)


def _plan(rois: Tensor, shape: list[int], pooling: Pooling) -> tuple[Array, Lattices]:
    rows = to_array(rois).astype(np.float64 if rois.dtype == torch.float64 else np.float32)
    batch, _, height, width = shape
    images, boxes = _images(rows[:, 0], batch), rows[:, 1:]
    if pooling.method == "pixels":
        return images, pixel_lattices(boxes, pooling.bins, pooling.scale, height, width)
    return images, aligned_lattices(boxes, pooling.bins, pooling.scale, pooling.samples, pooling.aligned, height, width)


def _chunks(
    images: Array, lattices: Lattices, shape: list[int], method: str, like: Tensor, most: int
) -> Iterator[_Chunk]:
    """Each takes about ``most`` bytes. Its tensors have the device and the dtype of ``like``."""
    counts = lattices.rows * lattices.columns
    row_bytes = shape[1] * like.element_size()
    sample_bytes = _SAMPLE_BYTES if method == "avg" else _SAMPLE_BYTES + 4 * row_bytes
    totals = np.cumsum(counts.sum(1) * sample_bytes + counts.shape[1] * row_bytes)
    cuts = [*np.flatnonzero(np.diff(totals // most, prepend=-1)), len(totals)]
    for rois in itertools.starmap(slice, itertools.pairwise(cuts)):
        yield _chunk(rois, images[rois], Lattices(*(one[rois] for one in lattices)), shape, method, like)


def _chunk(rois: slice, images: Array, lattices: Lattices, shape: list[int], method: str, like: Tensor) -> _Chunk:
    sizes = (lattices.rows * lattices.columns).ravel()
    whole = np.stack([sizes, sizes.cumsum() - sizes, lattices.columns.ravel(), images.repeat(lattices.rows.shape[1])])
    real = np.vstack([lattices.steps.reshape(-1, 6).T, lattices.share.ravel()])
    counts, starts, columns, image = torch.from_numpy(whole).to(like.device)
    bins = torch.repeat_interleave(counts, output_size=int(sizes.sum()))

    def of_samples(values: Tensor) -> Tensor:
        return values.index_select(0, bins)

    number, columns = torch.arange(len(bins), device=like.device) - of_samples(starts), of_samples(columns)
    row = number.div(columns, rounding_mode="trunc")
    row, column = row.to(like.dtype), (number - row * columns).to(like.dtype)
    y, x, down_y, down_x, across_y, across_x, share = map(
        of_samples, torch.from_numpy(real).to(like.dtype).to(like.device)
    )
    y, x = y + row * down_y + column * across_y, x + row * down_x + column * across_x
    if method == "pixels":
        taps = Taps(pixel_row(of_samples(image), y.long(), x.long(), *shape[2:])[:, None], share[:, None])
    else:
        taps = bilinear(of_samples(image), y, x, *shape[2:], clamps=True)
    if method == "avg":
        taps.weights.mul_(share[:, None])
    return _Chunk(rois, taps, starts, bins)


def _greatest(values: Tensor, chunk: _Chunk) -> Tensor:
    """Give each bin's maximum, or 0 if it has no samples."""
    return embedding_bag(torch.arange(len(values), device=values.device), values, chunk.starts, mode="max")


def _samples(table: Tensor, chunk: _Chunk, least: float) -> Tensor:
    return weighted_sums(table, chunk.taps).nan_to_num_(least, torch.inf, least)


def _least(dtype: torch.dtype) -> float:
    """mmcv starts a maximum at the least float32, and so skips NaN."""
    return max(torch.finfo(dtype).min, torch.finfo(torch.float32).min)


def _is_first_greatest(values: Tensor, chunk: _Chunk) -> Tensor:
    is_greatest = values == _greatest(values, chunk).index_select(0, chunk.bins)
    number = torch.arange(len(values), device=values.device) - chunk.starts.index_select(0, chunk.bins)
    earliness = -number.to(values.dtype)[:, None]
    return earliness == _greatest(torch.where(is_greatest, earliness, -torch.inf), chunk).index_select(0, chunk.bins)


def _default(features: Tensor, rois: Tensor, *options: Any) -> Tensor:
    pooling, shape = Pooling(*options), list(features.shape)
    images, lattices = _plan(rois, shape, pooling)
    result = empty((len(rois), shape[1], *pooling.bins), features.dtype, features.device)
    if not result.numel():
        return result
    table = untraced_pixel_table(features)
    for chunk in _chunks(
        images, lattices, shape, pooling.method, table, _CACHED_BYTES if table.is_cpu else _CHUNK_BYTES
    ):
        if pooling.method == "avg":
            pooled = weighted_sums(table, chunk.taps, chunk.starts)
        else:
            pooled = _greatest(_samples(table, chunk, _least(result.dtype)), chunk)
        permute_into(result[chunk.rois], pooled.view(-1, *pooling.bins, shape[1]), 0, 3, 1, 2)
    if pooling.method == "max" and (has_no_samples := lattices.share[:, 0] == 0).any():
        result.masked_fill_(
            torch.from_numpy(has_no_samples).to(result.device)[:, None, None, None], _least(result.dtype)
        )
    return result


def _fake(features: Tensor, rois: Tensor, *options: Any) -> Tensor:
    return features.new_empty((rois.shape[0], features.shape[1], *Pooling(*options).bins))


def _default_gradient(
    weights: Tensor, features: Tensor | None, rois: Tensor, shape: list[int], *options: Any
) -> Tensor:
    """Only a maximum needs the ``features``."""
    pooling, dtype = Pooling(*options), working_dtype(weights)
    batch, channels, height, width = shape
    pixels = batch * height * width
    if not (weights.numel() and pixels):
        return weights.new_zeros(shape)
    table = None if features is None else untraced_pixel_table(features)
    total = None
    like = weights.new_empty(0, dtype=dtype)
    for chunk in _chunks(*_plan(rois, shape, pooling), shape, pooling.method, like, _CHUNK_BYTES):
        gradients, sources = (
            permuted(weights[chunk.rois], dtype, 0, 2, 3, 1).view(-1, channels),
            chunk.bins,
        )
        if table is not None:
            values = _samples(table, chunk, -torch.inf)
            is_chosen = _is_first_greatest(values, chunk) & (values > -torch.inf)
            gradients = torch.where(is_chosen, gradients.index_select(0, sources), 0)
            sources = torch.arange(len(sources), device=sources.device)
        part = spread(gradients, sources, chunk.taps, pixels)
        total = part if total is None else total.add_(part)
    assert total is not None
    return permuted(total.view(batch, height, width, channels), weights.dtype, 0, 3, 1, 2)


def _fake_gradient(weights: Tensor, features: Tensor | None, rois: Tensor, shape: list[int], *options: Any) -> Tensor:
    return weights.new_empty(shape)


_OPTIONS: Final = "str method, int[] bins, float scale, int samples, bool aligned"
_GRADIENT: Final = define(
    f"pool_rois_backward(Tensor weights, Tensor? features, Tensor rois, SymInt[] shape, {_OPTIONS}) -> Tensor",
    _fake_gradient,
    _default_gradient,
)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    features, rois, *ctx.options = inputs
    ctx.shape = features.shape
    ctx.save_for_backward(None if Pooling(*ctx.options).method == "avg" else features, rois)


@once_differentiable
def _backward(ctx: Any, weights: Tensor) -> Any:
    return _GRADIENT(weights, *ctx.saved_tensors, ctx.shape, *ctx.options), None, *(None for _ in ctx.options)


_POOL: Final = define(
    f"pool_rois(Tensor features, Tensor rois, {_OPTIONS}) -> Tensor",
    _fake,
    _default,
    backward=Backward(_save, _backward),
)


def pool(features: Tensor, rois: Tensor, pooling: Pooling) -> Tensor:
    """Take (N, C, H, W) features, and RoIs that are a map's index and then an upright or a rotated box."""
    result: Tensor = _POOL(features, rois.detach(), *pooling)
    return result
