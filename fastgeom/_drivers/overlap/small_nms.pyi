from fastgeom._typing import Array

MAX_BOXES: int

def suppress_few(
    boxes: Array,
    scores: Array,
    labels: Array | None,
    layout: int,
    measure: int,
    threshold: float | Array,
    max_keep: int,
    owners: Array | None,
) -> Array: ...
