"""The choice of instruction set. Importing this loads its kernels."""

import importlib.util
import os
from typing import Final

from fastgeom._drivers.common import cpu, dispatch
from fastgeom._inputs.options import choice
from fastgeom._kernels.instruction_sets import INSTRUCTION_SETS, X86_FEATURES, InstructionSet


def _can_run(instruction_set: InstructionSet) -> bool:
    needed = instruction_set.saved_registers
    places = (X86_FEATURES[feature] for feature in instruction_set.features)
    return cpu.saved_registers() & needed == needed and all(
        cpu.cpuid(leaf)[register] >> bit & 1 for leaf, register, bit in places
    )


def _is_built(name: str) -> bool:
    return importlib.util.find_spec(f"fastgeom._kernels.{name}") is not None  # a universal2 build has only the baseline


SUPPORTED_ISAS: Final = {name: _can_run(needs) and _is_built(name) for name, needs in INSTRUCTION_SETS.items()}
current = ""


def use_isa(name: str) -> None:
    """Load one instruction set's kernels. Even importing them needs a processor that can run them."""
    global current
    if not choice("FASTGEOM_ISA", name, SUPPORTED_ISAS):
        features = ", ".join(INSTRUCTION_SETS[name].features).upper()
        raise ImportError(f"FASTGEOM_ISA={name} needs a CPU with {features}, and a build for x86-64 alone")
    dispatch.select(importlib.import_module(f"fastgeom._kernels.{name}").table)
    current = name


use_isa(os.environ.get("FASTGEOM_ISA") or [name for name, supported in SUPPORTED_ISAS.items() if supported][-1])
