"""Arguments that are one number or one word."""

import operator
from collections.abc import Mapping
from typing import Any, Final, TypeVar

import numpy as np

T = TypeVar("T")


class Layout:
    """What the numbers in a row mean, with the values of ``Layout`` in ``_kernels/table.pxd``."""

    ROTATED: Final = 0
    ROTATED_ANTICLOCKWISE: Final = 1
    QUADRI: Final = 2
    BOX_FROM_BOTTOM: Final = 3
    BOX_FROM_CENTER: Final = 4
    FOOTPRINT: Final = 5


MODES: Final = {"iou": 0, "iof": 1, "ios": 2, "intersection": 3}
GIOU: Final = 4
COLUMNS: Final = {"rotated": 5, "quadri": 8, "3d": 7}
Z_ORIGINS: Final = {"bottom": Layout.BOX_FROM_BOTTOM, "center": Layout.BOX_FROM_CENTER}


def choice(name: str, value: str, choices: Mapping[str, T]) -> T:
    """Look up an option that is one of a few words."""
    try:
        return choices[value]
    except (KeyError, TypeError):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}") from None


def integer(name: str, value: Any, least: int, most: int | None = None) -> int:
    """Convert an integer of any type, and check its range."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, got {value!r}") from None
    if number < least:
        raise ValueError(f"{name} must be at least {least}, got {number}")
    if most is not None and number > most:
        raise ValueError(f"{name} must be at most {most}, got {number}")
    return number


def flag(name: str, value: Any) -> bool:
    """Refuse what is merely truthy, such as a mode in the place of ``aligned``."""
    if type(value) is bool or value is None or isinstance(value, int | np.integer | np.bool_):
        return bool(value)
    raise TypeError(f"{name} must be True or False, got {value!r}")


def rotated_layout(clockwise: bool) -> int:
    return Layout.ROTATED if clockwise is True or flag("clockwise", clockwise) else Layout.ROTATED_ANTICLOCKWISE


def layout_3d(z_origin: str, bev: bool = False) -> int:
    layout = choice("z_origin", z_origin, Z_ORIGINS)
    return Layout.FOOTPRINT if flag("bev", bev) else layout


def layout_of(kind: str, z_origin: str, bev: bool) -> int:
    return choice("kind", kind, {"rotated": Layout.ROTATED, "quadri": Layout.QUADRI, "3d": layout_3d(z_origin, bev)})
