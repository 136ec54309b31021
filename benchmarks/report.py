"""The full tables of results, and the conditions that they were measured under."""

import csv
import os
import platform
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from benchmarks import peers, workloads
from benchmarks.timing import THREADS, Row
from fastgeom._runtime import isa, process

HEADER = ["Workload", "fastgeom", "Against", "Its time", "Ratio"]


def duration(seconds: float) -> str:
    scale, unit = next(
        (scale, unit) for scale, unit in [(1, "s"), (1e3, "ms"), (1e6, "µs")] if seconds * scale >= 1 or unit == "µs"
    )
    return f"{figure(seconds * scale)} {unit}"


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}" if value >= 1 else f"{value:.2f}"


def cells(row: Row) -> list[str]:
    if row.is_memory:
        ours, theirs = (f"{figure(size / 1e6)} MB" for size in (row.seconds, row.other_seconds))
        return [row.workload, ours, row.against, theirs, f"{figure(row.ratio)}x the memory"]
    return [
        row.workload,
        duration(row.seconds),
        row.against,
        duration(row.other_seconds),
        f"{figure(row.ratio)}x {'the time' if row.is_cost else 'the speed'}",
    ]


def write_table(path: Path, lines: Iterable[list[str]]) -> None:
    """Replace a table's rows. After a skipped peer, missing data or a failed check, those that did not run stay."""
    old = list(csv.reader(path.read_text(encoding="utf-8").splitlines())) if path.exists() else []
    new: list[list[str]] = []
    is_whole = False
    try:
        new.extend(lines)  # it keeps the lines before an error
        is_whole = not has_skipped()
    finally:
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(new if is_whole else updated(old, new))


def updated(old: list[list[str]], new: list[list[str]]) -> list[list[str]]:
    """A timing is known by its workload and its peer, and any other row by its first cell."""

    def key(row: list[str]) -> tuple[str, ...]:
        return (row[0], row[2].partition(" (")[0]) if len(row) == len(HEADER) else (row[0],)

    rows, place, measured = list(new), 0, list(map(key, new))
    for row in old:
        if key(row) in measured:
            place = list(map(key, rows)).index(key(row)) + 1
        else:
            rows.insert(place, row)
            place += 1
    return rows


def has_skipped() -> bool:
    return None in peers.versions.values() or bool(workloads.missing_data)


def write_conditions(path: Path) -> None:
    """Rows that stayed keep the conditions that they were measured under."""
    paragraphs, older = [conditions()], "Rows that this run skipped are older. "
    if has_skipped() and path.exists():
        paragraphs.append(older + path.read_text(encoding="utf-8").strip().rpartition(older)[2])
    path.write_text("\n\n".join(paragraphs) + "\n", encoding="utf-8")


def conditions() -> str:
    model = re.search(r"model name\s*: (.*)", process.read_pseudo_file("/proc/cpuinfo"))
    found = ", ".join(f"{name} {version}" for name, version in peers.versions.items() if version and "." not in name)
    missing = ", ".join(name for name, version in peers.versions.items() if not version)
    lacking = ", ".join(sorted(workloads.missing_data))
    return (
        f"Measured on {THREADS} threads of {model[1] if model else platform.processor()} with {os.cpu_count()} cores "
        f"({isa.current} kernels), {platform.system()}, Python {platform.python_version()}, "
        f"NumPy {np.__version__}. Peers: {found or 'none'}."
        + (f" Skipped, as not installed: {missing}." if missing else "")
        + (f" Synthetic or skipped, for lack of real data: {lacking}." if lacking else "")
    )
