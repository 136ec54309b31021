"""Choose a sparse convolution backend, and make it importable as ``spconv``."""

import functools
import importlib
import importlib.util
import sys
from collections.abc import Callable
from typing import Any, Final

from fastgeom.compat._stand_ins import put_module

# Clients choose their code by this number.
_VERSION: Final = "2.3.8"
_PARTS: Final = "conv", "core", "modules", "pool", "utils"
#: The provider's name, once one is in place.
chosen: str | None = None


def describe() -> str:
    return chosen or "not chosen, as no install() has run"


def install() -> None:
    """Choose a GPU build of spconv, or else spconv-triton, if there is a GPU; and otherwise fastgeom's own."""
    global chosen
    if chosen:
        return
    has_gpu = importlib.import_module("torch").cuda.is_available()
    build = _imported("spconv.cppconstants") if has_gpu else None
    if build and not build.CPU_ONLY_BUILD and (theirs := _imported("spconv.pytorch")):
        layer = theirs.conv.SparseConvolution
        layer.forward, chosen = _only_on_gpu(layer.forward), "spconv"
        return
    for name in [name for name in sys.modules if name.partition(".")[0] == "spconv"]:
        del sys.modules[name]
    ours = importlib.import_module("fastgeom.compat.spconv")
    members = {name: getattr(ours, name) for name in ours.__all__}
    put_module("spconv", __version__=_VERSION, __path__=[])
    put_module("spconv.utils", **members)  # spconv-triton's generators lack the method that OpenPCDet calls
    if importlib.util.find_spec("cumm") is None:
        put_module("cumm", __path__=[])
        put_module("cumm.tensorview", from_numpy=ours._voxels.ArrayView)
    if has_gpu and _imported("spconv_triton.pytorch"):
        _alias_spconv_triton()
        chosen = "spconv-triton"
        return
    put_module("spconv.constants")
    put_module("spconv.pytorch", __path__=[], **members)
    for part in _PARTS:
        put_module(f"spconv.pytorch.{part}", **members)
    chosen = "fastgeom" + "; on this GPU, `pip install spconv-triton` is faster" * has_gpu


def _imported(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except (ImportError, OSError):  # not there, or built for another CUDA
        return None


def _alias_spconv_triton() -> None:
    importlib.import_module("spconv_triton.pytorch.utils")
    for name, module in list(sys.modules.items()):
        package, _, rest = name.partition(".")
        if package == "spconv_triton" and rest not in ("", "utils"):
            sys.modules[f"spconv.{rest}"] = module
            if "." not in rest:
                setattr(sys.modules["spconv"], rest, module)


def _only_on_gpu(forward: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(forward)
    def checked(layer: Any, input: Any, *others: Any, **options: Any) -> Any:
        if input.features.device.type == "cpu":
            raise RuntimeError(
                "spconv's CPU kernels give wrong features on several threads. Move the model to the GPU, or hide the "
                'GPU with CUDA_VISIBLE_DEVICES="", so that fastgeom\'s own sparse layers are used'
            )
        return forward(layer, input, *others, **options)

    return checked
