from fastgeom._drivers.common.boxes import Boxes
from fastgeom._drivers.common.team import Team
from fastgeom._typing import Array

def decay(
    boxes: Boxes,
    scores: Array,
    labels: Array | None,
    is_linear: bool,
    sigma: float,
    threshold: float,
    min_score: float,
    team: Team,
) -> None: ...
