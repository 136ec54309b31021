from fastgeom._drivers.common.boxes import Boxes
from fastgeom._drivers.common.team import Team
from fastgeom._typing import Array
from fastgeom.tiling._iou import IouSchedule

def overlap(
    first: Boxes,
    second: Boxes,
    measure: int,
    aligned: bool,
    out: Array,
    is_zeroed: bool,
    schedule: IouSchedule | None,
    team: Team,
    gradients: tuple[Array, Array] | None = None,
) -> None: ...
