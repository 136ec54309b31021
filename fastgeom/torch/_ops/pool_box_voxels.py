"""RoI-aware pooling: the mean or the maximum of the features of the first points in each voxel of each 3D box."""

import math
from collections.abc import Iterator
from typing import Any, Final

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from fastgeom.torch._clouds.members import points_of_box_voxels
from fastgeom.torch._cuda.arguments import as_rows, boxes_3d_program
from fastgeom.torch._cuda.examples import example_boxes, example_numbers
from fastgeom.torch._cuda.runtime import launch, tiles_for
from fastgeom.torch._features.backend import Backend, Runs, working_dtype
from fastgeom.torch._features.cuda import on_cuda
from fastgeom.torch._features.host import HOST, on_host
from fastgeom.torch._library import Backward, define

_PAIRS_AT_ONCE: Final = 2**23  # of a box and a point


def _runs(
    backend: Backend, points: Tensor, boxes: Tensor, grid: list[int], max_points: int, z_is_centre: bool, margin: float
) -> Iterator[Runs]:
    """Yield the points of each voxel, for some boxes at a time."""
    if backend is HOST:
        rows, starts = points_of_box_voxels(points, boxes, grid, max_points, z_is_centre, margin)
        yield Runs(rows, starts, starts.diff(append=starts.new_full((1,), len(rows))))
        return
    # Each box sorts all the points by their voxel. That leaves no size to fetch from the device.
    voxels, program = math.prod(grid), boxes_3d_program("box_voxels.cu", z_is_centre)
    for part in boxes.split(max(_PAIRS_AT_ONCE // max(len(points), 1), 1)):
        keys = points.new_full((len(part), len(points)), voxels, dtype=torch.int32)
        arguments = as_rows(points), as_rows(part), tuple(grid), z_is_centre, float(margin), keys
        launch(program, "find_box_voxels", keys, tiles_for(len(points)), *arguments)
        keys, rows = keys.sort(stable=True)
        numbers = torch.arange(voxels + 1, dtype=keys.dtype, device=keys.device)
        ends = torch.searchsorted(keys, numbers.repeat(len(part), 1))
        starts = ends[:, :-1] + len(points) * torch.arange(len(part), device=keys.device)[:, None]
        yield Runs(rows, starts.flatten(), ends.diff().clamp(max=max_points).flatten())


def _forward(backend: Backend, features: Tensor, points: Tensor, boxes: Tensor, mode: str, *options: Any) -> Tensor:
    parts = [backend.reduce_runs(features, runs, mode) for runs in _runs(backend, points, boxes, *options)]
    pooled = parts[0] if len(parts) == 1 else torch.cat(parts)
    if mode == "max":  # as in mmcv, a voxel of only NaN is empty
        pooled.masked_fill_(pooled == -torch.inf, 0)
    return pooled.view(len(boxes), *options[0], features.shape[1])


def _fake(features: Tensor, points: Tensor, boxes: Tensor, mode: str, grid: list[int], *_: Any) -> Tensor:
    return features.new_empty((boxes.shape[0], *grid, features.shape[1]))


def _example(features: Tensor, points: Tensor, boxes: Tensor, mode: str, *options: Any) -> tuple[Any, ...]:
    cloud = example_numbers(1, 300, 3).to(features.dtype), example_numbers(2, 300, 3), example_boxes("3d", 9, 2)
    return *cloud, mode, [2, 3, 2], 2, *options[2:]


def _gradient(
    backend: Backend, pooled: Tensor, features: Tensor, points: Tensor, boxes: Tensor, mode: str, *options: Any
) -> Tensor:
    gradient, reduced = features.new_zeros(features.shape, dtype=working_dtype(features)), pooled.flatten(0, 3)
    if pooled.numel():
        with backend.summing(gradient, len(boxes), pooled) as sums:
            for runs in _runs(backend, points, boxes, *options):
                backend.spread_runs(reduced[: len(runs.starts)], features, runs, mode, sums)
                reduced = reduced[len(runs.starts) :]
    return gradient.to(features.dtype)


_ARGUMENTS: Final = (
    "Tensor features, Tensor points, Tensor boxes, str mode, int[] grid, int max_points, bool z_is_centre,"
    " float side_margin"
)
_GRADIENT: Final = define(
    f"pool_box_voxels_backward(Tensor pooled, {_ARGUMENTS}) -> Tensor",
    lambda pooled, features, *_: features.new_empty(features.shape),
    on_host(_gradient),
    on_cuda(
        _gradient, lambda pooled, *others: (example_numbers(3, 9, 2, 3, 2, 3).to(pooled.dtype), *_example(*others))
    ),
)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.options = inputs[3:]
    ctx.save_for_backward(*inputs[:3])


@once_differentiable
def _backward(ctx: Any, pooled: Tensor) -> Any:
    return _GRADIENT(pooled, *ctx.saved_tensors, *ctx.options), *[None] * 7


POOL_BOX_VOXELS: Final = define(
    f"pool_box_voxels({_ARGUMENTS}) -> Tensor",
    _fake,
    on_host(_forward),
    on_cuda(_forward, _example),
    Backward(_save, _backward),
)
