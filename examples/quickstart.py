"""A first look at fastgeom."""

import time

import numpy as np

import fastgeom

fastgeom.show_config()

# Rows are cx, cy, w, h, angle, with the angle in radians.
labels = [[50, 50, 40, 20, 0.3], [120, 80, 30, 30, 0.0]]
detections = [[52, 49, 38, 22, 0.35], [120, 80, 30, 30, np.pi / 4], [300, 300, 10, 10, 0.0]]
print("\nIoU of 2 labels with 3 detections:")
print(fastgeom.box_iou_rotated(labels, detections).round(3))

boxes = np.random.default_rng(0).uniform([0, 0, 20, 20, -3], [20, 20, 100, 100, 3], (1000, 5))
start = time.perf_counter()
iou = fastgeom.box_iou_rotated(boxes, boxes)
print(f"\n{np.count_nonzero(iou):,} overlapping pairs in {(time.perf_counter() - start) * 1e3:.1f} ms")
