"""The order in which one side of a greedy matching chooses."""

from typing import Final, NamedTuple

import numpy as np

from fastgeom._drivers.common.ordering import sorted_rows
from fastgeom._drivers.common.team import Team
from fastgeom._typing import Array

SMALLEST_SPLIT: Final = 2048  # boxes


class Turns(NamedTuple):
    """Rows by group, each one's group, and its place in the order that they came in."""

    rows: Array
    groups: Array
    places: Array
    #: Only this many of a group get a turn.
    most_per_group: int


def turns_of(groups: Array, order: Array | None, most_per_group: int | None, team: Team) -> Turns:
    """Groups are numbers from 0 up. Within one, the rows keep their order."""
    count = len(groups)
    sorted_groups, places = np.empty((2, count), np.int64)
    rows = sorted_rows(groups, order, team, sorted_groups, places)
    return Turns(rows, sorted_groups, places, count if most_per_group is None else min(most_per_group, count))
