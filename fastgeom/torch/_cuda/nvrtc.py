"""Compilation with the NVRTC that every CUDA build of PyTorch brings. It needs no GPU and no toolkit."""

import ctypes
import functools
import importlib.util
import re
import sys
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any, Final

import torch

# As on the CPU, only a written multiply-add is fused.
_OPTIONS: Final = ("-std=c++17", "-default-device", "--fmad=false")
_INCLUDE: Final = re.compile(r'^#include "(.+)"$', re.MULTILINE)


def source_of(file: str) -> str:
    """Return a file of this folder, with those that it includes written out."""
    text = Path(__file__).with_name(file).read_text(encoding="utf-8")
    return _INCLUDE.sub(lambda match: source_of(match[1]), text)


class Compiler:
    def __init__(self, path: Path) -> None:
        """Load the library. A bare name is resolved by the system's loader."""
        # NVRTC looks for its builtins by name alone, so it finds them only if they are loaded.
        builtins = path.parent.glob("*nvrtc-builtins*") if path.is_absolute() else ()
        self._builtins = [ctypes.CDLL(str(one)) for one in builtins if re.search(r"(\.so[.\d]*|\.dll)$", one.name)]
        self._library = ctypes.CDLL(str(path))
        self._library.nvrtcGetErrorString.restype = c_char_p
        major, minor, count = c_int(), c_int(), c_int()
        self._call("Version", byref(major), byref(minor))
        self._call("GetNumSupportedArchs", byref(count))
        self._call("GetSupportedArchs", architectures := (c_int * count.value)())
        self.version, self.architectures = f"{major.value}.{minor.value}", sorted(architectures)

    def _call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self._library, f"nvrtc{name}")(*arguments):
            raise RuntimeError(f"nvrtc{name} failed: {self._library.nvrtcGetErrorString(status).decode()}")

    def _fetch(self, what: str, program: c_void_p) -> bytes:
        self._call(f"Get{what}Size", program, byref(size := c_size_t()))
        self._call(f"Get{what}", program, buffer := ctypes.create_string_buffer(size.value))
        return buffer.raw

    def target_for(self, capability: int) -> str:
        """Prefer machine code, as a driver refuses PTX from a newer compiler. It also runs on later minor versions."""
        for architecture in (capability, capability // 10 * 10):
            if architecture in self.architectures:
                return f"sm_{architecture}"
        if capability < self.architectures[0]:
            raise RuntimeError(f"NVRTC {self.version} cannot compile for a GPU as old as sm_{capability}")
        return f"compute_{max(one for one in self.architectures if one < capability)}"

    def compile(self, source: str, target: str, *more_options: str) -> tuple[bytes, str]:
        """Return the code, and the compiler's log."""
        options = [one.encode() for one in (*_OPTIONS, f"-arch={target}", *more_options)]
        self._call("CreateProgram", byref(program := c_void_p()), source.encode(), b"fastgeom.cu", 0, None, None)
        try:
            status = self._library.nvrtcCompileProgram(program, len(options), (c_char_p * len(options))(*options))
            log = self._fetch("ProgramLog", program).rstrip(b"\0").decode(errors="replace")
            if status:
                raise RuntimeError(f"NVRTC {self.version} cannot compile for {target}: {log[:2000]}")
            return self._fetch("CUBIN" if target.startswith("sm_") else "PTX", program), log
        finally:
            self._library.nvrtcDestroyProgram(byref(program))


def _folders() -> Iterator[Path]:
    """Where PyTorch's own wheels, NVIDIA's wheels and conda put it."""
    yield Path(torch.__file__).with_name("lib")
    nvidia = importlib.util.find_spec("nvidia")
    for folder in (nvidia and nvidia.submodule_search_locations) or ():
        yield from sorted(Path(folder).glob("cu*/lib"))
    yield from (Path(sys.prefix, folder) for folder in ("lib", "bin", "Library/bin"))


def library_path(cuda_version: str) -> Path:
    """Find the NVRTC of PyTorch's major version of CUDA, which its driver is sure to support."""
    major = cuda_version.partition(".")[0]
    if sys.platform == "win32":
        name = pattern = f"nvrtc64_{'112' if major == '11' else f'{major}0'}_0.dll"
    else:
        name = f"libnvrtc.so.{'11.2' if major == '11' else major}"
        pattern = name.replace(".so", "*.so")  # some wheels put a hash in the name
    found = (path for folder in _folders() for path in sorted(folder.glob(pattern)))
    return next((path for path in found if not re.search("alt|builtins", path.name)), Path(name))


@functools.cache
def compiler() -> Compiler:
    if torch.version.cuda is None:
        raise RuntimeError("this PyTorch was built without CUDA")
    return Compiler(library_path(torch.version.cuda))
