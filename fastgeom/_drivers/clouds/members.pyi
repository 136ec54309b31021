from fastgeom._drivers.common.team import Team
from fastgeom._typing import Array

def gather_members(offsets: Array, indices: Array, values: Array, out: Array, averages: bool, team: Team) -> bool: ...
