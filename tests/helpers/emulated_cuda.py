"""The CUDA implementations on CPU tensors: their own Python, and their own source as g++ compiles it."""

import contextlib
import ctypes
import functools
import hashlib
import os
import re
import subprocess
import sys
import threading
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import torch
from torch.utils._pytree import tree_map_only

import fastgeom.compat.pcdet  # noqa: F401  so that it is patched too
from fastgeom.torch import _library, _tensors, _tracing
from fastgeom.torch._cuda import route, runtime

HEADER = Path(__file__).with_suffix(".h")
CACHE = Path(__file__).parents[2] / "build/emulated_cuda"
IS_SANITIZED = "libasan" in os.environ.get("LD_PRELOAD", "")
COMMAND = [os.environ.get("CXX", "g++"), "-std=c++17", "-O1", "-ffp-contract=off", "-fno-strict-aliasing", "-w"]
COMMAND += ["-fPIC", "-fno-gnu-unique", "-fvisibility=hidden"]
# As in .ci/jobs, checking scopes would be slow.
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-fno-sanitize-address-use-after-scope"]
ENTRY = """
extern "C" __attribute__((visibility("default"))) const char* start_{0}(
    unsigned first, unsigned blocks, unsigned threads, const char* bytes, unsigned length
) {{ return emulator::launch<{0}>(first, blocks, threads, bytes, length); }}
"""
one_at_a_time = threading.Lock()
verdicts = {}


class Launch(NamedTuple):
    file: str
    kernel: str
    blocks: int
    threads: int


def kernels_in(source):
    return re.findall(r"^(?:\w*KERNEL|extern .* void) (\w+)\(", source, re.MULTILINE)


def build(source, *flags):
    """Return a shared library, or an object with "-c". Compiling takes a while, so it is kept for the next run."""
    command = [*COMMAND, "-shared", *flags]
    suffix = "o" if "-c" in flags else "so"
    path = CACHE / f"{hashlib.sha256(repr((command, source)).encode()).hexdigest()[:32]}.{suffix}"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}")
        environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
        subprocess.run([*command, "-x", "c++", "-", "-o", draft], input=source, text=True, check=True, env=environment)
        draft.replace(path)
    return path


@functools.cache
def library_of(program, edit):
    source = HEADER.read_text() + program.source()
    if edit:
        assert edit[0] in source
        source = source.replace(*edit)
    # The scheduler is never sanitized, or AddressSanitizer would forget a thread's guard bytes at every switch.
    scheduler = build(HEADER.read_text() + HEADER.with_name("emulated_blocks.cpp").read_text(), "-c", "-O2")
    entries = "".join(map(ENTRY.format, kernels_in(source)))
    return ctypes.CDLL(build(source + entries, str(scheduler), *SANITIZERS * IS_SANITIZED))


def never(*_):
    return False


@contextlib.contextmanager
def on_cpu_tensors(implementations):
    """Send CPU tensors to other implementations of the operators, with no short cut around the dispatcher."""
    with contextlib.ExitStack() as stack:
        modules = [module for name, module in list(sys.modules.items()) if name.startswith("fastgeom.")]
        for test_of_cpu in (_tracing.may_skip_dispatch, _tensors.is_on_host):
            for module in modules:
                if vars(module).get(test_of_cpu.__name__) is test_of_cpu:
                    stack.enter_context(mock.patch.object(module, test_of_cpu.__name__, never))
        libraries = [torch.library.Library("fastgeom", "IMPL")]  # its registrations last as long as it does
        stack.callback(libraries.clear)
        for name, function in implementations.items():
            libraries[0].impl(name, function, "CPU")
        yield


def may_launch_as_on_gpu(first, second):
    if _tracing.is_compiling():
        return False
    with one_at_a_time, mock.patch.object(torch.Tensor, "is_cuda", property(lambda tensor: tensor.is_cpu)):
        return _tracing.may_launch_directly(first, second)


def through_gpu():
    """As `emulated_cuda`, with a real GPU in place of the emulator."""

    def call(function, *arguments):
        results = function(*tree_map_only(torch.Tensor, lambda one: one.cuda() if one.is_cpu else one, arguments))
        return tree_map_only(torch.Tensor, torch.Tensor.cpu, results)

    return on_cpu_tensors({name: functools.partial(call, function) for name, function in _library.ON_CUDA.items()})


@contextlib.contextmanager
def emulated_cuda(edit=None, last_blocks=None):
    """Yield the list of launches, less those of the comparison at first use.

    `edit` is a text in the source and its replacement, to plant a fault. `last_blocks` runs only the end of each grid.
    """
    launches, checks = [], []

    def load(program, kernel, index):
        function = getattr(library_of(program, edit), f"start_{kernel}")
        function.restype = ctypes.c_char_p

        def start(blocks, threads, parameters):
            first = 0 if last_blocks is None or checks else max(blocks - last_blocks, 0)
            if not checks:
                launches.append(Launch(program.file, kernel, blocks, threads))
            with one_at_a_time:
                if fault := function(first, blocks, threads, parameters, len(parameters)):
                    raise RuntimeError(f"{kernel}: {fault.decode()}")

        return start

    def first_use(*arguments, real=route._first_use):
        checks.append(True)
        try:
            return real(*arguments)
        finally:
            checks.pop()

    with (
        mock.patch.object(runtime, "load", load),
        mock.patch.multiple(route, _first_use=first_use, _verdicts={} if edit else verdicts),
        mock.patch.object(_library, "may_launch_directly", may_launch_as_on_gpu),
        on_cpu_tensors(_library.ON_CUDA),
    ):
        yield launches
