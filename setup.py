"""Build the extensions: the drivers once, and the kernels once per instruction set. Derive the CUDA formulas.

A second build in the same folder translates and compiles only what has changed.
"""

import gc
import itertools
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
KERNEL_SOURCE = "fastgeom._kernels.kernels"  # translated, but compiled only under the instruction sets' names
DEVICE_SOURCE = "fastgeom._kernels.device"  # translated, but compiled only by NVRTC, at first use
CUDA_FORMULAS = Path("fastgeom/torch/_cuda/formulas.cuh")
OPENMP_DRIVER = "fastgeom._drivers.common.team"
OPENMP_PROBE = "#include <omp.h>\nint probe() { return omp_get_max_threads(); }\n"

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "auto_pickle": False,
    "binding": False,  # plain built-in functions are quicker to call, and to compile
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
    "tuning": [
        # GCC then interleaves independent steps of the area formulas, for a tenth more speed. Clang always does.
        "-fschedule-insns",
        "-fsched-pressure",
        "--param=inline-unit-growth=400",  # or it would stop inlining partway through so large a module
        "-Wno-maybe-uninitialized",  # its guesses take it long, and run to 20,000 lines
        "-Wno-subobject-linkage",  # it takes the kernels' source for a header, as that is included
    ],
}
MSVC_FLAGS = {
    "all": ["/std:c++17", "/O2", "/fp:precise"],
    "openmp": ["/openmp"],
    "openmp_link": [],
    "tuning": [],
}
COMMANDS = ["compiler_so", "compiler_so_cxx", "linker_so", "linker_so_cxx"]


class BuildExtensions(build_ext):
    """Translate the Cython, and add the flags that depend on the compiler."""

    def run(self) -> None:
        # One place for every kind of build. For an editable one, setuptools would take new temporary folders.
        self.build_temp = f"build/objects.{sysconfig.get_platform()}-{sys.implementation.cache_tag}"
        if self.editable_mode:
            self.build_lib = f"build/lib.{sysconfig.get_platform()}-{sys.implementation.cache_tag}"  # as for a wheel
        show_progress("translating Cython to C++; a first build takes one to three minutes on two cores")
        formulas = translate(self.extensions, self.parallel)
        write_if_changed(Path("" if self.inplace or self.editable_mode else self.build_lib, CUDA_FORMULAS), formulas)
        super().run()

    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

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
        # setuptools compares only the files' times, and would miss a change of compiler or flags.
        settings = repr([vars(self.compiler).get(name) for name in COMMANDS] + [numpy.__version__])
        for extension in self.extensions:
            stamp = Path(self.build_temp, f"{extension.name}.flags")
            write_if_changed(stamp, f"{settings} {extension.extra_compile_args}")
            extension.depends.append(str(stamp))
        self.finished = itertools.count(1)
        super().build_extensions()

    def build_extension(self, extension: Extension) -> None:
        super().build_extension(extension)
        show_progress(f"compiled {next(self.finished)} of {len(self.extensions)} modules")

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


def show_progress(text: str) -> None:
    """pip shows this with -v, and tools/run.py picks it out by its first word."""
    print(f"fastgeom: {text}\n", end="", flush=True)  # in one write, as threads compile side by side


def openmp_is_wanted() -> bool:
    # On macOS a second libomp beside PyTorch's crashes the process.
    return os.environ.get("FASTGEOM_OPENMP", "0" if sys.platform == "darwin" else "1") != "0"


def instruction_sets() -> dict:
    """Return those that this platform can have, by the name of their module."""
    is_x86_64 = sysconfig.get_platform().endswith(("x86_64", "amd64"))
    return {
        f"fastgeom._kernels.{name}": instruction_set
        for name, instruction_set in INSTRUCTION_SETS.items()
        if is_x86_64 or not instruction_set.features
    }


def write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def extension_of(name: str, source: Path) -> Extension:
    headers = KERNELS.rglob("*.h") if source.stem == "kernels" else KERNELS.glob("*.h")
    return Extension(
        name,
        [source.as_posix()],
        language="c++",
        include_dirs=[KERNELS.as_posix(), numpy.get_include()],
        depends=[header.as_posix() for header in headers],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
    )


def extensions() -> list[Extension]:
    """The slowest to compile come first."""
    sources = {".".join(path.with_suffix("").parts): path for path in sorted(Path("fastgeom").rglob("*.pyx"))}
    del sources[DEVICE_SOURCE]
    kernels = dict.fromkeys(instruction_sets(), sources.pop(KERNEL_SOURCE))
    return [extension_of(name, source) for name, source in (kernels | sources).items()]


def translate(modules: list[Extension], processes: int) -> str:
    """Point each module to its C++, and return the CUDA formulas. All instruction sets share the kernels' C++."""
    gc.set_threshold(1_000_000)  # or Cython spends half its time in the garbage collector
    drivers = [module for module in modules if module.name not in instruction_sets()]
    kernels, device, *translated = cythonize(
        [
            extension_of(KERNEL_SOURCE, KERNELS / "kernels.pyx"),
            extension_of(DEVICE_SOURCE, KERNELS / "device.pyx"),
            *drivers,
        ],
        build_dir="build/cython",
        compiler_directives=DIRECTIVES,
        nthreads=processes,
        quiet=True,
    )
    sources = {module.name: module.sources for module in translated}
    shared = Path(kernels.sources[0])
    for module in modules:
        if module.name not in sources:
            name = module.name.rpartition(".")[2]
            renamed = shared.with_stem(name)
            write_if_changed(renamed, f'#define PyInit_kernels PyInit_{name}\n#include "{shared.name}"\n')
            sources[module.name] = [str(renamed)]
            module.depends.append(str(shared))
        module.sources = sources[module.name]
    cuda_formulas = runpy.run_path("tools/cuda_formulas.py")["cuda_formulas"]
    return cuda_formulas(Path(device.sources[0]).read_text(encoding="utf-8"), KERNELS)


if __name__ == "__main__":  # Cython's worker processes may import this file again
    setup(ext_modules=extensions(), cmdclass={"build_ext": BuildExtensions})
