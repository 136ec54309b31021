"""The names that pickles hold."""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import TypeVar

_Class = TypeVar("_Class", bound=type)


def public_in(module: str) -> Callable[[_Class], _Class]:
    """Make a class pickle under its public name, so that the private module that defines it is free to move."""

    def rename(result_type: _Class) -> _Class:
        result_type.__module__ = module
        return result_type

    return rename


def publish(module: str) -> None:
    """Apply ``public_in`` to everything that a module exports. A saved model may refer to its layers and functions."""
    for name in sys.modules[module].__all__:
        getattr(sys.modules[module], name).__module__ = module


def keep_old_name(result_type: type, module: str) -> None:
    """Let old pickles find a class in a private module that no longer exists."""
    setattr(sys.modules.setdefault(module, ModuleType(module)), result_type.__name__, result_type)
