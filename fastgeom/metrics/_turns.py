"""Greedy matching: the order in which boxes pick their match, and the candidates for each."""

from typing import Final, NamedTuple

import numpy as np

from fastgeom._drivers.common.boxes import Boxes
from fastgeom._drivers.common.ordering import sorted_rows
from fastgeom._drivers.common.team import Team
from fastgeom._drivers.scoring.candidates import Candidates
from fastgeom._inputs.max_pairs import too_many_pairs
from fastgeom._typing import Array

SMALLEST_SPLIT: Final = 2048  # boxes


class Turns(NamedTuple):
    """The rows sorted by group, the group of each, and its position in the original order."""

    rows: Array
    groups: Array
    places: Array
    #: Only this many rows of each group are matched.
    max_per_group: int


def turns_of(groups: Array, order: Array | None, max_per_group: int | None, team: Team) -> Turns:
    """Sort rows by group, keeping their order within each. Groups are non-negative integers."""
    count = len(groups)
    sorted_groups, places = np.empty((2, count), np.int64)
    rows = sorted_rows(groups, order, team, sorted_groups, places)
    return Turns(rows, sorted_groups, places, count if max_per_group is None else min(max_per_group, count))


def candidates_of(
    choosers: Boxes,
    turns: Turns,
    targets: Boxes,
    groups: Array,
    is_crowd: Array | None,
    threshold: float,
    max_pairs: int,
    team: Team,
) -> Candidates:
    near = Candidates(choosers, turns, targets, groups, is_crowd, threshold, max_pairs, team)
    if near.are_too_many:
        raise too_many_pairs(
            max_pairs,
            "pairs of a detection and a true box pass the threshold",
            "pass images and truth_images, run NMS first",
        )
    return near
