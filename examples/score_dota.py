"""Print DOTA's table for a folder of label files and one of Task 1 results."""

import argparse
import math
import re
import sys
from pathlib import Path

import fastgeom


def number(word):
    if not math.isfinite(value := float(word)):
        raise ValueError(word)
    return value


def label(image, words):
    if len(words) not in (9, 10) or not re.search(r"[^\d.+-]", words[8]):
        raise ValueError
    return image, words[8], [*map(number, words[:8])], len(words) == 10 and number(words[9]) != 0


def detection(name, words):
    if len(words) != 10:
        raise ValueError
    return words[0], re.sub("(?i)^task1_", "", name), [*map(number, words[2:])], number(words[1])


def read(folder, parse, form):
    """Return the names of a folder's files, and four columns with an entry for each line."""
    paths, rows = sorted(Path(folder).glob("[!.]*.[tT][xX][tT]")), []
    if not paths:
        sys.exit(f"{folder} holds no .txt files")
    for path in paths:
        for place, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
            words = [word.strip('"') for word in re.findall(r"[^\s,;]+", line)]
            if words and not re.match(r"(?i)(imagesource|gsd|acquisition)", words[0]):  # a label file's header
                try:
                    rows.append(parse(path.stem, words))
                except ValueError:
                    sys.exit(f"{path}, line {place}: expected {form}, got {line!r}")
    return {path.stem for path in paths}, [[row[column] for row in rows] for column in range(4)]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("labels", help="a folder with a file for each image")
parser.add_argument("results", help="a folder with a file Task1_<class>.txt for each class")
options = parser.parse_args()
known, (truth_images, truth_labels, truth, difficult) = read(options.labels, label, "x1 y1 ... y4 class [difficult]")
_, (images, labels, boxes, scores) = read(options.results, detection, "image score x1 y1 ... y4")
if unknown := set(images) - known:
    sys.exit(f"{options.labels} has no label file for {len(unknown)} of the results' images, such as {min(unknown)!r}")
groups = {"images": images, "labels": labels, "truth_images": truth_images, "truth_labels": truth_labels}
try:
    print(fastgeom.metrics.evaluate(boxes, scores, truth, kind="quadri", ignore=difficult, **groups))
except ValueError as error:
    sys.exit(str(error))
