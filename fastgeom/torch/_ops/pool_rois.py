"""All RoI pooling modes, and their gradients. Only a maximum keeps the features for the backward pass."""

from collections.abc import Sequence
from typing import Any, Final, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from fastgeom._kernels.enums import PoolMethod
from fastgeom.torch._cuda.examples import example_numbers
from fastgeom.torch._features.backend import (
    Backend,
    Job,
    empty_maps,
    is_channels_last,
    is_worth_transposing,
    maps_struct,
)
from fastgeom.torch._features.cuda import on_cuda
from fastgeom.torch._features.host import on_host
from fastgeom.torch._library import Backward, define
from fastgeom.torch._tensors import on_device_of

#: Saved models hold these keys.
_METHODS: Final = {
    "avg": PoolMethod.MEAN,
    "max": PoolMethod.MAXIMUM,
    "pixels": PoolMethod.PIXELS,
    "avg_by_y": PoolMethod.MEAN_BY_Y,
    "avg_by_x": PoolMethod.MEAN_BY_X,
}
_EXAMPLE_SHAPE: Final = 2, 8, 9, 7


class Pooling(NamedTuple):
    method: str
    bins: list[int]
    scale: float
    samples: int  # along each side of a bin; 0 for about one to a pixel
    aligned: bool

    def is_worth_transposing(self, shape: Sequence[int], rois: Tensor) -> bool:
        return is_worth_transposing(shape, len(rois) * self.bins[0] * self.bins[1] * (self.samples or 2) ** 2)


def _rows(backend: Backend, rois: Tensor, images: int) -> Tensor:
    rows = rois.double().contiguous()
    backend.check_rois(rows, images)
    return rows


def _job(maps: Job, pooled: Tensor, rows: Tensor, rois: Tensor, pooling: Pooling, dtype: torch.dtype) -> Job:
    lowest = max(torch.finfo(dtype).min, torch.finfo(torch.float32).min)  # where mmcv starts a maximum
    form = len(rows), rows.shape[1] == 6, rois.dtype != torch.float64
    options = int(_METHODS[pooling.method]), *pooling.bins, pooling.samples, pooling.aligned, float(pooling.scale)
    return maps, pooled, rows, form, options, lowest


def _forward(backend: Backend, features: Tensor, rois: Tensor, *options: Any) -> Tensor:
    pooling, shape, dtype = Pooling(*options), features.shape, backend.stored_dtype(features)
    rows = _rows(backend, rois, shape[0])
    pooled = backend.empty((len(rois), shape[1], *pooling.bins), dtype, features)
    if pooled.numel():
        channels_last = is_channels_last(features) or pooling.is_worth_transposing(shape, rois)
        maps = maps_struct(shape, channels_last, backend.laid_out(features, channels_last, dtype), None)
        backend.pool(_job(maps, pooled, rows, rois, pooling, features.dtype), pooled)
    return pooled.to(features.dtype)


def _fake(features: Tensor, rois: Tensor, *options: Any) -> Tensor:
    return features.new_empty((rois.shape[0], features.shape[1], *Pooling(*options).bins))


def _example(features: Tensor, rois: Tensor, method: str, *options: Any) -> tuple[Any, ...]:
    rows = example_numbers(1, 5, rois.shape[1])
    rows[:, 0], rows[:, 3:5] = rows[:, 0] // 4, rows[:, 3:5] + rows[:, 1:3] + 1
    # Whole numbers, each once in a channel, so that no rounding decides which sample is a maximum.
    maps = example_numbers(2, 2, 8, 63).argsort().view(_EXAMPLE_SHAPE).to(features.dtype)
    return maps, rows, method, [2, 3], 0.5, min(options[2], 2), options[3]


def _gradient(
    backend: Backend, weights: Tensor, features: Tensor | None, rois: Tensor, shape: list[int], *options: Any
) -> Tensor:
    pooling, is_wanted_last, dtype = Pooling(*options[:5]), any(options[5:]), backend.stored_dtype(weights)
    channels_last = is_wanted_last or pooling.is_worth_transposing(shape, rois)
    gradient = backend.zero_maps(shape, channels_last, weights)
    if weights.numel() and gradient.numel():
        rows, pooled = _rows(backend, rois, shape[0]), weights.to(dtype).contiguous()
        features = None if features is None else backend.laid_out(features, channels_last, dtype)
        with backend.summing(gradient, pooled.numel() // shape[1], pooled) as sums:
            job = _job(
                maps_struct(shape, channels_last, features, sums.target), pooled, rows, rois, pooling, weights.dtype
            )
            backend.spread(job, pooled, rows, shape[0], sums.scale)
    return backend.laid_out(gradient, is_wanted_last, weights.dtype)


def _fake_gradient(weights: Tensor, features: Tensor | None, rois: Tensor, shape: list[int], *options: Any) -> Tensor:
    return empty_maps(weights, shape, any(options[5:]))


def _example_of_gradient(
    weights: Tensor, features: Tensor | None, rois: Tensor, _: Any, *options: Any
) -> tuple[Any, ...]:
    maps, rows, *small = _example(weights, rois, *options)
    pooled = example_numbers(3, 5, 8, 2, 3).to(weights.dtype)
    return pooled, None if features is None else maps, rows, list(_EXAMPLE_SHAPE), *small, *options[5:]


_OPTIONS: Final = "str method, int[] bins, float scale, int samples, bool aligned"
_GRADIENT: Final = define(
    f"pool_rois_backward(Tensor weights, Tensor? features, Tensor rois, SymInt[] shape, {_OPTIONS},"
    " bool channels_last=False) -> Tensor",
    _fake_gradient,
    on_host(_gradient),
    on_cuda(_gradient, _example_of_gradient),
)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    features, rois, *ctx.options = inputs
    ctx.shape, ctx.channels_last = features.shape, is_channels_last(features)
    ctx.save_for_backward(features if Pooling(*ctx.options).method in ("max", "pixels") else None, rois)


@once_differentiable
def _backward(ctx: Any, weights: Tensor) -> Any:
    gradient = _GRADIENT(weights, *ctx.saved_tensors, ctx.shape, *ctx.options, ctx.channels_last)
    return gradient, None, *(None for _ in ctx.options)


_POOL: Final = define(
    f"pool_rois(Tensor features, Tensor rois, {_OPTIONS}) -> Tensor",
    _fake,
    on_host(_forward),
    on_cuda(_forward, _example),
    Backward(_save, _backward),
)


def pool(features: Tensor, rois: Tensor, pooling: Pooling) -> Tensor:
    """Take (N, C, H, W) features, and RoIs that are a map's index and then an axis-aligned or a rotated box."""
    result: Tensor = _POOL(
        features, on_device_of(rois.detach(), features) if features.is_cuda else rois.detach(), *pooling
    )
    return result
