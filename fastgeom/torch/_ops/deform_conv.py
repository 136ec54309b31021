"""Deformable convolution: sample the input where the offsets say, and multiply those columns by the filters.

The columns are made a chunk at a time, and again in the backward pass, so they are never all in memory.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Final, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from fastgeom.torch._cuda.examples import example_numbers
from fastgeom.torch._features.backend import Backend, empty_maps, is_channels_last, working_dtype
from fastgeom.torch._features.cuda import on_cuda
from fastgeom.torch._features.host import on_host
from fastgeom.torch._features.sampler import Points, sample, spread
from fastgeom.torch._library import Backward, define


class _Options(NamedTuple):
    stride: list[int]
    padding: list[int]
    dilation: list[int]
    groups: int


class _Convolution:
    """What both passes start from. The offsets' dtype is that of the result."""

    def __init__(
        self, backend: Backend, offset: Tensor, input: Tensor, mask: Tensor | None, weight: Tensor, *options: Any
    ) -> None:
        self.backend, self.options, self.dtype = backend, _Options(*options), backend.stored_dtype(offset)
        self.maps = backend.laid_out(input, True, self.dtype)
        filters, depth, *kernel = weight.shape
        groups, self.taps, self.sides = self.options.groups, kernel[0] * kernel[1], (offset.shape[3], kernel[1])
        self.filters = weight.to(self.dtype).permute(0, 2, 3, 1).reshape(groups, filters // groups, self.taps * depth)
        self.places = self.by_point(backend.readable(offset, self.dtype), 2)
        self.weights = None if mask is None else self.by_point(backend.readable(mask, self.dtype), 1)[..., 0]

    def by_point(self, values: Tensor, count: int) -> Tensor:
        """View (N, deform groups * taps * count, H, W) as (N, H * W, taps, deform groups, 1, count)."""
        axes = values.shape[1] // self.taps // count, self.taps, 1, count
        by_tap: Tensor = values.flatten(2).unflatten(1, axes)
        return by_tap.permute(0, 5, 2, 1, 3, 4)

    def chunks(self) -> Iterator[tuple[slice, slice, Points]]:
        """Yield some whole images, or some of the queries of one."""
        images, queries = self.places.shape[:2]
        size = max(self.backend.chunk_bytes // max(self.taps * self.maps.shape[1] * self.maps.element_size(), 1), 1)
        step, size = max(size // queries, 1), -(-queries // -(-queries // size))
        for image in range(0, images, step):
            for query in range(0, queries, size):
                part = slice(image, image + step), slice(query, query + size)
                window = query, self.sides, *map(tuple, self.options[:3])
                yield *part, Points(self.places[part], None if self.weights is None else self.weights[part], window)

    def columns(self, images: slice, points: Points) -> Tensor:
        """Return (groups, images * queries, taps * channels of a group)."""
        samples, (groups, _, depth) = sample(self.backend, self.maps[images], True, points), self.filters.shape
        positions = samples.shape[0] * samples.shape[1]
        return samples.view(positions, self.taps, groups, depth // self.taps).permute(2, 0, 1, 3).flatten(2)


def _product(first: Tensor, second: Tensor) -> Tensor:
    """Multiply matrices with ``out``, which autocast does not affect."""
    return torch.bmm(first, second, out=first.new_empty((*first.shape[:2], second.shape[2])))


def _forward(
    backend: Backend, offset: Tensor, input: Tensor, mask: Tensor | None, weight: Tensor, *options: Any
) -> Tensor:
    convolution = _Convolution(backend, offset, input, mask, weight, *options)
    result = backend.empty((len(input), len(weight), *offset.shape[2:]), convolution.dtype, offset)
    for images, queries, points in convolution.chunks():
        part = result.flatten(2)[images, :, queries].transpose(0, 1)
        part.copy_(_product(convolution.filters, convolution.columns(images, points).mT).view(part.shape))
    return result.to(offset.dtype)


def _fake(offset: Tensor, input: Tensor, mask: Tensor | None, weight: Tensor, *_: Any) -> Tensor:
    return offset.new_empty((input.shape[0], weight.shape[0], *offset.shape[2:]))


def _example(offset: Tensor, input: Tensor, mask: Tensor | None, *_: Any) -> tuple[Any, ...]:
    def numbers(seed: int, *shape: int) -> Tensor:
        return (example_numbers(seed, *shape) / 4).to(offset.dtype)

    mask = None if mask is None else numbers(1, 2, 12, 4, 5)
    return numbers(2, 2, 24, 4, 5), numbers(3, 2, 8, 7, 5), mask, numbers(4, 6, 4, 3, 2), [2, 1], [1, 1], [1, 2], 2


def _gradients(
    backend: Backend, result: Tensor, offset: Tensor, input: Tensor, mask: Tensor | None, weight: Tensor, *options: Any
) -> Any:
    *settings, needs_input, needs_points, needs_weight, is_wanted_last = options
    convolution = _Convolution(backend, offset, input, mask, weight, *settings)
    filters, dtype = convolution.filters, convolution.dtype
    to_input = backend.zero_maps(input.shape, True, filters) if needs_input else None
    to_offset = backend.empty(offset.shape, dtype, offset) if needs_points else None
    to_mask = backend.empty(mask.shape, dtype, mask) if needs_points and mask is not None else None
    to_filters = torch.zeros_like(filters, dtype=working_dtype(filters), memory_format=torch.contiguous_format)
    result = result.flatten(2)
    for images, queries, points in convolution.chunks():
        maps, axes = convolution.maps[images], points.places.shape[:3]
        part = result[images, :, queries].transpose(0, 1).to(dtype).reshape(*filters.shape[:2], axes[0] * axes[1])
        if needs_weight:
            to_filters += _product(part, convolution.columns(images, points))
        if needs_input or needs_points:
            samples = (
                _product(part.mT, filters).unflatten(2, (axes[2], weight.shape[1])).permute(1, 2, 0, 3).contiguous()
            )
            targets = (
                None if to_input is None else to_input[images],
                None if to_offset is None else convolution.by_point(to_offset, 2)[images, queries],
                None if to_mask is None else convolution.by_point(to_mask, 1)[images, queries],
            )
            spread(backend, samples, maps.shape, True, maps, points, *targets)
            del samples  # before the next chunk's are made
    del convolution
    to_weight = to_filters.view(len(weight), *weight.shape[2:], weight.shape[1]).permute(0, 3, 1, 2)
    return (
        offset.new_empty(0) if to_offset is None else to_offset.to(offset.dtype),
        offset.new_empty(0) if to_input is None else backend.laid_out(to_input, is_wanted_last, input.dtype),
        offset.new_empty(0) if to_mask is None or mask is None else to_mask.to(mask.dtype),
        to_weight.to(weight.dtype).contiguous() if needs_weight else offset.new_empty(0),
    )


def _fake_gradients(
    result: Tensor, offset: Tensor, input: Tensor, mask: Tensor | None, weight: Tensor, *options: Any
) -> Any:
    needs_input, needs_points, needs_weight, is_wanted_last = options[-4:]
    return (
        offset.new_empty(offset.shape if needs_points else 0),
        empty_maps(input, input.shape, is_wanted_last) if needs_input else offset.new_empty(0),
        mask.new_empty(mask.shape) if needs_points and mask is not None else offset.new_empty(0),
        weight.new_empty(weight.shape) if needs_weight else offset.new_empty(0),
    )


def _example_of_gradients(result: Tensor, *others: Any) -> tuple[Any, ...]:
    return (example_numbers(5, 2, 6, 4, 5) / 8).to(result.dtype), *_example(*others), *others[-4:]


_ARGUMENTS: Final = (
    "Tensor offset, Tensor input, Tensor? mask, Tensor weight, int[] stride, int[] padding, int[] dilation, int groups"
)
_GRADIENTS: Final = define(
    f"deform_conv_backward(Tensor result, {_ARGUMENTS}, bool needs_input, bool needs_points, bool needs_weight,"
    " bool channels_last) -> (Tensor, Tensor, Tensor, Tensor)",
    _fake_gradients,
    on_host(_gradients),
    on_cuda(_gradients, _example_of_gradients),
)


def _save(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    ctx.options = inputs[4:]
    ctx.save_for_backward(*inputs[:4])


@once_differentiable
def _backward(ctx: Any, result: Tensor) -> Any:
    saved, needs = ctx.saved_tensors, ctx.needs_input_grad[:4]
    wanted = needs[1], needs[0] or needs[2], needs[3], is_channels_last(saved[1])
    gradients = _GRADIENTS(result, *saved, *ctx.options, *wanted)
    return *(one if is_needed else None for one, is_needed in zip(gradients, needs, strict=True)), *[None] * 4


#: The offsets have the result's height and width, and their channels tell the number of deform groups.
DEFORM_CONV: Final = define(
    f"deform_conv({_ARGUMENTS}) -> Tensor",
    _fake,
    on_host(_forward),
    on_cuda(_forward, _example),
    Backward(_save, _backward),
)
