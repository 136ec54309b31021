"""Weighted sums of bilinear samples, as in deformable attention, and their gradients."""

from typing import Any, Final

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from fastgeom.torch._cuda.examples import example_numbers
from fastgeom.torch._features.backend import Backend, empty_maps, is_channels_last, is_worth_transposing, working_dtype
from fastgeom.torch._features.cuda import on_cuda
from fastgeom.torch._features.host import on_host
from fastgeom.torch._features.sampler import NO_WINDOW, Points, sample, spread
from fastgeom.torch._library import Backward, define


def _points(
    backend: Backend,
    maps: Tensor,
    places: Tensor,
    weights: Tensor | None,
    shapes: Tensor | None,
    starts: Tensor | None,
    clamps: bool,
) -> Points:
    if shapes is not None and starts is not None:
        shapes, starts = shapes.long().contiguous(), starts.long().contiguous()
        backend.check_levels(shapes, starts, maps.shape[3])
    dtype = backend.stored_dtype(maps)
    weights = None if weights is None else backend.readable(weights, dtype).unsqueeze(2)
    return Points(backend.readable(places, dtype).unsqueeze(2), weights, NO_WINDOW, shapes, starts, clamps)


def _reads_channels_last(maps: Tensor, places: Tensor) -> bool:
    return is_channels_last(maps) or is_worth_transposing(maps.shape, places.numel() // 2)


def _forward(backend: Backend, maps: Tensor, places: Tensor, *others: Any) -> Tensor:
    points, channels_last = _points(backend, maps, places, *others), _reads_channels_last(maps, places)
    dense = backend.laid_out(maps, channels_last, backend.stored_dtype(maps))
    return sample(backend, dense, channels_last, points).squeeze(2).to(maps.dtype)


def _fake(maps: Tensor, places: Tensor, *_: Any) -> Tensor:
    return maps.new_empty((*places.shape[:2], maps.shape[1]))


def _example(
    maps: Tensor, places: Tensor, weights: Tensor | None, shapes: Tensor | None, _: Any, clamps: bool
) -> tuple[Any, ...]:
    pixels, points = (
        example_numbers(1, 2, 16, 5, 6).to(maps.dtype),
        example_numbers(2, 2, 7, 2, 4, 2).to(working_dtype(maps)),
    )
    weights = None if weights is None else example_numbers(3, 2, 7, 2, 4).to(points.dtype)
    if shapes is None:
        return pixels, points - 1, weights, None, None, clamps
    levels = torch.from_numpy(np.array([[4, 6, 0], [2, 3, 24]]))
    return pixels.view(2, 16, 1, 30), points / 7, weights, levels[:, :2], levels[:, 2], clamps


def _gradients(
    backend: Backend, samples: Tensor, maps: Tensor, places: Tensor, weights: Tensor | None, *others: Any
) -> Any:
    *where, needs_maps, needs_points, is_wanted_last = others
    points, dtype = _points(backend, maps, places, weights, *where), backend.stored_dtype(maps)
    channels_last = _reads_channels_last(maps, places)
    dense = backend.laid_out(maps, channels_last, dtype) if needs_points else None
    to_maps = backend.zero_maps(maps.shape, channels_last, maps) if needs_maps else None
    to_places, to_weights = (
        one.new_empty(one.shape) if needs_points and one is not None else None
        for one in (points.places, points.weights)
    )
    given = samples.to(dtype).contiguous()
    spread(backend, given, maps.shape, channels_last, dense, points, to_maps, to_places, to_weights)
    return (
        maps.new_empty(0) if to_maps is None else backend.laid_out(to_maps, is_wanted_last, maps.dtype),
        places.new_empty(0) if to_places is None else to_places.squeeze(2).to(places.dtype),
        places.new_empty(0) if to_weights is None or weights is None else to_weights.squeeze(2).to(weights.dtype),
    )


def _fake_gradients(samples: Tensor, maps: Tensor, places: Tensor, weights: Tensor | None, *others: Any) -> Any:
    needs_maps, needs_points, is_wanted_last = others[-3:]
    return (
        empty_maps(maps, maps.shape, is_wanted_last) if needs_maps else maps.new_empty(0),
        places.new_empty(places.shape if needs_points else 0),
        weights.new_empty(weights.shape) if needs_points and weights is not None else places.new_empty(0),
    )


def _example_of_gradients(samples: Tensor, *others: Any) -> tuple[Any, ...]:
    return example_numbers(4, 2, 7, 16).to(samples.dtype), *_example(*others[:6]), *others[6:]


_ARGUMENTS: Final = (
    "Tensor maps, Tensor places, Tensor? weights, Tensor? level_shapes, Tensor? level_starts, bool clamps"
)
#: A gradient that is not needed is empty.
SAMPLE_GRADIENTS: Final = define(
    f"sample_maps_backward(Tensor samples, {_ARGUMENTS}, bool needs_maps, bool needs_points, bool channels_last)"
    " -> (Tensor, Tensor, Tensor)",
    _fake_gradients,
    on_host(_gradients),
    on_cuda(_gradients, _example_of_gradients),
)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.clamps = inputs[-1]
    ctx.save_for_backward(*inputs[:-1])


@once_differentiable
def _backward(ctx: Any, samples: Tensor) -> Any:
    saved, needs = ctx.saved_tensors, ctx.needs_input_grad[:3]
    gradients = SAMPLE_GRADIENTS(samples, *saved, ctx.clamps, needs[0], any(needs[1:]), is_channels_last(saved[0]))
    return *(one if is_needed else None for one, is_needed in zip(gradients, needs, strict=True)), None, None, None


#: Takes (N, C, H, W) maps, (N, Q, groups, points, 2) places and (N, Q, groups, points) weights. Returns (N, Q, C).
#: SampleJob, in _kernels/features/table.pxd, says what the places mean. With levels, H is 1.
SAMPLE_MAPS: Final = define(
    f"sample_maps({_ARGUMENTS}) -> Tensor",
    _fake,
    on_host(_forward),
    on_cuda(_forward, _example),
    Backward(_save, _backward),
)
