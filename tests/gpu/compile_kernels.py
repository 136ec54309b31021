"""Compile every kernel with one NVRTC, for its oldest and newest architecture and for sm_90. It needs no GPU.

For sm_90 it takes every variant of IoU and NMS that a call can ask for, and none may spill a register.
"""

import argparse
import re
from pathlib import Path

from fastgeom._inputs.kinds import KINDS, BoxSpec
from fastgeom._kernels.enums import Layout
from fastgeom.torch._cuda import nvrtc
from fastgeom.torch._cuda.arguments import C_TYPES, KINDS_WITH_KERNELS, shapes_program
from fastgeom.torch._cuda.runtime import Program

NO_SPILL = {"box_iou.cu", "box_nms.cu", "best_overlap.cu"}


def specs(has_every_layout):
    for kind in (KINDS[name] for name in sorted(KINDS_WITH_KERNELS)):
        others = {kind.with_z_at_centre, kind.with_bev, kind.anticlockwise} - {None} if has_every_layout else set()
        yield from (BoxSpec(kind, layout) for layout in sorted({kind.layout} | others))


def programs(checks_spills):
    for file in sorted(path.name for path in Path(nvrtc.__file__).parent.glob("*.cu")):
        source = nvrtc.source_of(file)
        if "using Stored" in source:
            types = C_TYPES.values() if checks_spills else ["double", "Half"]
            yield from (Program(file, (("STORED", one), ("TARGET", one))) for one in types)
            continue
        if "using Real = REAL" in source:
            yield from (Program(file, (("REAL", one),)) for one in ["float", "double"][: 1 + checks_spills])
            continue
        if "using Shape = SHAPE" not in source:
            yield Program(file, (("LAYOUT", int(Layout.BOX_FROM_BOTTOM)),))
            continue
        has_every_variant = checks_spills and file in NO_SPILL
        for spec in specs(has_every_variant):
            jobs = spec.kind.jobs
            if "gradient" in jobs or file not in ("box_iou_grad.cu", "box_iou_backward.cu"):
                has_giou = "giou" in jobs and file != "best_overlap.cu"
                choices = {False, has_giou} if has_every_variant else {has_giou}  # GIoU has all the code of IoU
                yield from (shapes_program(file, spec, is_giou) for is_giou in choices)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, nargs="?", help="libnvrtc; by default PyTorch's")
    parser.add_argument("--no-sm-90", action="store_true")
    options = parser.parse_args()
    compiler = nvrtc.Compiler(options.library.resolve()) if options.library else nvrtc.compiler()
    with_spills = [] if options.no_sm_90 else [90]
    for architecture in (compiler.architectures[0], compiler.architectures[-1], *with_spills):
        chosen = list(programs(architecture in with_spills))
        for program in chosen:
            code, log = compiler.compile(program.source(), f"sm_{architecture}", "--ptxas-options=-v")
            spills = re.findall(r"(\d+) bytes spill stores", log)
            assert code.startswith(b"\x7fELF"), program
            assert len(spills) >= program.source().count("\nKERNEL "), log
            if architecture in with_spills and program.file in NO_SPILL:
                assert set(spills) == {"0"}, f"{program} spills:\n{log}"
        print(f"NVRTC {compiler.version}: {len(chosen)} programs for sm_{architecture}", flush=True)
    newer_card = compiler.target_for(compiler.architectures[-1] + 100)
    assert b".entry differentiate_hulls" in compiler.compile(Program("convex_giou.cu").source(), newer_card)[0]


if __name__ == "__main__":
    main()
