"""The choice of instruction set, and how many threads a call gets."""

import functools
import importlib.util
import itertools
import math
import os
import sys
from typing import Final

import numpy as np

from fastgeom._drivers.common import cpu, dispatch, team
from fastgeom._inputs.options import choice, integer
from fastgeom._kernels.instruction_sets import INSTRUCTION_SETS, X86_FEATURES, InstructionSet

__version__ = "0.2.0"

# More threads than this many to a processor only slow a call down, and enough of them abort the process.
_THREADS_PER_PROCESSOR: Final = 4
_HAS_OMP_NUM_THREADS: Final = bool(os.environ.get("OMP_NUM_THREADS"))


def _can_run(instruction_set: InstructionSet) -> bool:
    needed = instruction_set.saved_registers
    places = (X86_FEATURES[feature] for feature in instruction_set.features)
    return cpu.saved_registers() & needed == needed and all(
        cpu.cpuid(leaf)[register] >> bit & 1 for leaf, register, bit in places
    )


def _is_built(name: str) -> bool:
    return importlib.util.find_spec(f"fastgeom._kernels.{name}") is not None  # a universal2 build has only the baseline


SUPPORTED_ISAS: Final = {name: _can_run(needs) and _is_built(name) for name, needs in INSTRUCTION_SETS.items()}
_isa = ""


def use_isa(name: str) -> None:
    """Load one instruction set's kernels. Even importing them needs a processor that can run them."""
    global _isa
    if not choice("FASTGEOM_ISA", name, SUPPORTED_ISAS):
        features = ", ".join(INSTRUCTION_SETS[name].features).upper()
        raise ImportError(f"FASTGEOM_ISA={name} needs a CPU with {features}, and a build for x86-64 alone")
    dispatch.select(importlib.import_module(f"fastgeom._kernels.{name}").table)
    _isa = name


def _read(path: str) -> str:
    """Give the text of a Linux pseudo-file, or nothing where there is no such file."""
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def _started_as_fork() -> bool:
    if sys.platform != "linux":
        return False
    fields = _read("/proc/self/stat").rpartition(")")[2].split()
    forked_without_exec = 0x40
    return bool(fields and int(fields[6]) & forked_without_exec)


def _note_fork() -> None:
    global _is_forked_child
    _is_forked_child = True


@functools.cache
def cgroup_quota(membership: str = "/proc/self/cgroup", root: str = "/sys/fs/cgroup") -> float:
    """Give the processors' worth of time that this process's cgroup and all above it allow."""
    processors = math.inf
    for line in _read(membership).splitlines() if sys.platform == "linux" else ():
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)  # versions 1 and 2
        parts = path.rstrip("/").split("/")
        # The mount may list the controllers in another order.
        mounts = {controllers, ",".join(sorted(controllers.split(","))), ",".join(reversed(controllers.split(",")))}
        for mount, depth in itertools.product(mounts, range(len(parts))):
            folder = os.path.join(root, mount, *parts[: depth + 1])
            match " ".join(_read(os.path.join(folder, name)) for name in names).split():
                case [quota, period] if quota.isdigit():
                    processors = min(processors, int(quota) / int(period))
    return processors


def team_size(threads: int | None, worth_splitting: bool = True) -> int:
    """Check a ``threads`` argument, and give the number of threads to run on."""
    if threads is not None:
        threads = integer("threads", threads, 1)
    # In a forked child OpenMP waits for ever on threads that only the parent has.
    if not worth_splitting or _is_forked_child or not team.openmp_date or threads == 1:
        return 1
    if threads is None:
        threads = team.max_threads()
        # PyTorch sets OpenMP's maximum by itself, to the cores that it sees, so only a larger number shows a wish.
        if not _HAS_OMP_NUM_THREADS and threads <= _processors():
            threads = math.ceil(min(threads, team.usable_processors(), cgroup_quota()))
    return min(threads, _THREADS_PER_PROCESSOR * _processors())


def team_for(threads: int | None, worth_splitting: bool = True, is_brief: bool = False) -> team.Team:
    """Check a ``threads`` argument. A number is obeyed; the default team stands down while the machine is busy.

    A call that ``is_brief``, a few milliseconds at most, is then also planned for one thread, which is cheaper.
    """
    if is_brief and threads is None and team.is_backing_off():
        return team.ALONE
    size = team_size(threads, worth_splitting)
    return team.ALONE if size == 1 else team.Team(size, is_optional=threads is None)


@functools.cache
def _processors() -> int:
    return os.cpu_count() or 1


def show_config() -> None:
    """Print the version, the instruction set, OpenMP's status and the number of threads.

    Examples
    --------
    >>> fastgeom.show_config()  # doctest: +ELLIPSIS
    fastgeom: ...
    NumPy: ...
    instruction set: ...
    OpenMP: ...
    threads: ...
    """
    available = ", ".join(name for name, supported in SUPPORTED_ISAS.items() if supported)
    print(f"fastgeom: {__version__}")
    print(f"NumPy: {np.__version__}")
    print(f"instruction set: {_isa} (available: {available})")
    print(f"OpenMP: {f'yes ({team.openmp_date})' if team.openmp_date else 'no (this build is serial)'}")
    print(f"threads: {team_size(None)}{' (a forked child is serial)' if _is_forked_child else ''}")


_is_forked_child = _started_as_fork()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_note_fork)
use_isa(os.environ.get("FASTGEOM_ISA") or [name for name, supported in SUPPORTED_ISAS.items() if supported][-1])
