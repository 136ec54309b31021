from fastgeom._drivers.common.team import Team
from fastgeom._typing import Array

def list_pairs(
    centres: Array,
    order: Array | None,
    keys: Array,
    rows: Array | None,
    window: Array,
    is_from_input: bool,
    chunk: int,
    lists_centres: bool,
    team: Team,
) -> tuple[Array, Array, Array, Array]: ...
