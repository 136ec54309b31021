from collections.abc import Sequence

from fastgeom._typing import Array

def map_halves(function: int, operands: Sequence[Array], table: Array | None, out: Array, threads: int) -> None: ...
