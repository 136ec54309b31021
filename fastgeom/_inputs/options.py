"""Validation of scalar options."""

import operator
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")


def choice(name: str, value: str, choices: Mapping[str, T]) -> T:
    """Look up an option that is one of a few words."""
    try:
        return choices[value]
    except (KeyError, TypeError):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}") from None


def integer(name: str, value: Any, minimum: int, maximum: int | None = None) -> int:
    """Convert an integer of any type, and check its range."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, got {value!r}") from None
    if number < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {number}")
    if maximum is not None and number > maximum:
        raise ValueError(f"{name} must be at most {maximum}, got {number}")
    return number


def flag(name: str, value: Any) -> bool:
    """Validate a bool. Reject values that are merely truthy, such as a mode passed as ``aligned``."""
    if type(value) is bool or value is None or isinstance(value, int | np.integer | np.bool_):
        return bool(value)
    raise TypeError(f"{name} must be True or False, got {value!r}")
