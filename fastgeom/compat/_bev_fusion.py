"""The compiled functions of BEVFusion, in OpenPCDet and among MMDetection3D's projects."""

from collections.abc import Sequence
from typing import Any, Final

from torch import Tensor

from fastgeom.compat.mmcv import _extension
from fastgeom.compat.mmcv._voxels import voxelization


def _cells(places: Tensor, depth: int, height: int, width: int) -> Tensor:
    y, x, z, frame = places.long().unbind(1)
    return ((frame * int(depth) + z) * int(height) + y) * int(width) + x


def bev_pool_forward(features: Tensor, places: Tensor, lengths: Tensor, starts: Tensor, *shape: int) -> Tensor:
    """Sum the (N, C) features into a (B, D, H, W, C) grid. Each row of ``places`` indexes H, W, D and B."""
    grid = features.new_zeros(*map(int, shape), features.shape[1])
    grid.flatten(0, 3).index_add_(0, _cells(places, *shape[1:]), features)
    return grid


def bev_pool_backward(gradient: Tensor, places: Tensor, lengths: Tensor, starts: Tensor, *shape: int) -> Tensor:
    return gradient.flatten(0, 3).index_select(0, _cells(places, *shape[1:]))


def hard_voxelize(
    points: Tensor,
    voxels: Tensor,
    coors: Tensor,
    counts: Tensor,
    size: Sequence[float],
    bounds: Sequence[float],
    *limits: Any,
) -> int:
    """Voxelize into the caller's tensors. Coordinates are x, y, z, unlike mmcv's z, y, x."""
    found, cells, filled = voxelization(points, size, bounds, *limits[:2])
    for target, result in [(voxels, found), (coors, cells.flip(1)), (counts, filled)]:
        target[: len(result)] = result
    return len(found)


def dynamic_voxelize(
    points: Tensor, coors: Tensor, size: Sequence[float], bounds: Sequence[float], axes: int = 3
) -> None:
    coors.copy_(voxelization(points, size, bounds, -1, -1).flip(1))


POOLING: Final = {"bev_pool_forward": bev_pool_forward, "bev_pool_backward": bev_pool_backward}
#: Keyed by module name suffix, because a project may live in any package.
MODULES: Final[dict[str, dict[str, Any]]] = {
    "ops.bev_pool.bev_pool_ext": POOLING,
    "bevfusion.ops.voxel.voxel_layer": {
        "hard_voxelize": hard_voxelize,
        "dynamic_voxelize": dynamic_voxelize,
        "dynamic_point_to_voxel_forward": _extension.dynamic_point_to_voxel_forward,
        "dynamic_point_to_voxel_backward": _extension.dynamic_point_to_voxel_backward,
    },
}
