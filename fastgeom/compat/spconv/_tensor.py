"""The sparse tensor."""

import copy
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from fastgeom.compat.mmcv._arguments import check_integers, check_shape
from fastgeom.torch._sparse.sites import Sites, read_sites
from fastgeom.torch._tensors import to_array
from fastgeom.torch._tracing import is_recorded


class SparseConvTensor:
    """(N, C) features at the active sites of a batch of grids.

    ``indices`` is (N, 1 + axes): each site's frame, and then its place along each axis of ``spatial_shape``. The sites
    may come in any order. A repeated one, or one outside the shape, is an error in the first layer that reads it.
    ``grid``, ``voxel_num`` and any further arguments of spconv have no effect.
    """

    def __init__(
        self,
        features: Tensor,
        indices: Tensor,
        spatial_shape: Sequence[int],
        batch_size: int,
        grid: Tensor | None = None,
        voxel_num: Tensor | None = None,
        indice_dict: dict[Any, Any] | None = None,
        *_tuning: Any,
        **_options: Any,
    ) -> None:
        check_integers("indices", indices, "n", 1 + len(spatial_shape))
        check_shape("features", features, "n", "c")
        self.features, self.indices = features, indices
        self.spatial_shape, self.batch_size = [int(size) for size in spatial_shape], int(batch_size)
        self.grid, self.voxel_num, self.indice_dict = grid, voxel_num, {} if indice_dict is None else indice_dict

    @classmethod
    def from_dense(cls, x: Tensor) -> "SparseConvTensor":
        """Take the sites of a **channels-last** (B, ..., C) tensor at which some channel is not 0."""
        is_active = (x != 0).any(-1)
        return cls(x[is_active], is_active.nonzero().int(), x.shape[1:-1], len(x))

    @property
    def spatial_size(self) -> int:
        """The number of cells in one frame."""
        return math.prod(self.spatial_shape)

    def replace_feature(self, feature: Tensor) -> "SparseConvTensor":
        """Return a tensor with the same sites and other features."""
        other = copy.copy(self)
        other.features = feature
        return other

    def shadow_copy(self) -> "SparseConvTensor":
        """Return a tensor that shares all of this one's members."""
        return copy.copy(self)

    def find_indice_pair(self, key: Any) -> Any:
        """Return what a layer has stored under this ``indice_key``, or None."""
        return self.indice_dict.get(key)

    def dense(self, channels_first: bool = True) -> Tensor:
        """Return (B, C, ...) features with zeros at the other sites, or (B, ..., C)."""
        shape, channels = sites_of(self).shape, self.features.shape[1]
        result = self.features.new_zeros((shape[0], channels, *shape[1:]) if channels_first else (*shape, channels))
        cells = tuple(self.indices.to(result.device).long().unbind(1))
        (result.movedim(1, -1) if channels_first else result).index_put_(cells, self.features)
        return result

    def __add__(self, other: "SparseConvTensor | Tensor") -> "SparseConvTensor":
        if isinstance(other, SparseConvTensor) and not torch.equal(self.indices, other.indices):
            raise ValueError("sparse tensors must have the same indices to be added")
        return self.replace_feature(self.features + (other.features if isinstance(other, SparseConvTensor) else other))

    __radd__ = __add__

    def __repr__(self) -> str:
        return f"SparseConvTensor[shape={self.features.shape}]"


def sites_of(tensor: SparseConvTensor) -> Sites:
    """They are read anew each time, as models change a tensor's indices in place."""
    if is_recorded():
        raise RuntimeError("sparse layers cannot be traced or exported, as their sites differ from input to input")
    check_integers("indices", tensor.indices, len(tensor.features), 1 + len(tensor.spatial_shape))
    return read_sites(to_array(tensor.indices), [int(size) for size in (tensor.batch_size, *tensor.spatial_shape)])
