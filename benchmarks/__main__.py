"""Time fastgeom beside whichever peers are installed, and write the tables and the chart for the docs.

Set MMCV_PYTHON and PYTORCH3D_PYTHON to the interpreters that have those, and FASTGEOM_TEST_DATA for the real data.
"""

import argparse
import importlib
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from benchmarks import report, summary

# Each group is a module of its name, imported only if it runs: a machine with a GPU may lack the others' peers.
GEOMETRY_GROUPS = [
    "iou",
    "lidar",
    "cuboids",
    "sparse",
    "axis_aligned",
    "training",
    "scoring",
    "layouts",
    "busy",
    "faults",
]
USUAL_GROUPS = [
    *GEOMETRY_GROUPS,
    "polygons",
    "clouds",
    "lidar_scores",
    "features",
    "sparse_convolution",
    "one_line",
    "scaling",
    "transpose",
    "half",
    "importing",
]
GROUPS = [*USUAL_GROUPS, "gpu", "gpu_features", "gpu_models"]


def lines_of(name: str) -> Iterator[list[str]]:
    group = importlib.import_module(f"benchmarks.{name}")
    if name == "faults":
        yield from group.table()
        return
    yield report.HEADER
    for benchmark in tqdm(group.BENCHMARKS, desc=name, leave=False):
        for cells in map(report.cells, benchmark()):
            tqdm.write("{:62}{:>9}  {:30}{:>9}  {}".format(*cells))
            yield cells


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)} (default: all but those of the GPU)")
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "docs" / "results")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"unknown groups: {', '.join(unknown)}")
    options.output.mkdir(parents=True, exist_ok=True)

    for name in options.groups or USUAL_GROUPS:
        report.write_table(options.output / f"{name}.csv", lines_of(name))
    summary.write_summary(options.output)
    if not options.groups:  # only a whole run has met every peer
        report.write_conditions(options.output / "conditions.txt")
    print(report.conditions())


if __name__ == "__main__":
    main()
