"""The detections of six tiles, before and after merge_tiles."""

import matplotlib.pyplot as plt
import numpy as np
from large_image import detect
from matplotlib.collections import PolyCollection

import fastgeom

windows = [[x, y, x + 350, y + 300] for y in (0, 200) for x in (0, 275, 550)]
boxes, scores = zip(*map(detect, windows), strict=True)
numbers = np.repeat(range(len(windows)), [len(part) for part in boxes])
boxes, tiles = np.concatenate(boxes), np.array(windows)[numbers]
merged, _, _ = fastgeom.merge_tiles(boxes, np.concatenate(scores), tiles)
boxes[:, :2] += tiles[:, :2]

_, panels = plt.subplots(1, 2, figsize=(9, 2.9))
views = [(boxes, [f"C{k}" for k in numbers], "coloured by tile"), (merged, "black", "merged")]
for axes, (shown, colours, title) in zip(panels, views, strict=True):
    corners = fastgeom.box_convert(shown, "rotated", "quadri").reshape(-1, 4, 2)
    axes.add_collection(PolyCollection(corners, facecolors="none", edgecolors=colours))
    axes.set(xlim=(0, 900), ylim=(500, 0), aspect="equal", title=title)
