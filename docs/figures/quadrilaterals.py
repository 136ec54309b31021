"""The sum behind the area that two quadrilaterals share."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.patches import Polygon

a = np.array([(0.5, 1.5), (5, 0.5), (6, 3.2), (1, 4.6)])
b = np.array([(2, 2.2), (7.5, 1.6), (5.5, 3), (6.5, 5.4)])
_, panels = plt.subplots(1, 3, figsize=(9, 2.9))
for axes in panels:
    for corners, colour, name in [(a, "gray", "A"), (b, "C0", "B")]:
        axes.add_patch(Polygon(corners, fill=False, edgecolor=colour))
        axes.text(*corners[3] + 0.1, name, color=colour)
    axes.set(aspect="equal", xlim=(0, 8), ylim=(0, 6), xticks=[], yticks=[])

shared = panels[0].add_patch(Polygon(b, facecolor="#cfe3f3", zorder=0))
shared.set_clip_path(Polygon(a, transform=panels[0].transData))
panels[0].set(title="The shared area")
for axes, edge_a, title, colour in [
    (panels[1], a[[0, 1]], "Opposite directions: added", "C2"),
    (panels[2], a[[3, 2]], "The same direction: subtracted", "C3"),
]:
    edge_b = b[[0, 3]]
    x = np.linspace(max(edge_a[0, 0], edge_b[0, 0]), min(edge_a[1, 0], edge_b[1, 0]))
    axes.fill_between(x, np.interp(x, *edge_a.T), np.interp(x, *edge_b.T), color=colour, alpha=0.3)
    for edge in (edge_a, edge_b):
        axes.plot(*edge.T, color=colour, linewidth=2)
    axes.set(title=title)
