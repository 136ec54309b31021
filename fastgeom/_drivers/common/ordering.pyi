from fastgeom._drivers.common.team import Team
from fastgeom._typing import Array

def sorted_rows(
    keys: Array, rows: Array | None, team: Team, sorted_keys: Array | None = None, places: Array | None = None
) -> Array: ...
def falling_keys(scores: Array) -> Array: ...
