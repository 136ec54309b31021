"""Loading kernels with CUDA's driver, and launching them on PyTorch's current stream."""

import ctypes
import functools
import struct
import sys
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_void_p
from typing import Any, Final, NamedTuple, TypeAlias

import torch
from torch import Tensor

from fastgeom.torch._cuda import nvrtc

THREADS: Final = 128  # of a block, as in rows.cuh
WARP: Final = 32
#: About this many blocks keep a large GPU busy.
FULL_GRID: Final = 1024
#: Far below CUDA's limit. A kernel loops over any further tasks.
MAX_BLOCKS: Final = 2**20
_DRIVER: Final = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_BUFFER_POINTER, _BUFFER_SIZE = 1, 2  # CU_LAUNCH_PARAM_*
_Extra: Final = c_void_p * 5

#: It takes the blocks, the threads of each, and the packed parameters.
Start: TypeAlias = Callable[[int, int, bytes], None]


class Program(NamedTuple):
    """A ``.cu`` file, and the macros that choose a variant of it."""

    file: str
    macros: tuple[tuple[str, int | str], ...] = ()

    def source(self) -> str:
        return "".join(f"#define {name} {value}\n" for name, value in self.macros) + nvrtc.source_of(self.file)


@functools.cache
def _driver() -> ctypes.CDLL:
    library = ctypes.CDLL(_DRIVER)
    library.cuLaunchKernel.argtypes = [c_void_p, *[c_uint] * 7, c_void_p, c_void_p, c_void_p]
    return library


def _call(name: str, *arguments: Any) -> None:
    if status := getattr(_driver(), name)(*arguments):
        _driver().cuGetErrorName(status, byref(text := c_char_p()))
        raise RuntimeError(f"{name} failed: {text.value.decode() if text.value else status}")


def _call_in(context: c_void_p, name: str, *arguments: Any) -> None:
    """Call the driver in a given context. A new thread has none, and the current one may be another device's."""
    _call("cuCtxPushCurrent_v2", context)
    try:
        _call(name, *arguments)
    finally:
        _call("cuCtxPopCurrent_v2", byref(c_void_p()))


@functools.cache
def _context(index: int) -> c_void_p:
    """The primary context, which PyTorch uses too."""
    _call("cuInit", 0)
    _call("cuDeviceGet", byref(device := c_int()), index)
    _call("cuDevicePrimaryCtxRetain", byref(context := c_void_p()), device)
    return context


@functools.cache
def _code(program: Program, capability: tuple[int, int]) -> bytes:
    compiler = nvrtc.compiler()
    return compiler.compile(program.source(), compiler.target_for(10 * capability[0] + capability[1]))[0]


@functools.cache
def _module(program: Program, index: int) -> c_void_p:
    code = _code(program, torch.cuda.get_device_capability(index))
    _call_in(_context(index), "cuModuleLoadData", byref(module := c_void_p()), code)
    return module


@functools.cache
def load(program: Program, kernel: str, index: int) -> Start:
    module, context, function = _module(program, index), _context(index), c_void_p()
    _call_in(context, "cuModuleGetFunction", byref(function), module, kernel.encode())

    def start(blocks: int, threads: int, parameters: bytes) -> None:
        size, stream = c_size_t(len(parameters)), torch._C._cuda_getCurrentRawStream(index)
        extra = _Extra(_BUFFER_POINTER, ctypes.cast(parameters, c_void_p), _BUFFER_SIZE, ctypes.addressof(size), None)  # type: ignore[arg-type]
        _call_in(context, "cuLaunchKernel", function, blocks, 1, 1, threads, 1, 1, 0, stream, None, extra)

    return start


def words_of(values: tuple[Any, ...], words: list[int]) -> list[int]:
    """Append 8-byte words. A tensor is its address, None a null pointer, a tuple a struct, and a list its words."""
    for value in values:
        kind = type(value)
        if kind is int or kind is bool:
            words.append(value)
        elif kind is tuple:
            words_of(value, words)
        elif kind is list:
            words += value
        elif kind is float:
            words += struct.unpack("q", struct.pack("d", value))
        else:
            words.append(0 if value is None else value.data_ptr())
    return words


def packed(arguments: tuple[Any, ...]) -> bytes:
    words = words_of(arguments, [])
    return struct.pack(f"{len(words)}q", *words)


def launch(program: Program, kernel: str, like: Tensor, tasks: int, *arguments: Any, threads: int = THREADS) -> None:
    """Queue a kernel on the device of ``like``."""
    if tasks:
        start = load(program, kernel, like.get_device())
        start(min(tasks, MAX_BLOCKS), threads, packed(arguments))


def tiles_for(count: int, size: int = THREADS) -> int:
    return -(-count // size)


def blocks_for_warps(count: int) -> int:
    return tiles_for(count, THREADS // WARP)


def wide_block_for(count: int) -> int:
    """Return the threads of one block for ``count`` items: whole warps, up to CUDA's limit."""
    return min(tiles_for(count, WARP) * WARP, 1024)


def tile_size_for(count: int, other_tasks: int) -> int:
    """Return how many of ``count`` shapes a block should share: the largest that leaves enough blocks."""
    return min(max(count * other_tasks // FULL_GRID, 8), THREADS)


def slices_for(count: int, other_tasks: int) -> int:
    """Return the number of parts to cut a loop over ``count`` shapes into, so that there are enough blocks."""
    return max(min(FULL_GRID // max(other_tasks, 1), tiles_for(count)), 1)
