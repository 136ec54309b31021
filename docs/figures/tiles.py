"""The tiles of one transpose, coloured by core, in the input and in the output."""

import matplotlib.pyplot as plt
from matplotlib.patches import Rectangle

from fastgeom.tiling import plan_transpose

plan = plan_transpose((900, 1400), (1, 0), 4, cores=5)
(rows, columns), (height, width) = plan.shape, plan.tile
_, (before, after) = plt.subplots(1, 2, figsize=(8, 3.6), width_ratios=[2.42, 1])
for core, (start, stop) in enumerate(plan.ranges):
    for number in range(start, stop):
        across, down = divmod(number, -(-rows // height))
        corner = across * width, down * height
        size = min(width, columns - corner[0]), min(height, rows - corner[1])
        for axes, step in [(before, 1), (after, -1)]:
            tile = Rectangle(corner[::step], *size[::step], facecolor=f"C{core}", edgecolor="white", alpha=0.6)
            axes.add_patch(tile)
            axes.text(*tile.get_center(), number, ha="center", va="center")
before.set(xlim=(0, columns), ylim=(rows, 0), aspect="equal", title="input: 24 tiles on 5 cores")
after.set(xlim=(0, rows), ylim=(columns, 0), aspect="equal", title="output")
