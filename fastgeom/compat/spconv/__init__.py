"""The layers of ``spconv.pytorch``, with spconv 2's arguments and weights. They need PyTorch, and no spconv.

They train, also under autocast, and their results and gradients have the same bits in every run. The neighbours are
found on the CPU, and the features stay on their own device.
"""

from fastgeom._pickling import publish as _publish
from fastgeom.compat.spconv._layers import (
    SparseConv2d,
    SparseConv3d,
    SparseConv4d,
    SparseConvolution,
    SparseConvTranspose2d,
    SparseConvTranspose3d,
    SparseInverseConv2d,
    SparseInverseConv3d,
    SparseMaxPool2d,
    SparseMaxPool3d,
    SubMConv2d,
    SubMConv3d,
    SubMConv4d,
)
from fastgeom.compat.spconv._modules import Identity, SparseModule, SparseSequential, ToDense
from fastgeom.compat.spconv._tensor import SparseConvTensor
from fastgeom.compat.spconv._voxels import (
    Point2VoxelCPU2d,
    Point2VoxelCPU3d,
    PointToVoxel,
    gather_features_by_pc_voxel_id,
)

__all__ = [
    "Identity",
    "Point2VoxelCPU2d",
    "Point2VoxelCPU3d",
    "PointToVoxel",
    "SparseConv2d",
    "SparseConv3d",
    "SparseConv4d",
    "SparseConvTensor",
    "SparseConvTranspose2d",
    "SparseConvTranspose3d",
    "SparseConvolution",
    "SparseInverseConv2d",
    "SparseInverseConv3d",
    "SparseMaxPool2d",
    "SparseMaxPool3d",
    "SparseModule",
    "SparseSequential",
    "SubMConv2d",
    "SubMConv3d",
    "SubMConv4d",
    "ToDense",
    "gather_features_by_pc_voxel_id",
]

_publish(__name__)
