from typing import Any

import numpy as np

from fastgeom._drivers.common.boxes import Boxes
from fastgeom._drivers.common.team import Team
from fastgeom._typing import Array

class OverlapSearch:
    def __init__(
        self,
        first: Boxes,
        first_labels: Array | None,
        second: Boxes | None,
        second_labels: Array | None,
        measure: int,
        team: Team,
    ) -> None: ...
    def fill_best(self, columns: Array, values: Array) -> None: ...
    def pairs(self, threshold: float, max_pairs: int, dtype: np.dtype[Any]) -> tuple[Array, Array, Array] | None: ...
