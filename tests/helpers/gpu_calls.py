"""Calls of the CUDA implementations: on a GPU if there is one, and otherwise emulated."""

import contextlib
import shutil
import sys
from unittest import mock

import pytest

torch = pytest.importorskip("torch")
ops = pytest.importorskip("fastgeom.torch")
mmcv = pytest.importorskip("fastgeom.compat.mmcv")
pcdet = pytest.importorskip("fastgeom.compat.pcdet")
runtime = pytest.importorskip("fastgeom.torch._cuda.runtime")
emulated_cuda = pytest.importorskip("helpers.emulated_cuda").emulated_cuda
through_gpu = pytest.importorskip("helpers.emulated_cuda").through_gpu

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
CAN_EMULATE = sys.platform == "linux" and shutil.which("g++") is not None
needs_gpu = pytest.mark.skipif(DEVICE == "cpu", reason="needs a real GPU")
needs_emulator = pytest.mark.skipif(not CAN_EMULATE, reason="the emulator needs Linux and g++")

MODES = ["iou", "iof", "ios", "intersection"]
OPTIONS = {
    "rotated": {"kind": "rotated"},
    "anticlockwise": {"kind": "rotated", "clockwise": False},
    "xyxy": {"kind": "xyxy"},
    "quadri": {"kind": "quadri"},
    "bottom": {"kind": "3d"},
    "center": {"kind": "3d", "z_origin": "center"},
    "bev": {"kind": "3d", "bev": True},
    "cuboid": {"kind": "cuboid"},
}
KIND_OF = {rows: options["kind"] for rows, options in OPTIONS.items()}
WITH_GRADIENTS = [rows for rows in OPTIONS if rows != "cuboid"]


def modes_of(rows):
    return MODES if rows in ("quadri", "cuboid") else [*MODES, "giou"]


@contextlib.contextmanager
def on_device():
    """Yield the names of the kernels that ran, once the block has ended. On a GPU, a first use adds its own."""
    kernels = set()
    if DEVICE == "cuda":
        with mock.patch.object(runtime, "load", wraps=runtime.load) as load:
            yield kernels
        kernels.update(call.args[1] for call in load.call_args_list)
    else:
        if not CAN_EMULATE:
            pytest.skip("needs a GPU, or Linux and g++")
        with emulated_cuda() as launches:
            yield kernels
        kernels.update(launch.kernel for launch in launches)


@contextlib.contextmanager
def deterministic():
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


def overlap(first, second, rows, mode="iou", aligned=False):
    return ops.box_iou(first, second, mode=mode, aligned=aligned, **OPTIONS[rows])


def gradients(first, second, rows, mode="iou"):
    first, second = first.clone().requires_grad_(), second.clone().requires_grad_()
    value = overlap(first, second, rows, mode, True)
    return value, torch.cat(torch.autograd.grad(value.sum(), (first, second)), -1)
