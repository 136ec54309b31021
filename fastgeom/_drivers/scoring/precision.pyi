from fastgeom._drivers.common.team import Team
from fastgeom._typing import Array

def average_precision(
    verdicts: Array, starts: Array, label_counts: Array, recall_levels: Array, team: Team
) -> tuple[Array, Array]: ...
