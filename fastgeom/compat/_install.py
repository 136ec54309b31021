"""Patch ``mmcv.ops`` with fastgeom's functions.

mmcv-lite has all of that package's Python code, and lacks only the compiled module that it imports, ``mmcv._ext``.
"""

import importlib
import importlib.util
import sys
from typing import Any, Final

from fastgeom.compat import _sparse_provider, kitti
from fastgeom.compat._replacements import ALWAYS, OF_EXTENSION, OF_LAYERS, WITHOUT_EXTENSION
from fastgeom.compat._stand_ins import FallbackFinder, load_or_stand_in, missing, repeat_in_spawned_children

_CLIENTS: Final = ("mmdet", "mmrotate", "mmdet3d")
_EXTENSION: Final = "mmcv._ext"
_ATTENTION: Final = "MultiScaleDeformableAttention"
_KITTI_KERNELS: Final = "mmdet3d.evaluation.functional.kitti_utils.rotate_iou"
# These modules of mmcv.ops fall back to tensor code by themselves.
_WITH_FALLBACK: Final = ("bias_act", "filtered_lrelu", "fused_bias_leakyrelu", "upfirdn2d")


def install() -> None:
    """Patch ``mmcv.ops`` to use fastgeom, so that it works with ``mmcv-lite``.

    Call it before importing mmdet, mmrotate or mmdet3d. A second call does nothing. Processes that ``multiprocessing``
    starts later are patched automatically.

    The geometry operators of ``mmcv.ops`` are replaced by those of :mod:`fastgeom.compat.mmcv`, and MMDetection3D's
    KITTI evaluator uses :func:`~fastgeom.compat.kitti.rotate_iou_gpu_eval`. A compiled mmcv keeps its other operators.
    With mmcv-lite, the rest of :mod:`fastgeom.compat.mmcv` is patched in too, including inside mmcv's own layers, and
    any other compiled operator raises ``NotImplementedError`` when called.

    A sparse convolution backend is made importable as ``spconv``, and also runs mmcv-lite's sparse layers. With a GPU,
    it is a GPU build of spconv or else spconv-triton, if either is installed. Otherwise it is
    :mod:`fastgeom.compat.spconv`.

    The module ``MultiScaleDeformableAttention``, which Deformable DETR and its descendants import, is supplied unless a
    compiled one loads. If mmcv is not installed, this is the only effect.

    Raises
    ------
    RuntimeError
        If mmdet, mmrotate or mmdet3d is already imported.
    """
    if sys.modules.get(_KITTI_KERNELS) is kitti:
        return
    if early := [name for name in _CLIENTS if name in sys.modules]:
        raise RuntimeError(
            f"fastgeom.compat.install() must come before the import of {' and '.join(early)}, which would keep mmcv's "
            "own functions; move the call up, and in a notebook restart the kernel"
        )
    ours = importlib.import_module("fastgeom.compat.mmcv")
    _serve_deformable_detr(ours)
    if importlib.util.find_spec("mmcv") is not None:
        _serve_mmcv(ours)
    repeat_in_spawned_children(_install_in_child)


def _serve_mmcv(ours: Any) -> None:
    _sparse_provider.install()
    sys.meta_path.append(FallbackFinder(importlib.import_module("fastgeom.compat._bev_fusion").MODULES))
    is_compiled = load_or_stand_in(_EXTENSION, _why_missing)
    functions = {name: getattr(ours, name) for name in (ALWAYS if is_compiled else ALWAYS + WITHOUT_EXTENSION)}
    ops = importlib.import_module("mmcv.ops")
    if not is_compiled:
        _serve_layers(ops, ours)
        lacking = [name for name in ops.__all__ if _needs_extension(getattr(ops, name))]
        functions = {name: missing(name, _why_missing) for name in lacking} | functions
        for name in ("get_compiler_version", "get_compiling_cuda_version"):  # for mmcv's report on the environment
            functions[name] = lambda: "n/a"
    _replace({id(getattr(ops, name)): function for name, function in functions.items() if hasattr(ops, name)})
    sys.modules[_KITTI_KERNELS] = kitti


def _serve_layers(ops: Any, ours: Any) -> None:
    """Patch the layers that call an autograd Function's ``apply`` or the compiled module directly."""
    for name in WITHOUT_EXTENSION:
        if isinstance(owner := getattr(getattr(ops, name), "__self__", None), type):
            owner.apply = staticmethod(getattr(ours, name))  # type: ignore[attr-defined]
    for name, function in OF_LAYERS.items():
        getattr(getattr(ops, name), function).apply = staticmethod(getattr(ours._rois_3d, name))
    attention, theirs = ops.multi_scale_deform_attn, "multi_scale_deformable_attn_pytorch"
    attention.MultiScaleDeformableAttnFunction.apply = staticmethod(ours.ms_deform_attn)
    setattr(attention, theirs, ours._attention.in_place_of_tensor_code(getattr(attention, theirs)))
    importlib.import_module("fastgeom.compat.mmcv._sparse").serve(ops)
    for home, names in OF_EXTENSION.items():
        module = importlib.import_module(f"fastgeom.compat.mmcv.{home}")
        vars(sys.modules[_EXTENSION]).update({name: getattr(module, name) for name in names})


def _serve_deformable_detr(ours: Any) -> None:
    if not load_or_stand_in(_ATTENTION, _why_missing):
        functions = {
            "ms_deform_attn_forward": ours.ms_deform_attn,
            "ms_deform_attn_backward": ours._attention.attention_gradients,
        }
        vars(sys.modules[_ATTENTION]).update(functions)


def _why_missing(name: str) -> str:
    return f"fastgeom does not supply mmcv's operator {name}. It needs a compiled mmcv, and may need a GPU there"


def _needs_extension(operator: Any) -> bool:
    """Whether an operator needs ``mmcv._ext``. Many would otherwise fail on a CUDA call, with no explanation."""
    home = getattr(operator, "__self__", operator).__module__  # an autograd Function's `apply` belongs to its class
    has_fallback = home.rpartition(".")[2] in _WITH_FALLBACK
    return not isinstance(operator, type) and hasattr(sys.modules[home], "ext_module") and not has_fallback


def _replace(by_identity: dict[int, Any]) -> None:
    """Rebind functions in every module of ``mmcv.ops``, as clients and its own layers import them from any."""
    modules = [module for name, module in list(sys.modules.items()) if f"{name}.".startswith("mmcv.ops.")]
    for names in map(vars, modules):
        names.update({name: by_identity[id(value)] for name, value in names.items() if id(value) in by_identity})


def _install_in_child() -> None:
    # If the child's main module has imported a client, an error here would make a pool restart it for ever.
    if not any(name in sys.modules for name in _CLIENTS):
        install()
