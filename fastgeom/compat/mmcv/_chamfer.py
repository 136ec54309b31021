"""The distance from each point of a small set to the nearest of another."""

from typing import Final

import torch
from torch import Tensor

from fastgeom.compat.mmcv._arguments import check_floats
from fastgeom.torch._features.sampler import working_dtype
from fastgeom.torch._registry import is_compiling

_PAIRS_AT_ONCE: Final = 2**22


def chamfer_distance(xyz1: Tensor, xyz2: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """For (B, N, 2) and (B, M, 2) points, give each one's **squared** distance to the nearest in the other set.

    The results are the (B, N) and (B, M) distances, and then the int32 indices of those nearest points. The lowest
    index wins a tie. Every pair is compared.
    """
    check_floats("xyz1", xyz1, "b", "n", 2)
    check_floats("xyz2", xyz2, xyz1.shape[0], "m", 2)
    first, second = (one.to(working_dtype(xyz1, xyz2)) for one in (xyz1, xyz2))
    (distances1, nearest1), (distances2, nearest2) = _to_nearest(first, second), _to_nearest(second, first)
    return distances1.to(xyz1.dtype), distances2.to(xyz2.dtype), nearest1.int(), nearest2.int()


def _to_nearest(points: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
    if others.shape[1] == 0:  # mmcv leaves zeros
        return points[..., :0].sum(-1), points.new_zeros(points.shape[:2], dtype=torch.int64)
    x, y = others.detach()[:, None].unbind(-1)
    # A compiler fuses the search, and then holds no pairs.
    parts = [points.detach()] if is_compiling() else points.detach().split(_PAIRS_AT_ONCE // max(x.numel(), 1) + 1, 1)
    nearest = torch.cat([((part[..., :1] - x).square() + (part[..., 1:] - y).square()).argmin(-1) for part in parts], 1)
    return (points - others.gather(1, nearest[..., None].expand(-1, -1, 2))).square().sum(-1), nearest
