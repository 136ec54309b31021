"""The limit on results and working lists that can grow as the product of two inputs."""

import sys
from typing import Any, Final

from fastgeom._inputs.options import integer

MAX_PAIRS: Final = 100_000_000


def pair_limit(max_pairs: Any) -> int:
    return min(integer("max_pairs", max_pairs, 0), sys.maxsize)


def too_many_pairs(max_pairs: int, pairs: str, advice: str) -> ValueError:
    return ValueError(f"more than max_pairs={max_pairs:,} {pairs}; {advice}, or raise max_pairs")
