"""What both ``install`` functions need: a module in the place of a compiled one, and a way into spawned processes."""

import importlib
import sys
import warnings
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn


def missing(name: str, message: Callable[[str], str]) -> Callable[..., NoReturn]:
    def operator(*_arguments: Any, **_options: Any) -> NoReturn:
        raise NotImplementedError(message(name))

    operator.__name__ = operator.__qualname__ = name
    return operator


class StandIn(ModuleType):
    """Has every name that a client looks for. One that was not given raises when it is called."""

    def __init__(self, name: str, message: Callable[[str], str]) -> None:
        super().__init__(name)
        self.__spec__ = ModuleSpec(name, None)  # with no loader, mmengine still sees that nothing is compiled
        self._message = message

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith("_"):
            raise AttributeError(name)
        return missing(name, self._message)


def load_or_stand_in(name: str, message: Callable[[str], str]) -> bool:
    """Tell whether a compiled module loads. If not, put a stand-in in its place."""
    try:
        return not isinstance(importlib.import_module(name), StandIn)
    except ImportError as error:
        if not isinstance(error, ModuleNotFoundError):  # usually built for another PyTorch or CUDA
            warnings.warn(f"{name} does not load, so fastgeom stands in for it: {error}", stacklevel=3)
    sys.modules[name] = StandIn(name, message)
    return False


def repeat_in_spawned_children(install: Callable[[], None]) -> None:
    """A spawned process, such as a data loader's worker, unpickles this dictionary before its task."""
    importlib.import_module("multiprocessing").current_process()._config[install.__module__] = _OnUnpickling(install)


def _install_in_child(install: Callable[[], None]) -> "_OnUnpickling":
    install()
    return _OnUnpickling(install)  # the child passes the same dictionary on to its own children


class _OnUnpickling:
    def __init__(self, install: Callable[[], None]) -> None:
        self.install = install

    def __reduce__(self) -> tuple[Any, ...]:
        return _install_in_child, (self.install,)
