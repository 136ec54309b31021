from fastgeom._drivers.common.team import Team
from fastgeom._typing import Array

def hull_corners(points: Array, team: Team) -> Array: ...
