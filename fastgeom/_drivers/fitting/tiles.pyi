from fastgeom._drivers.common.boxes import Boxes
from fastgeom._drivers.common.team import Team
from fastgeom._typing import Array

def move_out_of_tiles(
    boxes: Boxes, tiles: Boxes, images: Array, image_count: int, margin: float, moved: Array, team: Team
) -> tuple[Array, Array, bool]: ...
