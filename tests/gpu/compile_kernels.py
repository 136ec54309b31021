"""Compile every Triton kernel for one GPU, with no driver: python tests/gpu/compile_kernels.py sm_90.

The real calls are made, up to the launch itself, so the arguments' types and the options are those that a user gets.
It fails on a register spill, and on float32 arithmetic. Set TRITON_KERNEL_DUMP=1 and TRITON_DUMP_DIR to read the code.
"""

import contextlib
import io
import itertools
import re
import sys
from functools import partial
from unittest import mock

import torch
import triton
from triton.backends.compiler import GPUTarget

from fastgeom._inputs.kinds import reading_of
from fastgeom._kernels.enums import Measure
from fastgeom.torch._gpu import launch
from fastgeom.torch._mmcv_operators.rows import ROWS
from fastgeom.torch._route import WITH_GRADIENTS, WITH_OVERLAP


def calls():
    """The dtype changes only loads and stores, so it alternates between the layouts."""
    readings = ROWS | {"xyxy": reading_of("IoU", "xyxy")}
    assert {reading.layout for reading in readings.values()} == WITH_OVERLAP
    for (name, reading), dtype in zip(readings.items(), itertools.cycle([torch.float32, torch.float64])):
        few, many = (torch.ones(count, reading.kind.row.columns, dtype=dtype) for count in (1, 16))
        options = ("a", "b"), reading, Measure.IOU
        yield f"{name}-wide", partial(launch.overlap, few, many, *options, False)
        yield f"{name}-tall", partial(launch.overlap, many, few, *options, False)
        yield name, partial(launch.overlap, many, many, *options, True)
        if reading.layout in WITH_GRADIENTS:
            yield name, partial(launch.gradients, many, many, *options)
    for name, dtype in [("part", torch.float32), ("all", torch.float64)]:
        yield name, partial(launch.points_in_boxes, *torch.ones(2, 9, 7, dtype=dtype), name == "part", False, 0.0)


def faults_in_ptx(code, log):
    spills = re.findall(r"(\d+) bytes spill", log)
    assert spills, "ptxas did not report"
    single = re.findall(r"\b(?:add|sub|mul|fma|div|rcp|sqrt|min|max|setp|sin|cos)[.\w]*\.f32", code)
    # A float32 constant has 29 zero bits at the end. Round numbers, and float32's own limit, are meant.
    constants = [int(digits, 16) for digits in re.findall(r"0d([0-9A-F]{16})", code)]
    rounded = [hex(bits) for bits in constants if bits % 2**29 == 0 and bits >> 29 & 31 not in (0, 31)]
    return [f"{count} bytes spilt" for count in spills if count != "0"] + single + rounded


def faults_in_amdgcn(code, _log):
    """Its float32 instructions are not searched: it divides integers with them."""
    spills = re.findall(r"gpr_spill_count: *(\d+)", code)
    assert spills, "the compiler did not report"
    return [f"{count} registers spilt" for count in spills if count != "0"]


def main(gpu):
    is_amd = gpu.startswith("gfx")
    target = GPUTarget("hip", gpu, 64) if is_amd else GPUTarget("cuda", int(gpu.removeprefix("sm_")), 32)
    triton.runtime.driver.set_active(mock.Mock(get_current_target=lambda: target, get_current_device=lambda: 0))
    triton.knobs.compilation.always_compile = triton.knobs.nvidia.dump_ptxas_log = True
    launch._OPTIONS = launch.options(is_amd)
    run, compiled = triton.JITFunction.run, set()

    def compile_only(label, kernel, *arguments, **options):
        with contextlib.redirect_stdout(io.StringIO()) as log:
            result = run(kernel, *arguments, **options | {"warmup": True})
        if result.hash not in compiled:
            compiled.add(result.hash)
            find, code = (faults_in_amdgcn, "amdgcn") if is_amd else (faults_in_ptx, "ptx")
            faults = find(result.asm[code], log.getvalue())
            assert not faults, f"{kernel.__name__}, {label}, for {gpu}: {faults}"

    for label, call in calls():
        with mock.patch.object(triton.JITFunction, "run", autospec=True, side_effect=partial(compile_only, label)):
            call()
    print(f"Triton {triton.__version__} compiled {len(compiled)} kernels for {gpu}")


if __name__ == "__main__":
    main(*sys.argv[1:])
