"""The instruction sets that the kernels are compiled for.

``setup.py`` reads this file too, so it must not import fastgeom.
"""

from typing import Final, NamedTuple


class InstructionSet(NamedTuple):
    """What one build of the kernels needs. A build that needs features is made only for x86-64."""

    #: Keys of ``X86_FEATURES``. GCC and clang get each as a flag, such as ``-mfma``.
    features: tuple[str, ...] = ()
    #: The bits of XCR0 for the registers that the operating system must save.
    saved_registers: int = 0
    msvc_flags: tuple[str, ...] = ()


#: From the slowest to the fastest.
INSTRUCTION_SETS: Final = {
    "baseline": InstructionSet(),
    "avx2": InstructionSet(("avx2", "fma", "f16c"), 0b110, ("/arch:AVX2",)),
}

#: Where CPUID reports each feature: the leaf, the register and the bit.
X86_FEATURES: Final = {
    "fma": (1, "ecx", 12),
    "f16c": (1, "ecx", 29),
    "avx2": (7, "ebx", 5),
}
