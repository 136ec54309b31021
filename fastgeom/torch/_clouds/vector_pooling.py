"""PV-RCNN++'s vector pooling: the points around each centre, by the cell of a small grid."""

import math
from collections.abc import Sequence
from typing import Final, NamedTuple

import torch
from torch import Tensor

from fastgeom.torch._clouds.frames import frame_ends
from fastgeom.torch._ops.points_in_boxes import POINTS_IN_BOXES

_PAIRS_AT_ONCE: Final = 2**24


class Members(NamedTuple):
    """Pairs of a centre and a point, sorted by both."""

    centres: Tensor
    points: Tensor

    def ranks(self) -> Tensor:
        return ranks_in_runs(self.centres)

    def where(self, chosen: Tensor) -> "Members":
        return Members(self.centres[chosen], self.points[chosen])


def ranks_in_runs(sorted_values: Tensor) -> Tensor:
    """Return how many equal values come before each."""
    return torch.arange(len(sorted_values), device=sorted_values.device) - torch.searchsorted(
        sorted_values, sorted_values
    )


def ranks_in_groups(groups: Tensor) -> Tensor:
    """Return how many equal values come before each, for unsorted values."""
    values, order = groups.sort(stable=True)
    return torch.empty_like(order).index_copy_(0, order, ranks_in_runs(values))


def members_of(
    points: Tensor, point_counts: Tensor, centres: Tensor, centre_counts: Tensor, reach: float, is_ball: bool
) -> Members:
    """Find the points of each centre's frame in its closed cube, or in the ball within that."""
    # These are a little larger, as the sides of a box are not part of it.
    cubes = torch.cat([centres, torch.full_like(centres, 2.01 * reach), torch.zeros_like(centres[:, :1])], 1)
    ends = frame_ends("the points", point_counts, len(points)), frame_ends("the centres", centre_counts, len(centres))
    parts, start, first = [points.new_empty((2, 0), dtype=torch.int64)], 0, 0
    for end, last in zip(*(one.tolist() for one in ends), strict=True):
        step = max(_PAIRS_AT_ONCE // max(end - start, 1), 1)
        for own in range(first, last, step):
            rows, columns = (
                POINTS_IN_BOXES(points[start:end], cubes[own : min(own + step, last)], False, True).nonzero().T
            )
            parts.append(torch.stack([columns + own, rows + start])[:, columns.argsort(stable=True)])
        start, first = end, last
    found = Members(*torch.cat(parts, 1))
    offsets = points[found.points] - centres[found.centres]
    return found.where(offsets.square().sum(1) <= reach * reach if is_ball else (offsets.abs() <= reach).all(1))


def three_nearest(points: Tensor, places: Tensor, members: Members) -> tuple[Tensor, Tensor]:
    """For (M, G, 3) positions around each centre, find the distances and the indices of its three nearest members.

    The nearest repeats where there are fewer. With none, they are infinity and -1.
    """
    ranks = members.ranks()
    lists = ranks.new_full((len(places), max(int(ranks.max()) + 1 if len(ranks) else 0, 3)), -1)
    lists[members.centres, ranks] = members.points
    planes = torch.cat([points, points.new_full((1, 3), math.inf)]).T.contiguous()
    step, squares, indices = max(_PAIRS_AT_ONCE // 4 // (lists.shape[1] * places.shape[1]), 1), [], []
    for own, rows in zip(places.split(step), lists.split(step), strict=True):
        x, y, z = ((own[..., axis, None] - plane.take(rows)[:, None]).square_() for axis, plane in enumerate(planes))
        remaining, best = x.add_(y).add_(z), []
        for _ in range(3):  # topk would break ties in any order
            best.append(remaining.min(2, keepdim=True))
            remaining.scatter_(2, best[-1].indices, math.inf)
        values, slots = (torch.cat(one, 2) for one in zip(*best, strict=True))
        is_found = values < math.inf
        squares.append(torch.where(is_found, values, values[..., :1]))
        indices.append(rows.gather(1, torch.where(is_found, slots, slots[..., :1]).flatten(1)).view_as(slots))
    return torch.cat(squares).sqrt(), torch.cat(indices).int()


def pool_cells(
    points: Tensor,
    features: Tensor,
    centres: Tensor,
    members: Members,
    grid: Sequence[int],
    reach: float,
    takes_first: bool,
    limit: int,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return each cell's mean features, its mean offset from the centre, and its number of points.

    With ``takes_first``, a cell uses only its first point. A positive ``limit`` caps the points per centre.
    """
    offsets, cell_count = points[members.points] - centres[members.centres], math.prod(grid)
    x, y, z = (((offsets[:, axis] + reach) / (2 * reach / size)).floor().long() for axis, size in enumerate(grid))
    cells = ((x * grid[1] + y) * grid[2] + z).clamp(0, cell_count - 1) + members.centres * cell_count
    kept = (
        (ranks_in_groups(cells) == 0).nonzero()[:, 0] if takes_first else torch.arange(len(cells), device=cells.device)
    )
    kept = kept[ranks_in_runs(members.centres[kept]) < limit] if limit > 0 else kept

    def summed(values: Tensor) -> Tensor:
        sums = values.new_zeros(len(centres) * cell_count, values.shape[1]).index_add(0, cells[kept], values)
        return sums.view(len(centres), cell_count, values.shape[1])

    counts = summed(torch.ones_like(kept)[:, None])
    means = (
        summed(one) / counts.clamp(min=1) for one in (features.index_select(0, members.points[kept]), offsets[kept])
    )
    return next(means).flatten(1), next(means).flatten(1), counts[..., 0].int()
