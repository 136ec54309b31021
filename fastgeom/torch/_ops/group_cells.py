"""The distinct cells of some points."""

from typing import Any, Final

import torch
from torch import Tensor

from fastgeom.torch._library import define


def _default(cells: Tensor) -> Any:
    """Group the cells on their own device. Only the number of voxels is copied to the host."""
    is_valid, keys = (cells >= 0).all(1), list(cells.long().unbind(1))
    if cells.element_size() <= 4:  # two columns then make one key
        keys = [keys[k] * 2**32 + keys[k + 1] if k + 1 < len(keys) else keys[k] for k in range(0, len(keys), 2)]
    order = torch.arange(len(cells), device=cells.device)
    for key in reversed(keys):
        order = order[torch.where(is_valid, key, -1)[order].argsort(stable=True)]
    ordered, is_first = cells[order], is_valid[order]
    is_first[1:] &= (ordered[1:] != ordered[:-1]).any(1)
    starts = is_first.nonzero()[:, 0]
    voxel = torch.empty_like(order).index_copy_(0, order, is_first.cumsum(0) - 1)
    return ordered[starts], voxel.int(), starts.diff(append=starts.new_full((1,), len(cells))).int()


def _fake(cells: Tensor) -> Any:
    count = torch.library.get_ctx().new_dynamic_size()
    voxel, counts = (cells.new_empty(size, dtype=torch.int32) for size in (cells.shape[0], count))
    return cells.new_empty(count, cells.shape[1]), voxel, counts


#: Returns the sorted distinct non-negative cells, each point's cell index or -1, and each cell's number of points.
GROUP_CELLS: Final = define("group_cells(Tensor cells) -> (Tensor, Tensor, Tensor)", _fake, _default)
