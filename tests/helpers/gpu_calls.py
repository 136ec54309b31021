"""Calls of the Triton kernels: on a GPU, or with TRITON_INTERPRET=1 on the CPU. Elsewhere, the import skips."""

import os

import pytest

torch = pytest.importorskip("torch")
ops = pytest.importorskip("fastgeom.torch")
mmcv = pytest.importorskip("fastgeom.compat.mmcv")

DEVICE = "cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda"
if DEVICE == "cuda" and not torch.cuda.is_available():
    pytest.skip("needs a GPU, or TRITON_INTERPRET=1", allow_module_level=True)
needs_gpu = pytest.mark.skipif(DEVICE == "cpu", reason="needs a real GPU")

MODES = ["iou", "iof", "ios", "intersection"]
KIND_OF = {"rotated": "rotated", "anticlockwise": "rotated", "quadri": "quadri"}
KIND_OF |= dict.fromkeys(["bottom", "center", "bev"], "3d")
WITH_GRADIENTS = ["rotated", "bottom", "center", "bev"]


def overlap(first, second, rows, mode="iou", aligned=False):
    return torch.ops.fastgeom.overlap(first, second, "first", "second", rows, mode, aligned)


def gradients(first, second, rows, mode="iou"):
    value, *of_boxes = torch.ops.fastgeom.overlap_grad(first, second, "first", "second", rows, mode)
    return value, torch.cat(of_boxes, -1)
