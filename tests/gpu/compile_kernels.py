"""Compile every Triton kernel for one GPU, with no driver: python tests/gpu/compile_kernels.py sm_90 FOLDER.

The real calls are made, up to the launch itself, so the arguments' types and the options are those that a user gets.
"""

import itertools
import sys
from functools import partial
from pathlib import Path
from unittest import mock

import torch
import triton
from triton.backends.compiler import GPUTarget

from fastgeom._inputs.kinds import COLUMNS
from fastgeom._kernels.enums import Measure
from fastgeom.torch._gpu import launch
from fastgeom.torch._tensors import ROWS


def calls():
    """The dtype changes only loads and stores, so it alternates between the layouts."""
    for (name, (kind, layout)), dtype in zip(ROWS.items(), itertools.cycle([torch.float32, torch.float64])):
        few, many = (torch.ones(count, COLUMNS[kind], dtype=dtype) for count in (1, 16))
        options = ("a", "b"), kind, layout, Measure.IOU
        yield f"{name}-wide", partial(launch.overlap, few, many, *options, False)
        yield f"{name}-tall", partial(launch.overlap, many, few, *options, False)
        yield name, partial(launch.overlap, many, many, *options, True)
        if name not in ("quadri", "anticlockwise"):
            yield name, partial(launch.gradients, many, many, *options)
    for name, dtype in [("part", torch.float32), ("all", torch.float64)]:
        yield name, partial(launch.points_in_boxes, *torch.ones(2, 9, 7, dtype=dtype), name == "part")


def main(gpu, folder):
    is_amd = gpu.startswith("gfx")
    target = GPUTarget("hip", gpu, 64) if is_amd else GPUTarget("cuda", int(gpu.removeprefix("sm_")), 32)
    triton.runtime.driver.set_active(mock.Mock(get_current_target=lambda: target, get_current_device=lambda: 0))
    launch._OPTIONS = launch.options(is_amd)
    run = triton.JITFunction.run

    def compile_only(label, kernel, *arguments, **options):
        code = run(kernel, *arguments, **options | {"warmup": True}).asm
        path = Path(folder, f"{kernel.__name__}-{label}")
        path.with_suffix(".txt").write_text(code["amdgcn" if is_amd else "ptx"], encoding="utf-8")
        path.with_suffix(".bin").write_bytes(code["hsaco" if is_amd else "cubin"])

    for label, call in calls():
        with mock.patch.object(triton.JITFunction, "run", autospec=True, side_effect=partial(compile_only, label)):
            call()


if __name__ == "__main__":
    main(*sys.argv[1:])
