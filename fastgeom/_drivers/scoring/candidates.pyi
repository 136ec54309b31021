from fastgeom._drivers.common.boxes import Boxes
from fastgeom._drivers.common.team import Team
from fastgeom._typing import Array

class Candidates:
    are_too_many: bool
    def __init__(
        self,
        choosers: Boxes,
        turns: tuple[Array, Array, Array, int],
        targets: Boxes,
        groups: Array,
        is_crowd: Array | None,
        threshold: float,
        max_pairs: int,
        team: Team,
    ) -> None: ...
    def pairs(self) -> tuple[Array, Array, Array]: ...
    def prefer(self, values: Array) -> None: ...
