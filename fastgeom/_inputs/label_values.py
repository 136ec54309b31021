"""Conversion of one label to an integer, a string or bytes."""

import datetime
import enum
import itertools
import math
import os
import re
from collections.abc import Collection, Mapping
from typing import Any, Final

import numpy as np

from fastgeom._inputs.arrays import check_not_missing
from fastgeom._typing import Array

RULE: Final = "must hold integers, whole-valued floats, strings, enums, paths, UUIDs or dates"


def plain_value(label: Any) -> Any:
    """Convert an enum member to its value, and a path, a UUID or a time to text. Return others unchanged."""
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
    """Format times as the shortest lossless text, so that equal times compare equal whatever their unit."""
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


def check_spelled_alike(values_by_set: Mapping[str, Collection[Any]]) -> None:
    """Reject a label that appears in the other set only with a different spelling."""
    for (name, values), (other_name, others) in itertools.permutations(values_by_set.items()):
        if lacked := set(values).difference(others):
            spellings = {_spelling(label): label for label in others}
            if twins := [label for label in lacked if _spelling(label) in spellings]:
                label = min(twins)
                raise ValueError(
                    f"{name} has {label!r} where {other_name} has {spellings[_spelling(label)]!r}, so they could never "
                    "match; spell them the same way, or pass numbers if they really differ"
                )


def _spelling(label: int | str | bytes) -> int | str:
    """Normalise case, outer spaces, separators and file suffixes. Single letters keep their case."""
    if isinstance(label, int):
        return label
    text = (label.decode(errors="surrogateescape") if isinstance(label, bytes) else label).strip().lstrip("\ufeff")
    if len(text) == 1:
        return text
    text = re.sub(r"\.(png|jpe?g|tiff?|bmp|webp|txt|bin|pcd)$", "", text.casefold())
    return re.sub(r"[\s_-]", " ", re.sub(r"(?<=[^\W\d_])[\s_-]+(?=[^\W\d_])", "", text))
