"""Draw the README's picture, overview.png, from seeded synthetic data. Run it as a script to write the file."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from lidar_scan import cars, scan
from matplotlib.collections import PolyCollection

import fastgeom

rng = np.random.default_rng(2)
moored = [[32 + 27 * k, 48 + 5 * k, 68, 18, -1.1] for k in range(6)]
truth = np.array([*moored, [55, 135, 84, 26, 0.35], [150, 160, 64, 22, -0.5], [55, 178, 52, 18, 0.1]])
errors = rng.normal(0, 1, (len(truth), 8, 5))
boxes = (truth[:, None] + errors * [1.8, 1.8, 4, 1.5, 0.06]).reshape(-1, 5)
scores = np.exp(-np.square(errors).mean(axis=2)).ravel()

kept = boxes[fastgeom.box_nms(boxes, scores, iou_threshold=0.3)]
_, iou = fastgeom.best_overlap(kept, truth)
owner = fastgeom.points_in_boxes_part(scan, cars)


def draw(axes, rows, **style):
    corners = fastgeom.box_convert(rows, "rotated", "quadri").reshape(-1, 4, 2)
    axes.add_collection(PolyCollection(corners, **style))


figure, (raw, clean, lidar) = plt.subplots(1, 3, figsize=(9.6, 3.55), layout="constrained")
for axes in raw, clean:
    draw(axes, truth, facecolors="0.87")
    axes.set(xlim=(0, 200), ylim=(200, 0))
draw(raw, boxes, facecolors="none", edgecolors="C1", linewidths=0.7)
draw(clean, kept, facecolors="none", edgecolors="C0", linewidths=1.6)
for (x, y, _, _, angle), value in zip(kept, iou, strict=True):
    clean.text(x, y, f"{value:.2f}", ha="center", va="center", rotation=-np.degrees(angle))

lidar.scatter(*scan[:, :2].T, s=1.5, linewidths=0, c=[f"C{k + (k > 6)}" if k >= 0 else "0.75" for k in owner])
draw(lidar, fastgeom.box_convert(cars, "3d", "rotated"), facecolors="none", edgecolors="black", linewidths=0.7)
lidar.set(xlim=(-22, 22), ylim=(-22, 22))

raw.set_title(f"{len(boxes)} detections of {len(truth)} objects")
clean.set_title("After NMS, with each box's IoU")
lidar.set_title("LiDAR points in 3D boxes")
for axes in raw, clean, lidar:
    axes.set(aspect="equal", xticks=[], yticks=[])

if __name__ == "__main__":
    figure.savefig(Path(__file__).with_suffix(".png"), dpi=110)
