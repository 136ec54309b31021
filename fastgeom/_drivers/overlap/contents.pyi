from fastgeom._drivers.common.boxes import Boxes
from fastgeom._typing import Array

def fill_contents(boxes: Boxes, out: Array) -> None: ...
