from collections.abc import Sequence

from fastgeom._drivers.common.team import Team
from fastgeom._typing import Array

def map_halves(function: int, operands: Sequence[Array], table: Array | None, out: Array, team: Team) -> None: ...
