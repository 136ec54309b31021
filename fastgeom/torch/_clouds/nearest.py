"""Nearest neighbours in batches of frames."""

from typing import Final

import torch
from torch import Tensor
from torch.nn.functional import pad

from fastgeom.torch._ops.nearest_points import NEAREST_POINTS
from fastgeom.torch._tensors import dtype_on
from fastgeom.torch._tracing import is_compiling

_PAIRS_AT_ONCE: Final = 2**22


def nearest(points: Tensor, centres: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Return the distances and int32 indices of the k nearest, in any number of columns."""
    frames, count, columns = points.shape
    if columns <= 3:
        indices, distances = NEAREST_POINTS(
            *(pad(one, (0, 3 - columns)) if columns < 3 else one for one in (points, centres)), k, None, None
        )
        return distances, indices.clamp(min=0)
    points, places = (one.detach().to(dtype_on(torch.float64, centres)) for one in (points, centres))
    parts = [places] if is_compiling() else places.split(_PAIRS_AT_ONCE // max(frames * count, 1) + 1, 1)
    found = [_nearest_of_all(points, part, min(k, count)) for part in parts]
    distances, indices = (torch.cat(one, 1) for one in zip(*found, strict=True))
    padding, dtype = (0, max(k - count, 0)), centres.dtype if centres.is_floating_point() else torch.float32
    return pad(distances.to(dtype), padding, value=torch.inf), pad(indices.int(), padding)


def _nearest_of_all(points: Tensor, centres: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Run a brute-force kNN. ``cdist``'s default mode loses precision, and ``topk`` breaks ties arbitrarily."""
    distances = torch.cdist(centres, points, compute_mode="donot_use_mm_for_euclid_dist").nan_to_num(
        torch.inf, torch.inf
    )
    last, count = distances.topk(k, largest=False).values[..., -1:], points.shape[1]
    number = torch.arange(count, dtype=torch.int32, device=points.device)
    turn = torch.where(distances < last, number - count, torch.where(distances == last, number, count))
    chosen = turn.topk(k, largest=False).indices if k else turn.long()
    sorted_distances, order = distances.gather(2, chosen).sort(stable=True)
    return sorted_distances, chosen.gather(2, order).masked_fill(sorted_distances == torch.inf, 0)


def nearest_in_plane(points: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
    """Return the squared distance to the nearest of the others, with its gradient, and its index."""
    if others.shape[1] == 0:  # mmcv leaves zeros
        return points[..., :0].sum(-1), points.new_zeros(points.shape[:2], dtype=torch.int64)
    indices = nearest(others.detach(), points.detach(), 1)[1].long()
    return (points - others.gather(1, indices.expand(-1, -1, 2))).square().sum(-1), indices[..., 0]
