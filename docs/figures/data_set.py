"""Synthetic labels, and a detector that is better at some classes than at others."""

import numpy as np

rng = np.random.default_rng(0)
names = np.array(["plane", "ship", "vehicle"])
number, truth_images = rng.integers(3, size=600), rng.integers(20, size=600)
truth = rng.uniform([0, 0, 30, 15, -2], [1024, 1024, 80, 30, 2], (600, 5))
seen = rng.integers(600, size=1500)
error = rng.exponential(1 + number[seen])
boxes = truth[seen] + rng.normal(0, [1, 1, 1, 0.5, 0.02], (1500, 5)) * error[:, None]
scores, difficult = np.exp(-error / 4) * rng.uniform(0.6, 1, 1500), rng.random(600) < 0.1
first = np.unique(seen, return_index=True)[1]  # as if after NMS
boxes, scores, truth_labels = boxes[first], scores[first], names[number]
images, labels = truth_images[seen[first]], truth_labels[seen[first]]
