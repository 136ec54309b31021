"""The tables and the chart that the docs show."""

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
# For each job's bar: its table, and how its workload's name starts.
CHARTED = {
    "IoU of rotated boxes": ("iou", "IoU of 1,000 x 1,000"),
    "NMS of rotated boxes": ("sparse", "NMS of 20,000"),
    "COCO mAP of rotated boxes": ("scoring", "COCO mAP"),
    "IoU of polygons": ("polygons", "300 x 300 polygons of 64"),
    "Points in 3D boxes": ("lidar", "LiDAR sweep: point list"),
    "Rotated RoI align, both passes": ("features", "2,000 rotated RoIs, forward and backward"),
    "Voxels": ("clouds", "A sweep in pillars"),
    "Farthest points": ("clouds", "4,096 farthest"),
}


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


def draw_chart(folder: Path) -> None:
    """Chart one workload of each job against its fastest peer. A peer with another answer is left out."""
    from matplotlib.figure import Figure

    bars: dict[str, tuple[float, str]] = {}
    for job, (group, workload) in CHARTED.items():
        table = folder / f"{group}.csv"
        for line in csv.DictReader(table.read_text(encoding="utf-8").splitlines() if table.exists() else []):
            is_peer = "speed" in line["Ratio"] and not re.search("differs|one thread", line["Against"])
            if is_peer and line["Workload"].startswith(workload):
                bar = float(line["Ratio"].split("x")[0].replace(",", "")), line["Against"]
                bars[job] = min(bar, bars.get(job, bar))
    chart = Figure(figsize=(7.5, 0.7 + 0.32 * len(bars)), layout="constrained")
    axes = chart.subplots()
    ratios = np.array([ratio for ratio, _ in bars.values()])
    axes.barh(list(bars), ratios - 1, left=1, log=True, color=["#2a7ab0" if one >= 1 else "#c0504d" for one in ratios])
    for place, (ratio, peer) in enumerate(bars.values()):
        axes.text(1.1 * max(ratio, 1), place, f"{figure(ratio)}x {peer}", va="center")
    axes.set_xlim(ratios.min(initial=1), 6 * ratios.max(initial=1))
    axes.margins(y=0.01)
    axes.set_xlabel("times the speed of the fastest peer with the same answer")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    chart.savefig(folder / "speedups.png", dpi=110)
