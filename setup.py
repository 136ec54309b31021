"""Build the extensions: the drivers once, and the kernels once per instruction set."""

import os
import runpy
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

KERNELS = Path("fastgeom/_kernels")
INSTRUCTION_SETS = runpy.run_path(str(KERNELS / "instruction_sets.py"))["INSTRUCTION_SETS"]
OPENMP_DRIVER = "fastgeom._drivers.common.team"
OPENMP_PROBE = "#include <omp.h>\nint probe() { return omp_get_max_threads(); }\n"

# Cython ignores directive comments in included files, so they all stand here.
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "auto_pickle": False,
}

# No fast-math and no automatic contraction: the kernels say where they want a fused multiply-add.
GNU_FLAGS = {
    "all": [
        "-std=c++17",
        "-O3",
        "-ffp-contract=off",
        "-fno-math-errno",
        "-fno-trapping-math",
        "-fno-strict-aliasing",
        "-fvisibility=hidden",
        "-g0",
    ],
    "openmp": ["-fopenmp"],
    "openmp_link": ["-fopenmp"],
    # GCC then interleaves independent steps of the area formulas, which makes them a tenth faster. Clang always does.
    # And it would stop inlining partway through so large a module.
    "tuning": ["-fschedule-insns", "-fsched-pressure", "--param=inline-unit-growth=400"],
}
MSVC_FLAGS = {
    "all": ["/std:c++17", "/O2", "/fp:precise"],
    "openmp": ["/openmp"],
    "openmp_link": [],
    "tuning": [],
}


class BuildExtensions(build_ext):
    """Add the flags that depend on the compiler."""

    def build_extensions(self) -> None:
        is_msvc = self.compiler.compiler_type == "msvc"
        flags = MSVC_FLAGS if is_msvc else GNU_FLAGS
        by_name = {extension.name: extension for extension in self.extensions}
        for extension in self.extensions:
            extension.extra_compile_args = list(flags["all"])
        tuning = flags["tuning"] if self.can_build("", flags["tuning"], []) else []
        for name, instruction_set in instruction_sets().items():
            gnu_flags = [f"-m{feature}" for feature in instruction_set.features]
            by_name[name].extra_compile_args += instruction_set.msvc_flags if is_msvc else gnu_flags
            by_name[name].extra_compile_args += tuning
        if openmp_is_wanted() and self.can_build(OPENMP_PROBE, flags["openmp"], flags["openmp_link"]):
            by_name[OPENMP_DRIVER].extra_compile_args += flags["openmp"]
            by_name[OPENMP_DRIVER].extra_link_args = flags["openmp_link"]
        else:
            self.warn("fastgeom is being built without OpenMP: every call will run on one thread")
        self.parallel = self.parallel or os.cpu_count()
        super().build_extensions()

    def can_build(self, program: str, compile_flags: list[str], link_flags: list[str]) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.cpp")
            source.write_text(program)
            try:
                objects = self.compiler.compile([str(source)], folder, extra_postargs=compile_flags)
                self.compiler.link_shared_lib(objects, "probe", folder, extra_postargs=link_flags)
            except (CompileError, LinkError):
                return False
        return True


def openmp_is_wanted() -> bool:
    # On macOS a second libomp beside PyTorch's crashes the process.
    return os.environ.get("FASTGEOM_OPENMP", "0" if sys.platform == "darwin" else "1") != "0"


def instruction_sets() -> dict:
    """Give those that this platform can have, by the name of their module."""
    is_x86_64 = sysconfig.get_platform().endswith(("x86_64", "amd64"))
    return {
        f"fastgeom._kernels.{name}": instruction_set
        for name, instruction_set in INSTRUCTION_SETS.items()
        if is_x86_64 or not instruction_set.features
    }


def kernel_source(module: str) -> Path:
    """Cython needs a source file for each module, so write one that includes the kernels."""
    source = Path("build/kernels", f"{module.rpartition('.')[2]}.pyx")
    if not source.exists():
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text(f'include "{KERNELS.as_posix()}/kernels.pxi"\n')
    return source


def extensions() -> list[Extension]:
    sources = {".".join(path.with_suffix("").parts): path for path in sorted(Path("fastgeom").rglob("*.pyx"))}
    sources = {name: kernel_source(name) for name in instruction_sets()} | sources  # the slowest to compile go first
    return [
        Extension(
            name,
            [path.as_posix()],
            language="c++",
            include_dirs=[KERNELS.as_posix(), numpy.get_include()],
            depends=[header.as_posix() for header in Path("fastgeom").rglob("*.h")],
            define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
        )
        for name, path in sources.items()
    ]


setup(
    ext_modules=cythonize(extensions(), build_dir="build/cython", compiler_directives=DIRECTIVES),
    cmdclass={"build_ext": BuildExtensions},
)
