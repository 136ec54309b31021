"""Suppress, merge and score the output of a noisy detector, on 200 synthetic aerial images."""

import time

import numpy as np

import fastgeom

rng = np.random.default_rng(0)

# The truth: 50 objects to an image. A box is cx, cy, w, h, angle, with the angle in radians.
truth = rng.uniform([0, 0, 30, 15, -np.pi], [1024, 1024, 90, 35, np.pi], (10_000, 5))
truth_images, truth_labels = np.arange(10_000) // 50, rng.choice(["plane", "ship", "vehicle"], 10_000)

# The detector finds each object about ten times, and is less sure of its worse boxes.
found = rng.integers(len(truth), size=100_000)
noise = rng.uniform(0.7, 1.5, len(found))
boxes = truth[found] + rng.normal(0, [3, 3, 4, 2, 0.08], (len(found), 5)) * noise[:, None]
scores, images, labels = rng.uniform(0.7, 1, len(found)) * 0.7 / noise, truth_images[found], truth_labels[found]

start = time.perf_counter()
kept, owner = fastgeom.box_nms(boxes, scores, 0.1, labels=(images, labels), return_owner=True)
merged = fastgeom.merge_boxes(boxes, kept, owner, weights=scores)
groups = {"images": images[kept], "labels": labels[kept], "truth_images": truth_images, "truth_labels": truth_labels}
after_nms = fastgeom.metrics.evaluate(boxes[kept], scores[kept], truth, protocol="coco", **groups)
after_merging = fastgeom.metrics.evaluate(merged, scores[kept], truth, protocol="coco", **groups)
milliseconds = (time.perf_counter() - start) * 1e3

print(f"NMS keeps {len(kept):,} of {len(boxes):,} detections:\n\n{after_nms}\n")
print(f"With each kept box replaced by the mean of those that it suppressed:\n\n{after_merging}\n")
print(f"All of that took {milliseconds:.0f} ms.")
