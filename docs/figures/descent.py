"""A box that descends on its target, under each loss."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import PolyCollection

import fastgeom

TARGET = np.array([6, 2, 4, 1.5, 0.6])
STARTS = [[5, 3.2, 2.5, 2.5, -0.2], [0, 0, 2, 1.2, -0.5]]


def outlines(boxes):
    return fastgeom.box_convert(boxes, "rotated", "quadri").reshape(-1, 4, 2)


def descend(box, mode, steps=600):
    path, momentum = [np.array(box, float)], 0
    for step in range(steps):
        gradient = fastgeom.box_iou_grad(path[-1], TARGET, mode=mode).grad1 * [3, 3, 1, 1, 0.2]
        momentum = 0.9 * momentum + gradient
        path.append(path[-1] + 0.04 * (1 - step / steps) * momentum / max(np.linalg.norm(momentum), 1e-9))
    return np.array(path)


_, panels = plt.subplots(1, 3, figsize=(9.5, 2.6))
runs = [("iou", 0, "IoU, overlapping"), ("iou", 1, "IoU, apart"), ("giou", 1, "GIoU, apart")]
for axes, (mode, start, title) in zip(panels, runs, strict=True):
    path = descend(STARTS[start], mode)[::30]
    axes.add_collection(PolyCollection(outlines(TARGET), color="0.85"))
    colours = plt.cm.viridis(np.linspace(0, 0.9, len(path)))
    axes.add_collection(PolyCollection(outlines(path), facecolors="none", edgecolors=colours))
    title += f": ends at {fastgeom.box_iou(path[-1], TARGET):.2f}"
    axes.set(xlim=(-2, 9), ylim=(-2, 5.5), aspect="equal", xticks=[], yticks=[], title=title)
