"""How many threads a call gets."""

import functools
import math
import os
from typing import Final

from fastgeom._drivers.common import backoff, team
from fastgeom._inputs.options import integer
from fastgeom._runtime import process

# More threads than this many to a processor only slow a call down, and enough of them abort the process.
_THREADS_PER_PROCESSOR: Final = 4
_HAS_OMP_NUM_THREADS: Final = bool(os.environ.get("OMP_NUM_THREADS"))


def team_size(threads: int | None, worth_splitting: bool = True) -> int:
    """Check a ``threads`` argument, and return the number of threads to run on."""
    if threads is not None:
        threads = integer("threads", threads, 1)
    # In a forked child OpenMP waits for ever on threads that only the parent has.
    if not worth_splitting or process.is_forked_child or not team.openmp_date or threads == 1:
        return 1
    if threads is None:
        threads = team.max_threads()
        # PyTorch sets OpenMP's maximum to the cores that it sees, so only a larger number is the user's choice.
        if not _HAS_OMP_NUM_THREADS and threads <= _processors():
            threads = math.ceil(min(threads, team.usable_processors(), process.cgroup_quota()))
    return min(threads, _THREADS_PER_PROCESSOR * _processors())


def team_for(threads: int | None, worth_splitting: bool = True, is_brief: bool = False) -> team.Team:
    """Return the thread team for a call. An explicit count is obeyed; the default backs off on a busy machine.

    A call that ``is_brief``, a few milliseconds at most, is then also planned for one thread, which is cheaper.
    """
    if threads is None and (not worth_splitting or (is_brief and backoff.backoff_seconds() > 0)):
        return team.ALONE
    size = team_size(threads, worth_splitting)
    return team.ALONE if size == 1 else team.Team(size, is_optional=threads is None)


@functools.cache
def _processors() -> int:
    return os.cpu_count() or 1
