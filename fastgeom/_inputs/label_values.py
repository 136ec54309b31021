"""What one label stands for: an integer, a string or bytes."""

import datetime
import enum
import math
import os
from typing import Any, Final

import numpy as np

from fastgeom._inputs.arrays import check_not_missing
from fastgeom._typing import Array

RULE: Final = "must hold integers, whole-valued floats, strings, enums, paths, UUIDs or dates"


def plain_value(label: Any) -> Any:
    """An enum's member stands for its value, and a path, a UUID or a time for its text. Others stay as they are."""
    if type(label) in (int, str):
        return label
    if isinstance(label, tuple):
        return tuple(map(plain_value, label))
    if isinstance(label, enum.Enum):
        return plain_value(label.value)
    if isinstance(label, os.PathLike):
        return os.fspath(label)
    if isinstance(label, datetime.datetime) and label.tzinfo is not None:  # polars and Arrow hand over UTC
        label = label.astimezone(datetime.timezone.utc).replace(tzinfo=None)
    if isinstance(label, datetime.date | np.datetime64):
        return str(times_as_text(np.array(getattr(label, "asm8", label), "M8")))  # asm8 keeps pandas' nanoseconds
    if type(label).__name__ == "UUID":  # uuid is slow to import
        return str(label)
    return label.item() if isinstance(label, np.generic) and not isinstance(label, np.timedelta64) else label


def times_as_text(times: Array) -> Array:
    """The shortest text that loses nothing, so that equal times are equal whatever their unit."""
    return np.datetime_as_string(times, "auto")


def checked_value(name: str, label: Any) -> int | str | bytes:
    check_not_missing(name, label)
    value = plain_value(label)
    if isinstance(value, str | bytes):
        return value
    if not isinstance(value, int | float | np.floating):
        raise TypeError(f"{name} {RULE}, got {label!r}")
    if not (isinstance(value, int) or (math.isfinite(value) and value == int(value))):
        raise ValueError(f"{name} {RULE}, got {label!r}")
    return int(value)
