from fastgeom._typing import Array

def suppress(
    boxes: Array,
    scores: Array,
    labels: Array | None,
    layout: int,
    measure: int,
    threshold: float,
    max_keep: int,
    owners: Array | None,
    threads: int,
) -> Array: ...
