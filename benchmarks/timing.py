"""Time calls against each other, and hold the outcome."""

import gc
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

THREADS = 2
BURST_SECONDS = 0.06
SLOW_SECONDS = 2.0  # a call this long is steady, and is timed only twice


@dataclass
class Timed:
    """The best time of a call, and what it returned."""

    seconds: float
    result: Any


@dataclass
class Row:
    """One line of the report. It compares as a speed-up, unless ``is_cost``. With ``is_memory``, it holds bytes."""

    workload: str
    seconds: float
    against: str
    other_seconds: float
    is_cost: bool = False
    is_memory: bool = False

    @property
    def ratio(self) -> float:
        return (
            self.seconds / self.other_seconds if self.is_cost or self.is_memory else self.other_seconds / self.seconds
        )


def burst(call: Callable[[], Any]) -> Timed:
    """Repeat a call for a moment. A call that returns a Timed has timed itself, in another process."""
    best, repeats, stop = Timed(math.inf, None), 1, time.perf_counter() + BURST_SECONDS
    while True:
        best.result = None  # so that freeing it is not timed
        start = time.perf_counter()
        for _ in range(repeats):
            best.result = call()
        end = time.perf_counter()
        seconds = (end - start) / repeats
        if isinstance(best.result, Timed):
            seconds, best.result = best.result.seconds, best.result.result
        best.seconds = min(best.seconds, seconds)
        if end > stop:
            return best
        if end - start < 1e-4:  # too short for the clock
            repeats *= 2


def race(calls: dict[str, Callable[[], Any] | None], rounds: int = 7) -> dict[str, Timed]:
    """Return each call's best time over alternating rounds. None stands for a peer that is not installed."""
    best: dict[str, Timed] = {}
    gc.collect()
    for turn in range(rounds):
        for name, call in calls.items():
            if call is None or (turn >= 2 and best[name].seconds > SLOW_SECONDS):
                continue
            time.sleep(0.02)  # the last contender's threads stop spinning
            timed = burst(call)
            if name not in best or timed.seconds < best[name].seconds:
                best[name] = timed
    return best


def speedups(workload: str, ours: Timed, times: dict[str, Timed], *peers: str) -> list[Row]:
    """Compare with each of the peers that ran."""
    return [Row(workload, ours.seconds, peer, times[peer].seconds) for peer in peers if peer in times]


def cost(workload: str, timed: Timed, against: str, other: Timed) -> Row:
    return Row(workload, timed.seconds, against, other.seconds, is_cost=True)
