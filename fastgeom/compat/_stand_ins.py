"""Helpers for both ``install`` functions: stubs for compiled modules, and patching of spawned processes."""

import importlib
import importlib.abc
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
    """A stub module that has every public name. Names that were not supplied raise when called."""

    def __init__(self, name: str, message: Callable[[str], str]) -> None:
        super().__init__(name)
        self.__spec__ = ModuleSpec(name, None)  # with no loader, mmengine still sees that nothing is compiled
        self._message = message

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith("_"):
            raise AttributeError(name)
        return missing(name, self._message)


def load_or_stand_in(name: str, message: Callable[[str], str]) -> bool:
    """Return whether a compiled module loads. If it does not, install a stub for it."""
    try:
        return not isinstance(importlib.import_module(name), StandIn)
    except ImportError as error:
        if not isinstance(error, ModuleNotFoundError):  # usually built for another PyTorch or CUDA
            warnings.warn(f"{name} does not load, so fastgeom stands in for it: {error}", stacklevel=3)
    sys.modules[name] = StandIn(name, message)
    return False


def put_module(name: str, **members: Any) -> None:
    """Make a module that ``import`` finds, within its package if that is imported."""
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(members, __spec__=ModuleSpec(name, None))
    package, _, last = name.rpartition(".")
    if package in sys.modules:
        setattr(sys.modules[package], last, module)


class FallbackFinder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """The last finder in ``sys.meta_path``. It supplies modules that were never built, by name suffix."""

    def __init__(self, modules: dict[str, dict[str, Any]]) -> None:
        self.modules = modules

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        ending = next((one for one in self.modules if f".{name}".endswith(f".{one}")), None)
        return None if ending is None else ModuleSpec(name, self, loader_state=ending)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        vars(module).update(self.modules[module.__spec__.loader_state])


def repeat_in_spawned_children(install: Callable[[], None]) -> None:
    """Make spawned processes, such as DataLoader workers, call ``install``. They unpickle this dict at startup."""
    importlib.import_module("multiprocessing").current_process()._config[install.__module__] = _OnUnpickling(install)


def _install_in_child(install: Callable[[], None]) -> "_OnUnpickling":
    install()
    return _OnUnpickling(install)  # the child passes the same dictionary on to its own children


class _OnUnpickling:
    def __init__(self, install: Callable[[], None]) -> None:
        self.install = install

    def __reduce__(self) -> tuple[Any, ...]:
        return _install_in_child, (self.install,)
