"""Ways to cut a count into contiguous ranges."""

import itertools
from typing import Final

from fastgeom._inputs.options import integer
from fastgeom._typing import Ranges

# A plan lists every core, so their number needs a limit.
MAX_CORES: Final = 2**20


def core_count(cores: int) -> int:
    return integer("cores", cores, 1, MAX_CORES)


def ceil_div(count: int, divisor: int) -> int:
    return -(-count // divisor)


def ceiling_ranges(count: int, cores: int) -> Ranges:
    """Assign ceil(count / cores) consecutive items to each core, until none are left."""
    share = ceil_div(count, cores)
    return tuple([(min(core * share, count), min(core * share + share, count)) for core in range(cores)])


def balanced_ranges(count: int, cores: int) -> Ranges:
    """Assign floor(count / cores) consecutive items to each core, and one more to the first count % cores."""
    share, extra = divmod(count, cores)
    return tuple(itertools.pairwise(core * share + min(core, extra) for core in range(cores + 1)))


def cores_for(count: int, share: int, threads: int) -> int:
    """Return the number of ranges of about ``share`` items: 1, or else rounded up to a multiple of ``threads``."""
    cores = ceil_div(count, share)
    return cores if cores == 1 else min(ceil_div(cores, threads) * threads, MAX_CORES)
