from typing import Any

from fastgeom._inputs.kinds import BoxSpec
from fastgeom._typing import Array

class Boxes:
    rows: Array
    spec: BoxSpec
    source: object
    numbers: Array
    pair_cost: float
    def __init__(self, rows: Array, spec: BoxSpec, source: object = None) -> None: ...
    def with_rows(self, rows: Array) -> Boxes: ...
    def __len__(self) -> int: ...
    def __getitem__(self, key: Any) -> Boxes: ...

def clean_boxes(value: object, spec: BoxSpec, max_rows: int = ...) -> Boxes | None: ...
