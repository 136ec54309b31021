"""The angle and corner rules."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.patches import Arc, Polygon, Rectangle

_, (box, concave, crossing) = plt.subplots(1, 3, figsize=(9, 3.6))
FILL = {"facecolor": "#cfe3f3", "edgecolor": "#2a7ab0"}

angle = 0.5
along, across = np.array([np.cos(angle), np.sin(angle)]), np.array([-np.sin(angle), np.cos(angle)])
box.add_patch(Rectangle((2, 3.5), 6, 3, angle=np.degrees(angle), rotation_point="center", **FILL))
box.plot([5, 9.5], [5, 5], ":", color="gray")
box.add_patch(Arc((5, 5), 4, 4, theta2=np.degrees(angle)))
box.text(7.1, 5.65, "angle")
for label, reach in [("w / 2", 3 * along), ("h / 2", 1.5 * across)]:
    box.annotate("", 5 + reach, (5, 5), arrowprops={"arrowstyle": "->", "shrinkA": 0, "shrinkB": 0})
    box.text(*(5 + reach * (1 + 0.9 / np.hypot(*reach))), label, ha="center", va="center")
box.text(4.8, 4.7, "cx, cy", ha="right")
box.set(title="rotated: clockwise, y down", xlabel="x", ylabel="y")

for axes, title, corners, counted in [
    (concave, "concave: its true area", [(1.5, 2), (8.5, 2), (4.5, 4.5), (2.5, 8.5)], [0, 1, 2, 3]),
    (crossing, "self-crossing: the convex shape", [(2, 2), (8, 3), (2.5, 8), (8.5, 7.5)], [0, 1, 3, 2]),
]:
    axes.add_patch(Polygon(np.array(corners)[counted], facecolor=FILL["facecolor"]))
    axes.add_patch(Polygon(corners, fill=False, edgecolor=FILL["edgecolor"]))
    for number, corner in enumerate(corners, 1):
        axes.text(*corner, number, ha="center", va="center", bbox={"boxstyle": "circle", "fc": "white"})
    axes.set(title=title)

for axes in (box, concave, crossing):
    axes.set(xlim=(0, 10), ylim=(10, 0), aspect="equal", xticks=[], yticks=[])
