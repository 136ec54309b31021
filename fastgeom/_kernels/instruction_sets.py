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
    # MSVC's flag lets it use all five parts of AVX-512, which server and desktop processors have together.
    "avx512": InstructionSet(
        ("avx2", "fma", "f16c", "avx512f", "avx512dq", "avx512cd", "avx512bw", "avx512vl"),
        0b1110_0110,
        ("/arch:AVX512",),
    ),
}

#: Where CPUID reports each feature: the leaf, the register and the bit.
X86_FEATURES: Final = {
    "fma": (1, "ecx", 12),
    "f16c": (1, "ecx", 29),
    "avx2": (7, "ebx", 5),
    "avx512f": (7, "ebx", 16),
    "avx512dq": (7, "ebx", 17),
    "avx512cd": (7, "ebx", 28),
    "avx512bw": (7, "ebx", 30),
    "avx512vl": (7, "ebx", 31),
}
