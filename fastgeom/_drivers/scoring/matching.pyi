from fastgeom._drivers.common.team import Team
from fastgeom._drivers.scoring.candidates import Candidates
from fastgeom._typing import Array

def match(
    rule: int,
    near: Candidates,
    places: Array,
    thresholds: Array,
    is_ignored: Array,
    is_crowd: Array | None,
    is_excused: Array | None,
    team: Team,
    taken: Array | None = None,
) -> tuple[Array, Array]: ...
