"""One greedy matching of two sets of shapes."""

import sys
from typing import Final, NamedTuple

import numpy as np

from fastgeom._drivers.common.boxes import Boxes
from fastgeom._drivers.common.ordering import sorted_rows
from fastgeom._drivers.common.team import Team
from fastgeom._drivers.overlap.sparse import OverlapSearch
from fastgeom._drivers.scoring.matching import match
from fastgeom._kernels.enums import MatchRule, Measure
from fastgeom._typing import Array

SMALLEST_SPLIT: Final = 2048  # boxes


class Grouped(NamedTuple):
    """Shapes, and for each a number from 0 up. Only shapes with equal numbers can match."""

    boxes: Boxes
    groups: Array

    def select(self, rows: Array) -> "Grouped":
        return Grouped(self.boxes[rows], self.groups[rows])


def pairs_above(
    first: Grouped, second: Grouped, measure: Measure, least: float, team: Team
) -> tuple[Array, Array, Array]:
    found = None
    if len(first.boxes) and len(second.boxes):
        search = OverlapSearch(first.boxes, first.groups, second.boxes, second.groups, measure, team)
        found = search.pairs(least, sys.maxsize, np.dtype(float))
    return found or (np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


def starts_of(numbers: Array, count: int) -> Array:
    """Give where each number below ``count`` would start if they were sorted, and where the last would end."""
    starts = np.zeros(count + 1, np.int64)
    np.cumsum(np.bincount(numbers, minlength=count), out=starts[1:])
    return starts


def match_greedily(
    rule: MatchRule,
    takers: Grouped,
    turns: Array | None,
    most_per_group: int,
    targets: Grouped,
    is_ignored: Array,
    limits: Array,
    team: Team,
) -> tuple[Array, Array]:
    """Let the takers, in turn, each take a target whose IoU is above the limit. Give the targets and the verdicts."""
    rows, columns, overlaps = pairs_above(takers, targets, Measure.IOU, limits.min(), team)
    order, starts = sorted_rows(takers.groups, turns), starts_of(rows, len(takers.boxes))
    return match(rule, order, takers.groups[order], most_per_group, starts, columns, overlaps, is_ignored, limits, team)
