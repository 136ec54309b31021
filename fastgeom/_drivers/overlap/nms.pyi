from fastgeom._drivers.common.boxes import Boxes
from fastgeom._drivers.common.team import Team
from fastgeom._typing import Array

def suppress(
    boxes: Boxes,
    scores: Array,
    labels: Array | None,
    measure: int,
    threshold: float | Array,
    max_keep: int,
    owners: Array | None,
    team: Team,
    kept_are_known: bool = False,
) -> Array: ...
