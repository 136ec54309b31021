"""The outlines of four words, and a mask in which a simulated model found three of them and one false word."""

import numpy as np

import fastgeom


def _word(x, y, bend):
    turns = np.linspace(-1, 1, 7) * bend - np.pi / 2
    outline = np.r_[(60 / bend + 9) * np.exp(1j * turns), (60 / bend - 9) * np.exp(1j * turns[::-1])] + 60j / bend
    return np.column_stack([outline.real + x, outline.imag + y])


truth = [
    _word(75, 20, 1.1),
    _word(75, 70, 0.5),
    [[170, 15], [250, 25], [246, 55], [206, 50], [200, 95], [162, 90]],
    [[222, 70], [262, 66], [266, 102], [226, 106]],
]
_rng = np.random.default_rng(3)
_seen = [np.add(one, _rng.normal(0, 1.5, np.shape(one))) for one in truth[:3]] + [[[20, 98], [50, 100], [45, 112]]]
_pixels = np.indices((120, 280))[::-1].reshape(2, -1).T
mask = (fastgeom.points_in_boxes_part(_pixels, _seen, kind="polygon") >= 0).reshape(120, 280).astype(np.uint8)
