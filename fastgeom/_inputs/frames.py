"""Data frames and their columns, from pandas, polars, Arrow or any library that looks like them."""

from collections.abc import Hashable
from typing import Any


def is_frame(value: object) -> bool:
    return hasattr(value, "columns") and len(getattr(value, "shape", ())) == 2


def is_column(value: object) -> bool:
    """Whether it has one axis, whatever NumPy makes of its items. Arrow's columns state no shape."""
    return hasattr(value, "__array__") and len(getattr(value, "shape", (None,))) == 1


def columns_of(frame: Any) -> list[Any]:
    """Return each column with its own dtype. A common dtype would round large integers if any column is float."""
    by_position = getattr(frame, "iloc", frame)
    # `columns` holds their names, or in Arrow the columns themselves.
    return [by_position[:, k] if isinstance(one, Hashable) else one for k, one in enumerate(frame.columns)]


def names_of(frame: Any) -> tuple[str, ...]:
    return tuple(map(str, frame.column_names if hasattr(type(frame), "column_names") else frame.columns))
