from fastgeom._drivers.clouds.tree import Forest
from fastgeom._drivers.common.team import Team
from fastgeom._typing import Array

def fill_samples(forest: Forest, start: int, skips_copies: bool, out: Array, team: Team) -> None: ...
