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
    """A sparse tensor: features at the active sites of a batch of grids.

    Parameters
    ----------
    features : Tensor, shape (N, C)
    indices : Tensor of integers, shape (N, 1 + ndim)
        Each site's batch index, and then its coordinate along each axis of ``spatial_shape``. Sites may be in any
        order. A duplicate or out-of-range site raises in the first layer that reads it.
    spatial_shape : sequence of int
        The size of the grid along each axis.
    batch_size : int
    grid, voxel_num
        Ignored, as are any further arguments of spconv.
    indice_dict : dict, optional
        The neighbour pairs that layers have cached, by ``indice_key``.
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
        """Build a sparse tensor from the nonzero sites of a dense, **channels-last** (B, ..., C) tensor."""
        is_active = (x != 0).any(-1)
        return cls(x[is_active], is_active.nonzero().int(), x.shape[1:-1], len(x))

    @property
    def spatial_size(self) -> int:
        """The number of cells in one grid: the product of ``spatial_shape``."""
        return math.prod(self.spatial_shape)

    def replace_feature(self, feature: Tensor) -> "SparseConvTensor":
        """Return a sparse tensor with the same sites and the given (N, C) features."""
        other = copy.copy(self)
        other.features = feature
        return other

    def shadow_copy(self) -> "SparseConvTensor":
        """Return a shallow copy, which shares this tensor's features and indices."""
        return copy.copy(self)

    def find_indice_pair(self, key: Any) -> Any:
        """Return the neighbour pairs that a layer has cached under this ``indice_key``, or None."""
        return self.indice_dict.get(key)

    def dense(self, channels_first: bool = True) -> Tensor:
        """Return a dense tensor with zeros at inactive sites: (B, C, ...) if ``channels_first``, else (B, ..., C)."""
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
    """Read and validate the sites. They are not cached, because models change a tensor's indices in place."""
    if is_recorded():
        raise RuntimeError("sparse layers cannot be traced or exported, as their sites differ from input to input")
    check_integers("indices", tensor.indices, len(tensor.features), 1 + len(tensor.spatial_shape))
    return read_sites(to_array(tensor.indices), [int(size) for size in (tensor.batch_size, *tensor.spatial_shape)])
