from fastgeom._drivers.common.team import Team
from fastgeom._typing import Array

def suppress(
    boxes: Array,
    scores: Array,
    labels: Array | None,
    layout: int,
    measure: int,
    threshold: float | Array,
    max_keep: int,
    owners: Array | None,
    team: Team,
    kept_are_known: bool = False,
) -> Array: ...
def falling_keys(scores: Array) -> Array: ...
