"""Plane geometry for the conversions."""

import numpy as np

from fastgeom._conversion.arithmetic import Fields, as_numbers, at_least_zero, library_of, stack
from fastgeom._points.min_area_rectangles import min_area_rects
from fastgeom._typing import Array


def corners(rotated: Fields) -> Fields:
    x, y, width, height, angle = rotated
    xp = library_of(angle)
    cos, sin = xp.cos(angle), xp.sin(angle)
    along, across = at_least_zero(width) / 2, at_least_zero(height) / 2  # a negative size stays empty
    along_x, along_y, across_x, across_y = along * cos, along * sin, across * sin, across * cos
    x1, y1, x2, y2 = along_x + across_x, along_y - across_y, along_x - across_x, along_y + across_y  # to corners 1, 2
    return stack([x - x2, y - y2, x + x1, y + y1, x + x2, y + y2, x - x1, y - y1])


def enclosing_rectangle(quads: Array) -> Array:
    """Return the minimum-area rectangle, with its width along the side closest in direction to the first edge."""
    points = np.ascontiguousarray(quads.T).reshape(-1, 2)
    return min_area_rects(points, np.arange(0, len(points) + 1, 4, dtype=np.int64), np.float64, 1).T


def _within_a_turn(angle: Fields) -> Fields:
    """Reduce large angles through their sine and cosine: a remainder by a rounded pi would drift."""
    xp, is_large = library_of(angle), abs(angle) > 2 * np.pi
    if xp is np and not is_large.any():
        return angle
    return xp.where(is_large, xp.arctan2(xp.sin(angle), xp.cos(angle)), angle)


def _turned_back(rotated: Fields, angle: Fields, quarter_turns: Fields) -> Fields:
    x, y, width, height, _ = rotated
    sizes = library_of(angle).where(quarter_turns % 2 != 0, stack([height, width]), rotated[2:4])
    return stack([x, y, *sizes, angle - quarter_turns * (np.pi / 2)])


def long_side_first(rotated: Fields, lowest: float) -> Fields:
    """Return the same boxes with w >= h, and an angle from ``lowest`` to ``lowest + pi``."""
    angle, is_tall = _within_a_turn(rotated[4]), as_numbers(rotated[2] < rotated[3])
    half_turns = library_of(angle).floor((angle - is_tall * (np.pi / 2) - lowest) / np.pi)
    return _turned_back(rotated, angle, 2 * half_turns + is_tall)


def quarter_turned(rotated: Fields, is_negative: bool = False) -> Fields:
    """Return the same boxes with an angle that is not 0, and is at most pi / 2 in one direction."""
    xp, angle = library_of(rotated), _within_a_turn(rotated[4])
    quarter_turns = xp.floor(angle / (np.pi / 2)) + 1 if is_negative else xp.ceil(angle / (np.pi / 2)) - 1
    return _turned_back(rotated, angle, quarter_turns)
