from fastgeom._drivers.clouds.tree import Forest
from fastgeom._drivers.common.team import Team
from fastgeom._typing import Array

def fill_nearest(
    forest: Forest, places: Array, square: float | None, rows: Array, distances: Array, team: Team
) -> None: ...
