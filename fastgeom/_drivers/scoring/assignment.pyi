from fastgeom._drivers.common.team import Team
from fastgeom._drivers.scoring.candidates import Candidates
from fastgeom._typing import Array

def assign(
    near: Candidates,
    row_parts: Array | None,
    column_parts: Array | None,
    row_headings: Array,
    column_headings: Array,
    team: Team,
) -> tuple[Array, Array, Array]: ...
