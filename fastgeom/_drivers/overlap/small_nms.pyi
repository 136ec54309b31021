from fastgeom._drivers.common.boxes import Boxes
from fastgeom._typing import Array

def are_few(count: int, pair_cost: float) -> bool: ...
def suppress_if_few(value: object, spec: object, scores: object, threshold: object, padding: float) -> Array | None: ...
def clean_detections(value: object, spec: object, scores: object, threshold: object) -> Boxes | None: ...
def suppress_few(
    boxes: Boxes,
    scores: Array,
    labels: Array | None,
    measure: int,
    threshold: float | Array,
    max_keep: int,
    owners: Array | None,
) -> Array: ...
