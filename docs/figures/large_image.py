"""The objects of a 900 x 500 image, and a simulated detector that sees one tile of it at a time."""

import numpy as np

import fastgeom

_rng = np.random.default_rng(1)
_places = np.indices((9, 3)).reshape(2, -1).T * 100 + _rng.uniform(35, 65, (27, 2))
truth = np.column_stack([_places, _rng.uniform([45, 15, -2], [70, 30, 2], (27, 3))])
truth = np.vstack([truth, [450, 370, 760, 30, 0.06], [340, 450, 260, 36, -0.1]])


def detect(window):
    """Return a noisy box for the visible part of each object, in the window's coordinates, and the scores."""
    rng = np.random.default_rng(window)
    x1, y1, x2, y2 = window
    x, y, width, height, angle = truth.T[:, :, None]
    along, across = np.tile(np.linspace(-0.5, 0.5, 200), 2), np.repeat([-0.5, 0.5], 200)
    outlines = (along * width + 1j * across * height) * np.exp(1j * angle) + (x - x1) + 1j * (y - y1)
    outlines = np.stack([outlines.real, outlines.imag], axis=-1)
    parts = [one[((one > 0) & (one < [x2 - x1, y2 - y1])).all(axis=1)] for one in outlines]
    boxes = fastgeom.min_area_rect([part for part in parts if len(part) > 60])
    boxes = boxes[boxes[:, 2:4].min(axis=1) > 4]  # a detector misses slivers
    return boxes + rng.normal(0, [0.5, 0.5, 1, 1, 0.003], boxes.shape), rng.uniform(0.5, 1, len(boxes))
