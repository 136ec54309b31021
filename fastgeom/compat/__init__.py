"""Drop-in replacements for the compiled operators of mmcv, OpenPCDet and spconv, so their code runs unbuilt."""

import importlib
from types import ModuleType

from fastgeom.compat import kitti
from fastgeom.compat._install import install

__all__ = ["install", "kitti"]


def __getattr__(name: str) -> ModuleType:
    if name not in ("mmcv", "pcdet", "spconv"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")  # on first use, as they import PyTorch
