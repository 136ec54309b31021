"""Voxel R-CNN's search for points in the voxels around a centre."""

from collections.abc import Sequence
from typing import Final

import torch
from torch import Tensor

_CELLS_AT_ONCE: Final = 2**22


def points_in_windows(
    points: Tensor, centres: Tensor, cells: Tensor, grid: Tensor, reach: Sequence[int], radius: float, count: int
) -> Tensor:
    """Return the first points in each centre's window that lie in its closed ball, padded with the first, or -1s.

    ``grid`` is (B, Z, Y, X), and has each voxel's point or -1. ``cells`` has each centre's place in it.
    """
    spans = [torch.arange(-one, one + 1, device=grid.device) for one in reach]
    step = max(_CELLS_AT_ONCE // (len(spans[0]) * len(spans[1]) * len(spans[2])), 1)
    planes = torch.cat([points, points.new_full((1, 3), torch.nan)]).T.contiguous()  # the point of an empty voxel
    parts = []
    for own, places in zip(centres.split(step), cells.long().split(step), strict=True):
        flat, is_inside = places[:, :1], torch.ones_like(places[:, :1], dtype=torch.bool)
        for axis, (span, size) in enumerate(zip(spans, grid.shape[1:], strict=True), 1):
            along = (places[:, axis, None] + span)[:, None]
            flat = (flat[..., None] * size + along.clamp(0, size - 1)).flatten(1)
            is_inside = (is_inside[..., None] & ((along >= 0) & (along < size))).flatten(1)
        rows = grid.take(flat).long()
        x, y, z = (plane.take(rows).sub_(own[:, axis, None]).square_() for axis, plane in enumerate(planes))
        totals = (is_inside & (x + y + z <= radius * radius)).cumsum(1, dtype=torch.int32)
        turns = torch.arange(1, count + 1, dtype=torch.int32, device=grid.device)
        hits = torch.searchsorted(totals, torch.where(turns <= totals[:, -1:], turns, 1))
        parts.append(torch.where(totals[:, -1:] > 0, rows.gather(1, hits.clamp(max=rows.shape[1] - 1)), -1))
    return torch.cat(parts).int()
