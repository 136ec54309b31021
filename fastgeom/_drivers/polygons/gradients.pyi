from fastgeom._drivers.common.boxes import Boxes
from fastgeom._drivers.common.team import Team
from fastgeom._typing import Array

def fill_area_gradients(own: Boxes, other: Boxes, of_shared: Array, of_own: Array, team: Team) -> None: ...
