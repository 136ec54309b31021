"""The names that pickles hold."""

from collections.abc import Callable
from typing import TypeVar

_Class = TypeVar("_Class", bound=type)


def public_in(module: str) -> Callable[[_Class], _Class]:
    """Make a class pickle under its public name, so that the private module that defines it is free to move."""

    def rename(result_type: _Class) -> _Class:
        result_type.__module__ = module
        return result_type

    return rename
