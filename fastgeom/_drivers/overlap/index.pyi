from fastgeom._drivers.common.boxes import Boxes
from fastgeom._typing import Array

def joint_bounds(boxes: Boxes) -> tuple[Array, Array]: ...
