"""Plane geometry for the conversions. Arrays are float64, with one field to a row."""

import itertools

import numpy as np

from fastgeom._typing import Array


def corners(rotated: Array) -> Array:
    x, y, width, height, angle = rotated
    cos, sin = np.cos(angle), np.sin(angle)
    along, across = (np.maximum(size, 0) / 2 for size in (width, height))  # a negative size stays empty
    result = []
    for u, v in [(-along, -across), (along, -across), (along, across), (-along, across)]:
        result += [x + (u * cos - v * sin), y + (u * sin + v * cos)]
    return np.array(result)


def enclosing_rectangle(quads: Array) -> Array:
    """Give the rectangle of least area, with its width as near as can be to the direction of the first edge."""
    origin = quads[0] + 1j * quads[1]
    points = quads[::2] + 1j * quads[1::2] - origin
    least, best = np.full(origin.shape, np.inf), np.ones_like(origin)
    for i, j in itertools.combinations(range(4), 2):  # one of its sides passes through two corners
        direction = points[j] - points[i]
        length = np.abs(direction)
        direction = np.divide(direction, length, out=np.ones_like(direction), where=length > 1e-300)
        turned = points * direction.conj()
        area = np.ptp(turned.real, axis=0) * np.ptp(turned.imag, axis=0)
        least, best = np.minimum(area, least), np.where(area < least, direction, best)
    quarter_turns = np.rint(np.angle(points[1] * best.conj()) / (np.pi / 2)).astype(int)
    best = best * np.array([1, 1j, -1, -1j])[quarter_turns % 4]
    turned = points * best.conj()
    (left, bottom), (right, top) = (pick([turned.real, turned.imag], axis=1) for pick in (np.min, np.max))
    centre = origin + best * ((left + right) / 2 + 1j * (bottom + top) / 2)
    return np.array([centre.real, centre.imag, right - left, top - bottom, np.angle(best)])


def _within_a_turn(angle: Array) -> Array:
    """Reduce large angles through their sine and cosine: a remainder by a rounded pi would drift."""
    angle, is_large = angle.copy(), np.abs(angle) > 2 * np.pi
    angle[is_large] = np.arctan2(np.sin(angle[is_large]), np.cos(angle[is_large]))
    return angle


def _turned_back(rotated: Array, angle: Array, quarter_turns: Array) -> Array:
    x, y, width, height, _ = rotated
    sizes = np.where(quarter_turns % 2, [height, width], [width, height])
    return np.array([x, y, *sizes, angle - quarter_turns * (np.pi / 2)])


def long_side_first(rotated: Array, lowest: float) -> Array:
    """Give the same boxes with w >= h, and an angle from ``lowest`` to a half turn more."""
    angle, is_tall = _within_a_turn(rotated[4]), rotated[2] < rotated[3]
    half_turns = np.floor((angle - is_tall * (np.pi / 2) - lowest) / np.pi)
    return _turned_back(rotated, angle, 2 * half_turns + is_tall)


def quarter_turned(rotated: Array) -> Array:
    """Give the same boxes with an angle above 0, and at most a quarter turn."""
    angle = _within_a_turn(rotated[4])
    return _turned_back(rotated, angle, np.ceil(angle / (np.pi / 2)) - 1)
