from fastgeom._drivers.common.team import Team
from fastgeom._typing import Array

def match(
    rule: int,
    order: Array,
    groups: Array,
    most_per_group: int,
    starts: Array,
    columns: Array,
    overlaps: Array,
    is_ignored: Array,
    thresholds: Array,
    team: Team,
) -> tuple[Array, Array]: ...
