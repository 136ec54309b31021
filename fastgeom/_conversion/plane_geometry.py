"""Plane geometry for the conversions. Arrays are float64, with one field to a row."""

import numpy as np

from fastgeom._points.least_rectangles import rectangles_round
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
    points = np.ascontiguousarray(quads.T).reshape(-1, 2)
    return rectangles_round(points, np.arange(0, len(points) + 1, 4, dtype=np.int64), np.float64, 1).T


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


def quarter_turned(rotated: Array, is_negative: bool = False) -> Array:
    """Give the same boxes with an angle that is not 0, and is at most a quarter turn one way."""
    angle = _within_a_turn(rotated[4])
    quarter_turns = np.floor(angle / (np.pi / 2)) + 1 if is_negative else np.ceil(angle / (np.pi / 2)) - 1
    return _turned_back(rotated, angle, quarter_turns)
