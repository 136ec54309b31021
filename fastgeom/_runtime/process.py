"""Process information: whether this is a forked child, and its CPU quota."""

import functools
import itertools
import math
import os
import sys


def read_pseudo_file(path: str) -> str:
    """Return a file's text, or an empty string if it cannot be read."""
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def _started_as_fork() -> bool:
    if sys.platform != "linux":
        return False
    fields = read_pseudo_file("/proc/self/stat").rpartition(")")[2].split()
    forked_without_exec = 0x40
    return bool(fields and int(fields[6]) & forked_without_exec)


def _note_fork() -> None:
    global is_forked_child
    is_forked_child = True


@functools.cache
def cgroup_quota(membership: str = "/proc/self/cgroup", root: str = "/sys/fs/cgroup") -> float:
    """Return the CPU quota, in cores, that this process's cgroup and its ancestors allow."""
    processors = math.inf
    for line in read_pseudo_file(membership).splitlines() if sys.platform == "linux" else ():
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)  # versions 1 and 2
        parts = path.rstrip("/").split("/")
        # The mount may list the controllers in another order.
        mounts = {controllers, ",".join(sorted(controllers.split(","))), ",".join(reversed(controllers.split(",")))}
        for mount, depth in itertools.product(mounts, range(len(parts))):
            folder = os.path.join(root, mount, *parts[: depth + 1])
            match " ".join(read_pseudo_file(os.path.join(folder, name)) for name in names).split():
                case [quota, period] if quota.isdigit():
                    processors = min(processors, int(quota) / int(period))
    return processors


is_forked_child = _started_as_fork()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_note_fork)
