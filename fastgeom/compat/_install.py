"""Putting fastgeom's functions into ``mmcv.ops``.

mmcv-lite has all of that package's Python, and lacks only the compiled module that it imports, ``mmcv._ext``.
"""

import importlib
import importlib.util
import sys
import warnings
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Final, NoReturn

from fastgeom.compat import kitti
from fastgeom.compat._replacements import ALWAYS, WITHOUT_EXTENSION

_CLIENTS: Final = ("mmdet", "mmrotate", "mmdet3d")
_EXTENSION: Final = "mmcv._ext"
_KITTI_KERNELS: Final = "mmdet3d.evaluation.functional.kitti_utils.rotate_iou"
# These modules of mmcv.ops fall back to tensor code by themselves.
_WITH_FALLBACK: Final = ("bias_act", "filtered_lrelu", "fused_bias_leakyrelu", "upfirdn2d")


def install() -> None:
    """Make ``mmcv.ops`` use fastgeom, and work on top of ``mmcv-lite``. Call it before importing mmcv's clients.

    The geometry in ``mmcv.ops`` is replaced by :mod:`fastgeom.compat.mmcv`'s, and MMDetection3D's KITTI evaluator
    gets :func:`~fastgeom.compat.kitti.rotate_iou_gpu_eval`. With a compiled mmcv, nothing else changes. With mmcv-lite,
    the rest of :mod:`fastgeom.compat.mmcv` takes its place too, also within mmcv's own layers, and every other compiled
    operator raises ``NotImplementedError`` when it is called. A second call does nothing. A process that
    ``multiprocessing`` starts later repeats the call by itself.

    Raises
    ------
    RuntimeError
        If mmdet, mmrotate or mmdet3d is already imported.
    ModuleNotFoundError
        If neither mmcv-lite nor mmcv is installed.
    """
    if sys.modules.get(_KITTI_KERNELS) is kitti:
        return
    if early := [name for name in _CLIENTS if name in sys.modules]:
        raise RuntimeError(
            f"fastgeom.compat.install() must come before the import of {' and '.join(early)}, which would keep mmcv's "
            "own functions; move the call up, and in a notebook restart the kernel"
        )
    if importlib.util.find_spec("mmcv") is None:
        raise ModuleNotFoundError("fastgeom.compat.install() needs mmcv: pip install mmcv-lite", name="mmcv")

    ours = importlib.import_module("fastgeom.compat.mmcv")
    is_compiled = _load_extension()
    functions = {name: getattr(ours, name) for name in (ALWAYS if is_compiled else ALWAYS + WITHOUT_EXTENSION)}
    ops = importlib.import_module("mmcv.ops")
    if not is_compiled:
        for name in WITHOUT_EXTENSION:  # some layers call their autograd Function's `apply`, and not its public name
            if isinstance(owner := getattr(getattr(ops, name), "__self__", None), type):
                owner.apply = staticmethod(functions[name])  # type: ignore[attr-defined]
        functions = {name: _missing(name) for name in ops.__all__ if _needs_extension(getattr(ops, name))} | functions
        for name in ("get_compiler_version", "get_compiling_cuda_version"):  # for mmcv's report on the environment
            functions[name] = lambda: "n/a"
    _replace({id(getattr(ops, name)): function for name, function in functions.items() if hasattr(ops, name)})
    sys.modules[_KITTI_KERNELS] = kitti

    # A spawned process, such as a worker of mmrotate's evaluator, unpickles this dictionary before its task.
    importlib.import_module("multiprocessing").current_process()._config["fastgeom"] = _InstallOnUnpickling()


def _load_extension() -> bool:
    """Tell whether mmcv's compiled module loads. If not, put a stand-in in its place."""
    try:
        return not isinstance(importlib.import_module(_EXTENSION), _MissingExtension)
    except ImportError as error:
        if not isinstance(error, ModuleNotFoundError):  # usually built for another PyTorch or CUDA
            warnings.warn(f"mmcv's compiled operators do not load, so it runs as mmcv-lite: {error}", stacklevel=3)
    sys.modules[_EXTENSION] = _MissingExtension(_EXTENSION)
    return False


def _missing(name: str) -> Callable[..., NoReturn]:
    def operator(*_arguments: Any, **_options: Any) -> NoReturn:
        raise NotImplementedError(f"mmcv's operator {name} needs a compiled mmcv: fastgeom does not supply it")

    operator.__name__ = operator.__qualname__ = name
    return operator


class _MissingExtension(ModuleType):
    """Has every name that ``mmcv.ops`` looks for as it is imported."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.__spec__ = ModuleSpec(name, None)  # with no loader, mmengine still sees that nothing is compiled

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith("_"):
            raise AttributeError(name)
        return _missing(name)


def _needs_extension(operator: Any) -> bool:
    """Many such functions would fail sooner, on a call to CUDA, and not say why."""
    home = getattr(operator, "__self__", operator).__module__  # an autograd Function's `apply` belongs to its class
    has_fallback = home.rpartition(".")[2] in _WITH_FALLBACK
    return not isinstance(operator, type) and hasattr(sys.modules[home], "ext_module") and not has_fallback


def _replace(by_identity: dict[int, Any]) -> None:
    """Rebind functions in every module of ``mmcv.ops``, as clients and its own layers import them from any."""
    modules = [module for name, module in list(sys.modules.items()) if f"{name}.".startswith("mmcv.ops.")]
    for names in map(vars, modules):
        names.update({name: by_identity[id(value)] for name, value in names.items() if id(value) in by_identity})


def _install_in_child() -> "_InstallOnUnpickling":
    # If the child's main module has imported a client, an error here would make a pool restart it for ever.
    if not any(name in sys.modules for name in _CLIENTS):
        install()
    return _InstallOnUnpickling()  # the child passes the same dictionary on to its own children


class _InstallOnUnpickling:
    def __reduce__(self) -> tuple[Callable[[], "_InstallOnUnpickling"], tuple[()]]:
        return _install_in_child, ()
