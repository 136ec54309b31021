"""Print KITTI's table for a folder of label files and one of result files."""

import argparse
import math
import re
import sys
from pathlib import Path

import numpy as np

import fastgeom

FORM = "class truncation occlusion alpha x1 y1 x2 y2 h w l x y z ry"


def files_of(folder):
    """Return each frame's file. Results often lie in a folder named data, and names may lack their leading zeros."""
    for place in (Path(folder), Path(folder, "data")):
        paths = sorted(place.glob("[!.]*.[tT][xX][tT]"))
        files = {path.stem.lstrip("0"): path for path in paths}
        if len(files) < len(paths):
            sys.exit(f"{place} has two files for one frame")
        if files:
            return files
    sys.exit(f"{folder} holds no .txt files")


def read(files, has_scores):
    """Return each line's frame, its class, and its numbers. A label may end in a score too, which is not used."""
    frames, names, rows, count = [], [], [], 14 + has_scores
    for frame, path in files.items():
        for place, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
            if not (words := re.findall(r'[^\s,;"]+', line)):
                continue
            try:
                numbers = [float(word) for word in words[1:]]
            except ValueError:
                numbers = []
            if not (count <= len(numbers) <= 15 and all(map(math.isfinite, numbers))):
                sys.exit(f"{path}, line {place}: expected {FORM}{' score' * has_scores}, got {line!r}")
            frames.append(frame)
            names.append(words[0])
            rows.append(numbers[:count])
    return frames, names, np.reshape(rows, (-1, count))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("labels", help="a folder with a file for each frame")
parser.add_argument("results", help="the same, with a score at the end of each line")
parser.add_argument("--split", type=Path, help="a list of the frames to score; by default, every frame that has labels")
options = parser.parse_args()
labelled, results = files_of(options.labels), files_of(options.results)
listed = [name.lstrip("0") for name in options.split.read_text("utf-8-sig").split()] if options.split else labelled
if unknown := {*listed, *results} - labelled.keys():
    sys.exit(f"{options.labels} has no file for {len(unknown)} of the frames, such as {min(unknown).zfill(6)}")
if lacking := set(listed) - results.keys():
    sys.exit(
        f"{options.results} has no file for {len(lacking)} of the frames, such as {min(lacking).zfill(6)}. Pass "
        "--split with the frames to score, and give one with no detections an empty file"
    )
truth_images, truth_labels, true = read({frame: labelled[frame] for frame in listed}, False)
images, labels, found = read({frame: results[frame] for frame in listed}, True)
has_image_boxes = (found[:, 5:7] > found[:, 3:5]).all(1).any()  # a LiDAR detector may write zeros or -1
has_alphas = (found[:, 2] != -10).all()
try:
    report = fastgeom.metrics.evaluate_kitti(
        fastgeom.box_convert(found[:, 7:14], "kitti_camera", "3d"),
        found[:, 14],
        fastgeom.box_convert(true[:, 7:14], "kitti_camera", "3d"),
        images=images,
        labels=labels,
        truth_images=truth_images,
        truth_labels=truth_labels,
        image_boxes=found[:, 3:7] if has_image_boxes else None,
        truth_image_boxes=true[:, 3:7],
        truncation=true[:, 0],
        occlusion=true[:, 1],
        alphas=found[:, 2] if has_alphas else None,
        truth_alphas=true[:, 2] if has_alphas else None,
    )
except ValueError as error:
    sys.exit(str(error))
print(report)
