"""The sum, mean or maximum of the features of each voxel's points. A maximum skips NaN."""

from typing import Any, Final

from torch import Tensor
from torch.autograd.function import once_differentiable

from fastgeom.torch._cuda.examples import example_numbers
from fastgeom.torch._features.backend import Backend, Runs, Sums, working_dtype
from fastgeom.torch._features.cuda import on_cuda
from fastgeom.torch._features.host import on_host
from fastgeom.torch._library import Backward, define


def _runs(voxel: Tensor, counts: Tensor) -> Runs:
    """Return the points of each voxel as runs. Points with no voxel sort first."""
    counts = counts.long().contiguous()
    return Runs(voxel.argsort(stable=True), counts.cumsum(0) - counts + (voxel < 0).sum(), counts)


def _forward(backend: Backend, features: Tensor, voxel: Tensor, counts: Tensor, mode: str) -> Tensor:
    return backend.reduce_runs(features, _runs(voxel, counts), mode)


def _example(features: Tensor, voxel: Tensor, counts: Tensor, mode: str) -> tuple[Any, ...]:
    voxel = example_numbers(1, 40).long() - 1
    return example_numbers(2, 40, 3).to(features.dtype), voxel, (voxel + 1).bincount()[1:], mode


def _gradient(backend: Backend, reduced: Tensor, features: Tensor, voxel: Tensor, counts: Tensor, mode: str) -> Tensor:
    gradient = features.new_zeros(features.shape, dtype=working_dtype(features))
    # A point is in one voxel, so no sum has an order.
    backend.spread_runs(reduced, features, _runs(voxel, counts), mode, Sums(gradient))
    return gradient.to(features.dtype)


_ARGUMENTS: Final = "Tensor features, Tensor voxel, Tensor counts, str mode"
VOXEL_GRADIENT: Final = define(
    f"reduce_voxels_backward(Tensor reduced, {_ARGUMENTS}) -> Tensor",
    lambda reduced, features, *_: features.new_empty(features.shape),
    on_host(_gradient),
    on_cuda(_gradient, lambda reduced, *others: (example_numbers(3, 7, 3).to(reduced.dtype), *_example(*others))),
)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.mode = inputs[-1]
    ctx.save_for_backward(*inputs[:-1])


@once_differentiable
def _backward(ctx: Any, reduced: Tensor) -> Any:
    return VOXEL_GRADIENT(reduced, *ctx.saved_tensors, ctx.mode), None, None, None


#: It takes what ``group_cells`` returns: each point's voxel or -1, and each voxel's number of points.
REDUCE_VOXELS: Final = define(
    f"reduce_voxels({_ARGUMENTS}) -> Tensor",
    lambda features, voxel, counts, mode: features.new_empty((counts.shape[0], features.shape[1])),
    on_host(_forward),
    on_cuda(_forward, _example),
    Backward(_save, _backward),
)
