"""A synthetic LiDAR scan of x, y, z, intensity, with rings on the ground and nine cars."""

import numpy as np

_rng = np.random.default_rng(4)
_bearings = np.linspace(0, 2 * np.pi, 9, endpoint=False) + _rng.uniform(0, 0.4, 9)
_centres = _rng.uniform(7, 20, 9) * np.exp(1j * _bearings)
cars = np.column_stack([_centres.real, _centres.imag, np.tile([0.2, 4.5, 2, 1.5], (9, 1)), _rng.uniform(-3, 3, 9)])

_rings = np.outer(np.geomspace(3, 24, 18), np.exp(1j * np.linspace(0, 2 * np.pi, 700))).ravel()
_hits = _rng.uniform(-0.5, 0.5, (9, 250, 3)) * cars[:, None, 3:6]
_places = _centres[:, None] + (_hits[..., 0] + 1j * _hits[..., 1]) * np.exp(1j * cars[:, 6:])
_xy, _z = np.r_[_rings, _places.ravel()], np.r_[np.zeros(_rings.size), _hits[..., 2].ravel() + 0.95]
scan = np.column_stack([_xy.real, _xy.imag, _z, _rng.random(_z.size)]).astype(np.float32)
