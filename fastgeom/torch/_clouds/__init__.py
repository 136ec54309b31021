"""The operators that turn coordinates into indices, on the CPU. The features stay on their device."""

from fastgeom.torch._clouds import boxes, neighbours, sampling, voxels

__all__ = ["boxes", "neighbours", "sampling", "voxels"]
