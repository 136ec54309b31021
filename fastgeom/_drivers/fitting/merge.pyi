from fastgeom._drivers.common.team import Team
from fastgeom._typing import Array

def merge(
    boxes: Array, layout: int, kept: Array, owners: Array, weights: Array | None, encloses: bool, team: Team
) -> Array: ...
