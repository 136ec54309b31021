"""The sampler under deformable convolution, deformable attention and feature alignment.

For each query, tap and group of channels, it sums the weighted bilinear samples at some points.
"""

from collections.abc import Sequence
from typing import Any, Final, NamedTuple

from torch import Tensor

from fastgeom.torch._cuda.arguments import DTYPE_CODES
from fastgeom.torch._features.backend import Backend, Job, maps_struct

#: The struct Window, for positions that are not offsets from a convolution's taps.
NO_WINDOW: Final = 0, 1, 1, (0, 0), (0, 0), (0, 0)


class Points(NamedTuple):
    """The fields of SampleJob, in _kernels/features/table.pxd, that say where the samples are."""

    places: Tensor  # (images, queries, taps, groups, points, 2)
    weights: Tensor | None  # the same, without the last axis
    window: tuple[Any, ...] = NO_WINDOW
    level_shapes: Tensor | None = None
    level_starts: Tensor | None = None
    clamps: bool = False


def sample(backend: Backend, maps: Tensor, channels_last: bool, points: Points) -> Tensor:
    """Return the (images, queries, taps, channels) samples of dense maps."""
    samples = backend.empty((*points.places.shape[:3], maps.shape[1]), maps.dtype, maps)
    if samples.numel():
        backend.sample(_job(maps_struct(maps.shape, channels_last, maps, None), samples, points, None, None), samples)
    return samples


def spread(
    backend: Backend,
    samples: Tensor,
    shape: Sequence[int],
    channels_last: bool,
    maps: Tensor | None,
    points: Points,
    to_maps: Tensor | None,
    to_places: Tensor | None,
    to_weights: Tensor | None,
) -> None:
    """From the gradient of the samples, add to that of the maps, and fill those of the places and the weights.

    Only the last two need the ``maps``.
    """
    if not (samples.numel() and points.places.numel()):
        for gradient in (to_places, to_weights):
            if gradient is not None:
                gradient.zero_()
        return
    _, queries, taps, _, count, _ = points.places.shape
    with backend.summing(to_maps, queries * taps * count, samples, points.weights) as sums:
        job = _job(maps_struct(shape, channels_last, maps, sums.target), samples, points, to_places, to_weights)
        backend.spread_samples(job, samples, sums.scale)


def _job(maps: Job, samples: Tensor, points: Points, to_places: Tensor | None, to_weights: Tensor | None) -> Job:
    _, queries, taps, groups, count, _ = points.places.shape
    levels = 1 if points.level_starts is None else max(len(points.level_starts), 1)
    per_point = tuple(map(_per_point, (points.places, points.weights, to_places, to_weights)))
    counts = levels, queries, taps, groups, count // levels
    return maps, samples, per_point, points.level_shapes, points.level_starts, counts, points.clamps, points.window


def _per_point(numbers: Tensor | None) -> Job:
    return (0,) * 8 if numbers is None else (numbers, DTYPE_CODES[numbers.dtype], (*numbers.stride(), 0)[:6])
