"""Data sets to score."""

import numpy as np

from fastgeom.metrics import evaluate
from helpers import scenes, scoring_oracles


def data_set(rng, kind, count=240):
    """Images 0 and 6 and classes 0 and 4 are on one side only, and class 3 is all ignored. Scores tie often."""
    if kind == "integers":  # whose IoUs tie, and often lie exactly on a threshold
        truth, boxes = (
            np.column_stack([rng.integers(0, 3, (n, 2)), rng.integers(3, 6, (n, 2)), np.zeros(n)])
            for n in (count // 2, count)
        )
    else:
        truth = scenes.detections(rng, kind, count // 2, span=30)
        truth[:, [0, 2] if kind == "xyxy" else 0] += 0.01  # so that the empty shapes are not padding
        boxes = np.tile(truth, (2, 1)) + rng.normal(0, 0.2, (count, truth.shape[1])) * rng.random((count, 1))
    truth_images, truth_labels = rng.integers(0, 6, count // 2), rng.integers(0, 4, count // 2)
    images, labels = (
        np.where(one == 0, spare, one).tolist() * 2 for one, spare in [(truth_images, 6), (truth_labels, 4)]
    )
    order, ignore = np.argsort(images, kind="stable"), (rng.random(count // 2) < 0.2) | (truth_labels == 3)
    found = boxes[order], rng.integers(0, 20, count) / 20, truth, np.array(images)[order], np.array(labels)[order]
    return scoring_oracles.DataSet(*found, truth_images, truth_labels, ignore)


def score(data, kind, **options):
    return evaluate(**data._asdict(), kind=kind.replace("integers", "rotated"), **options)
