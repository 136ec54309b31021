"""Whether a call goes to the Triton kernels. They have not run on a GPU, so the user must ask for them."""

import functools
import importlib
import os
from types import ModuleType
from typing import Final

import torch
from torch import Tensor

from fastgeom._inputs.kinds import Reading
from fastgeom._inputs.options import choice
from fastgeom._inputs.rows import is_closed_ring
from fastgeom._kernels.enums import Layout

#: The layouts that the kernels take.
WITH_GRADIENTS: Final = frozenset({Layout.ROTATED, Layout.BOX_FROM_BOTTOM, Layout.BOX_FROM_CENTER, Layout.FOOTPRINT})
WITH_OVERLAP: Final = WITH_GRADIENTS | {Layout.ROTATED_ANTICLOCKWISE, Layout.QUADRI, Layout.XYXY}

_SWITCH: Final = {"0": False, "1": True}
_OLDEST_TRITON: Final = (3, 6)


def stays_on_gpu(first: Tensor, second: Tensor) -> bool:
    """Triton's interpreter also takes CPU tensors. Complex and bool ones get their error from the CPU's checks."""
    if not choice("FASTGEOM_GPU", os.environ.get("FASTGEOM_GPU") or "0", _SWITCH):
        return False
    if first.device != second.device or any(one.is_complex() or one.dtype == torch.bool for one in (first, second)):
        return False
    # Not `is_cuda`, which Ascend's shim makes true of its own tensors.
    return first.device.type == "cuda" or (first.device.type == "cpu" and os.environ.get("TRITON_INTERPRET") == "1")


def has_kernel(layouts: frozenset[Layout], reading: Reading, mode: str, first: Tensor, second: Tensor) -> bool:
    """Only the host can check that a ring's last corner repeats its first."""
    if not stays_on_gpu(first, second) or reading.layout not in layouts or mode == "giou":
        return False
    return not any(is_closed_ring(tuple(boxes.shape), reading.kind.row) for boxes in (first, second))


@functools.cache
def gpu() -> ModuleType:
    version = importlib.import_module("triton").__version__
    if tuple(map(int, version.split(".")[:2])) < _OLDEST_TRITON:
        raise ImportError(f"FASTGEOM_GPU=1 needs Triton 3.6 or later, got {version}")
    return importlib.import_module("fastgeom.torch._gpu.launch")
