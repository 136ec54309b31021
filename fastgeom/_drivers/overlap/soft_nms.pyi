from fastgeom._drivers.common.team import Team
from fastgeom._typing import Array

def decay(
    boxes: Array,
    scores: Array,
    labels: Array | None,
    layout: int,
    sigma: float,
    threshold: float,
    min_score: float,
    team: Team,
) -> None: ...
