"""Points in boxes, voxels and ball queries on one scan."""

import matplotlib.pyplot as plt
import numpy as np
from lidar_scan import cars, scan

import fastgeom

owner = fastgeom.points_in_boxes_part(scan, cars)
voxels = fastgeom.voxelize(scan, (1.5, 1.5, 4), bounds=(-24, -24, -1, 24, 24, 3), max_points=32)
offsets, members = fastgeom.points_in_balls(scan, scan[fastgeom.farthest_points(scan, 24)], 3)

_, (left, middle, right) = plt.subplots(1, 3, figsize=(9, 3.4), sharex=True, sharey=True)
left.scatter(*scan[:, :2].T, s=1, c=[f"C{k}" if k >= 0 else "lightgray" for k in owner])
middle.scatter(*voxels.mean(scan)[:, :2].T, s=12, marker="s", c=np.diff(voxels.offsets))
right.scatter(*scan[members, :2].T, s=1, c=np.repeat(np.arange(24) % 10, np.diff(offsets)), cmap="tab10")
for axes, title in [(left, "points in boxes"), (middle, "voxels"), (right, "balls around farthest points")]:
    axes.set(aspect="equal", title=title)
