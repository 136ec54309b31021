from fastgeom._drivers.common.boxes import Boxes
from fastgeom._drivers.common.team import Team
from fastgeom._typing import Array

def merge(boxes: Boxes, kept: Array, owners: Array, weights: Array | None, encloses: bool, team: Team) -> Array: ...
