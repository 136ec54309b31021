"""The distinct cells of some points."""

from typing import Any, Final

import numpy as np
import torch
from torch import Tensor

from fastgeom.torch._library import define
from fastgeom.torch._tensors import to_array, to_tensor


def _default(cells: Tensor) -> Any:
    given = to_array(cells)
    rows = np.flatnonzero((given >= 0).all(1))
    rows = rows[np.lexsort(given[rows].T[::-1])]
    is_first = np.ones(len(rows), bool)
    is_first[1:] = (given[rows[1:]] != given[rows[:-1]]).any(1)
    voxel = np.full(len(given), -1, np.int32)
    voxel[rows] = is_first.cumsum() - 1
    counts = np.diff(np.flatnonzero(is_first), append=len(rows)).astype(np.int32)
    return tuple(to_tensor(one, cells) for one in (given[rows[is_first]], voxel, counts))


def _fake(cells: Tensor) -> Any:
    count = torch.library.get_ctx().new_dynamic_size()
    voxel, counts = (cells.new_empty(size, dtype=torch.int32) for size in (cells.shape[0], count))
    return cells.new_empty(count, cells.shape[1]), voxel, counts


#: Gives the distinct cells that have no negative number, sorted; each point's, or -1; and each one's number of points.
GROUP_CELLS: Final = define("group_cells(Tensor cells) -> (Tensor, Tensor, Tensor)", _fake, _default)
