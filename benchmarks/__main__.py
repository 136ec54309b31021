"""Time fastgeom beside whichever peers are installed, and write the tables and the chart for the docs.

Set MMCV_PYTHON and PYTORCH3D_PYTHON to the interpreters that have those, and FASTGEOM_TEST_DATA for the real data.
"""

import argparse
from pathlib import Path

from tqdm import tqdm

from benchmarks import (
    busy,
    cuboids,
    faults,
    half,
    importing,
    iou,
    layouts,
    lidar,
    report,
    scoring,
    sparse,
    training,
    transpose,
)

TIMED = {
    "iou": iou,
    "lidar": lidar,
    "cuboids": cuboids,
    "sparse": sparse,
    "training": training,
    "scoring": scoring,
    "transpose": transpose,
    "half": half,
    "import": importing,
    "layouts": layouts,
    "busy": busy,
}
GROUPS = [*TIMED, "faults"]


def timed_table(name: str) -> list[list[str]]:
    lines = [report.HEADER]
    for benchmark in tqdm(TIMED[name].BENCHMARKS, desc=name, leave=False):
        for row in benchmark():
            lines.append(report.cells(row))
            tqdm.write("{:62}{:>9}  {:30}{:>9}  {}".format(*lines[-1]))
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)} (default: all)")
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "docs" / "results")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"unknown groups: {', '.join(unknown)}")
    options.output.mkdir(parents=True, exist_ok=True)

    for name in options.groups or GROUPS:
        report.write_table(options.output / f"{name}.csv", timed_table(name) if name in TIMED else faults.table())
    report.draw_chart(options.output)
    if not options.groups:  # only a whole run has met every peer
        (options.output / "conditions.txt").write_text(report.conditions() + "\n", encoding="utf-8")
    print(report.conditions())


if __name__ == "__main__":
    main()
