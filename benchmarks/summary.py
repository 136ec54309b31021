"""The short table and the chart that the docs show. Both are drawn from the full tables."""

import csv
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

# Each row's name, its group, and how its workload's name starts. The chart has the first few.
HEADLINES = [
    ("IoU of 1,000 x 1,000 rotated boxes", "iou", "IoU of 1,000 x 1,000"),
    ("NMS of 20,000 rotated boxes", "sparse", "NMS of 20,000"),
    ("COCO mAP of 97,660 rotated boxes", "scoring", "COCO mAP"),
    ("IoU of 300 x 300 polygons", "polygons", "300 x 300 polygons of 64"),
    ("Points of a sweep in 81 boxes", "lidar", "LiDAR sweep: point list"),
    ("Rotated RoI align, with backward", "features", "2,000 rotated RoIs, forward and backward"),
    ("A sweep in pillars", "clouds", "A sweep in pillars"),
    ("4,096 farthest points", "clouds", "4,096 farthest"),
    ("IoU of 1,000 x 1,000 quadrilaterals", "iou", "IoU of the same, given as quadrilaterals"),
    ("IoU of 1,000 x 1,000 axis-aligned boxes", "axis_aligned", "Axis-aligned IoU, 1,000"),
    ("IoU of 300 x 300 cuboids", "cuboids", "IoU of 300 x 300 crowded"),
    ("IoU of 1,000 pairs of polygons with 1,000 corners", "polygons", "1,000 aligned pairs"),
    ("IoU loss of 1,024 pairs, with backward", "training", "IoU loss of 1,024"),
    ("NMS of 8 rotated boxes", "sparse", "NMS of 8 boxes"),
    ("NMS of 100 axis-aligned boxes", "axis_aligned", "Axis-aligned NMS of 100 detections"),
    ("NMS of 10,000 crowded axis-aligned boxes, at 0.9", "axis_aligned", "Axis-aligned NMS of 10,000 crowded"),
    ("nuScenes scores of 6,019 frames", "lidar_scores", "nuScenes"),
    ("KITTI scores of 3,769 frames", "lidar_scores", "KITTI"),
    ("Deformable convolution, with backward", "features", "Deformable convolution, forward and backward"),
    ("Deformable attention, with backward", "features", "Deformable attention, forward and backward"),
    ("SECOND's sparse backbone", "sparse_convolution", "SECOND's sparse backbone"),
    ("3 nearest neighbours of 16,384 points", "clouds", "3 nearest of 4,096"),
    ("Transpose of 4,096 x 4,096 float32", "transpose", "float32 of shape (4096, 4096)"),
    ("Square root of 2**24 float16", "half", "sqrt"),
]
CHARTED = 8
#: A row that is timed against anything else compares fastgeom with itself, or with a limit such as a copy.
PEERS = (
    "AB3DMOT|boxmot|faster-coco-eval|fpsample|hotcoco|mmcv|NumPy|nuscenes-devkit|OpenCV|OpenPCDet|powerboxes|pykdtree|"
    "PyTorch|pytorch3d|SciPy|shapely|spconv|supervision|torch"
)


class Result(NamedTuple):
    gain: float  # the peer's time or memory over ours
    workload: str
    ours: str
    peer: str
    group: str


def rounded(value: float) -> str:
    """Two significant digits: ratios move by a third between runs."""
    return f"{float(f'{value:.2g}'):,g}"


def results_in(folder: Path) -> list[Result]:
    """Return every comparison with a peer that gave the same answer."""
    results = []
    for table in sorted(folder.glob("*.csv")):
        for row in csv.DictReader(table.read_text(encoding="utf-8").splitlines()):
            if re.match(PEERS, row.get("Against", "")) and "differs" not in row["Against"]:
                ratio = max(float(row["Ratio"].split("x")[0].replace(",", "")), 0.005)  # a table rounds less to 0.00
                gain = ratio if row["Ratio"].endswith("speed") else 1 / ratio
                results.append(Result(gain, row["Workload"], row["fastgeom"], row["Against"], table.stem))
    return results


def headlines(results: list[Result]) -> list[Result]:
    """Return each headline's result against its fastest peer."""
    timings = [one for one in results if not one.ours.endswith("MB")]
    return [
        min(found)._replace(workload=name)
        for name, group, start in HEADLINES
        if (found := [one for one in timings if one.group == group and one.workload.startswith(start)])
    ]


def write_summary(folder: Path) -> None:
    """Write the headlines and every other loss as summary.csv, and the chart."""
    results = results_in(folder)
    chosen = headlines(results)
    shown = {(one.gain, one.group) for one in chosen}
    losses = [one for one in results if one.gain < 1 and (one.gain, one.group) not in shown]
    with (folder / "summary.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["Workload", "fastgeom", "Best peer", "Peer / fastgeom", "Group"])
        for one in chosen + losses:
            number, unit = one.ours.split()
            ours = f"{rounded(float(number.replace(',', '')))} {unit}"
            writer.writerow([one.workload, ours, one.peer, f"{rounded(one.gain)}x", one.group])
    draw_chart(folder, chosen[:CHARTED])


def draw_chart(folder: Path, bars: list[Result]) -> None:
    from matplotlib.figure import Figure

    chart = Figure(figsize=(7.5, 0.7 + 0.32 * len(bars)), layout="constrained")
    axes = chart.subplots()
    ratios = np.array([bar.gain for bar in bars])
    axes.barh(
        [bar.workload for bar in bars],
        ratios - 1,
        left=1,
        log=True,
        color=["#2a7ab0" if one >= 1 else "#c0504d" for one in ratios],
    )
    for place, bar in enumerate(bars):
        axes.text(1.1 * max(bar.gain, 1), place, f"{rounded(bar.gain)}x {bar.peer}", va="center")
    axes.set_xlim(ratios.min(initial=1), 6 * ratios.max(initial=1))
    axes.margins(y=0.01)
    axes.set_xlabel("times the speed of the fastest peer with the same answer")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    chart.savefig(folder / "speedups.png", dpi=110)
