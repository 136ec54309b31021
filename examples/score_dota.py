"""Print DOTA's table for a folder of label files and one of Task 1 results."""

import argparse
from pathlib import Path

import numpy as np

import fastgeom


def lines_of(folder):
    """Give each line of ten words, after its file's name. The headers of label files have fewer."""
    paths = sorted(Path(folder).glob("*.txt"))
    if not paths:
        raise argparse.ArgumentTypeError(f"{folder} holds no .txt files")
    rows = [[path.stem, *line.split()] for path in paths for line in path.read_text(encoding="utf-8").splitlines()]
    return np.array([row for row in rows if len(row) == 11]).reshape(-1, 11)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("labels", type=lines_of)  # image, four corners, class, difficult
parser.add_argument("results", type=lines_of)  # Task1_class, image, score, four corners
options = parser.parse_args()
truth, found = options.labels, options.results
report = fastgeom.metrics.evaluate(
    found[:, 3:].astype(float),
    found[:, 2].astype(float),
    truth[:, 1:9].astype(float),
    kind="quadri",
    images=found[:, 1],
    labels=[name.removeprefix("Task1_") for name in found[:, 0]],
    truth_images=truth[:, 0],
    truth_labels=truth[:, 9],
    ignore=truth[:, 10] != "0",
)
print(report)
