from fastgeom._drivers.clouds.tree import Forest
from fastgeom._drivers.common.team import Team
from fastgeom._typing import Array

def list_balls(
    forest: Forest, centres: Array, min_square: float, square: float, max_count: int, max_pairs: int, team: Team
) -> tuple[Array, Array] | None: ...
