"""Build the extensions: the drivers once, and the kernels once per instruction set."""

import os
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

AVX2_KERNELS = "fastgeom._kernels.avx2"
OPENMP_DRIVER = "fastgeom._drivers.team"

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
    "avx2": ["-mavx2", "-mfma", "-mf16c"],
    "openmp": ["-fopenmp"],
    "openmp_link": ["-fopenmp"],
}
MSVC_FLAGS = {
    "all": ["/std:c++17", "/O2", "/fp:precise"],
    "avx2": ["/arch:AVX2"],
    "openmp": ["/openmp"],
    "openmp_link": [],
}


class BuildExtensions(build_ext):
    """Add the flags that depend on the compiler."""

    def build_extensions(self) -> None:
        flags = MSVC_FLAGS if self.compiler.compiler_type == "msvc" else GNU_FLAGS
        by_name = {extension.name: extension for extension in self.extensions}
        for extension in self.extensions:
            extension.extra_compile_args = list(flags["all"])
        if AVX2_KERNELS in by_name:
            by_name[AVX2_KERNELS].extra_compile_args += flags["avx2"]
        if openmp_is_wanted() and self.can_link_openmp(flags):
            by_name[OPENMP_DRIVER].extra_compile_args += flags["openmp"]
            by_name[OPENMP_DRIVER].extra_link_args = flags["openmp_link"]
        else:
            self.warn("fastgeom is being built without OpenMP: every call will run on one thread")
        self.parallel = self.parallel or os.cpu_count()
        super().build_extensions()

    def can_link_openmp(self, flags: dict[str, list[str]]) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.cpp")
            source.write_text("#include <omp.h>\nint probe() { return omp_get_max_threads(); }\n")
            try:
                objects = self.compiler.compile([str(source)], folder, extra_postargs=flags["openmp"])
                self.compiler.link_shared_lib(objects, "probe", folder, extra_postargs=flags["openmp_link"])
            except (CompileError, LinkError):
                return False
        return True


def openmp_is_wanted() -> bool:
    # On macOS a second libomp beside PyTorch's crashes the process.
    return os.environ.get("FASTGEOM_OPENMP", "0" if sys.platform == "darwin" else "1") != "0"


def extensions() -> list[Extension]:
    is_x86_64 = sysconfig.get_platform().endswith(("x86_64", "amd64"))
    sources = {".".join(path.with_suffix("").parts): path for path in sorted(Path("fastgeom").rglob("*.pyx"))}
    return [
        Extension(
            name,
            [path.as_posix()],
            language="c++",
            include_dirs=["fastgeom/_kernels", numpy.get_include()],
            depends=[header.as_posix() for header in Path("fastgeom").rglob("*.h")],
            define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
        )
        for name, path in sources.items()
        if is_x86_64 or name != AVX2_KERNELS
    ]


setup(
    ext_modules=cythonize(extensions(), build_dir="build/cython", compiler_directives=DIRECTIVES),
    cmdclass={"build_ext": BuildExtensions},
)
