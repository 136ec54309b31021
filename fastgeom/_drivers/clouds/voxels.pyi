from fastgeom._drivers.common.team import Team
from fastgeom._typing import Array

def group_points(
    points: Array, grid: Array, max_points: int, max_voxels: int, team: Team
) -> tuple[Array, Array, Array]: ...
