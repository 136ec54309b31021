from fastgeom._drivers.common.team import Team
from fastgeom._typing import Array

max_corners: int

class Store:
    points: Array
    pair_cost: float
    def __init__(self, points: Array) -> None: ...
    def prepare(
        self, name: str, rings: Array, polygons: Array, starts_part: Array | None, as_pieces: bool, team: Team
    ) -> Array: ...
