"""Drop-in replacements for the layers of ``spconv.pytorch``, with spconv 2's arguments and weight layout.

They need PyTorch, but not spconv. They support training and autocast, and their outputs and gradients are bit-identical
from run to run. Neighbour search runs on the CPU, and features stay on their device.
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
