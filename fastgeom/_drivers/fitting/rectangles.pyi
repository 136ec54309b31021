from fastgeom._drivers.common.team import Team
from fastgeom._typing import Array, DTypeLike

def fit_rectangles(points: Array, offsets: Array, dtype: DTypeLike, team: Team) -> Array: ...
