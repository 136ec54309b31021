from collections.abc import Sequence

from fastgeom._drivers.common.team import Team
from fastgeom._typing import Array
from fastgeom.tiling import TransposePlan

def run_plan(x: Array, out: Array, plan: TransposePlan, strides: Sequence[int], is_large: bool, team: Team) -> str: ...
def run_whole(view: Array, out: Array) -> None: ...
