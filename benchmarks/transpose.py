"""Transposes into a preallocated array, against a plain copy, NumPy and PyTorch."""

import statistics
from functools import partial

import numpy as np

import fastgeom
from benchmarks import peers
from benchmarks.timing import THREADS, Timed, cost, race, speedups

TWELVE = [
    ((4096, 4096), (1, 0), "float32"),
    ((4096, 4096), (1, 0), "float16"),
    ((3001, 5003), (1, 0), "float32"),
    ((8192, 8192), (1, 0), "uint8"),
    ((4000000, 4), (1, 0), "float32"),
    ((256, 256, 256), (2, 1, 0), "float64"),
    ((16, 512, 512, 3), (0, 3, 1, 2), "float32"),
    ((32, 3, 720, 1280), (0, 2, 3, 1), "uint8"),
    ((16, 64, 128, 128), (0, 2, 3, 1), "float32"),
    ((16, 1024, 16, 64), (0, 2, 1, 3), "float32"),
    ((16, 15, 15, 15, 15, 16), (5, 4, 3, 2, 1, 0), "float32"),
    ((8, 7, 8, 7, 8, 7, 8, 7), (7, 2, 5, 0, 3, 6, 1, 4), "float32"),
]
# Kinds of shape that the twelve leave out.
OTHERS = [
    ((3001, 4001, 3), (1, 0, 2), "uint8"),
    ((5, 3000017), (1, 0), "float16"),
    ((2000003, 11), (1, 0), "uint8"),
    ((1501, 1499), (1, 0), "complex128"),
    ((700, 900), (1, 0), "float32"),
]


def measure(shape, axes, dtype):
    """Return a name, and the times of fastgeom, a copy and the faster peer."""
    x = np.random.default_rng(0).integers(0, 251, shape, np.uint8).astype(dtype)
    out, spare = np.empty((2, *x.transpose(axes).shape), dtype)
    calls = {
        "fastgeom": lambda: fastgeom.transpose(x, axes, out=out, threads=THREADS),
        "a copy": partial(np.copyto, spare.reshape(shape), x),
        "NumPy": lambda: np.copyto(spare, x.transpose(axes)),
    }
    if torch := peers.module("torch"):
        source, target = torch.from_numpy(x), torch.from_numpy(spare)
        calls["PyTorch"] = lambda: target.copy_(source.permute(axes))
    times = race(calls, rounds=4)
    np.testing.assert_array_equal(out, x.transpose(axes))
    peer = min({"NumPy", "PyTorch"} & set(times), key=lambda name: times[name].seconds)
    return f"{dtype} of shape {shape}, to axes {axes}", times, peer


def large():
    all_times = []
    for case in TWELVE:
        name, times, peer = measure(*case)
        all_times.append(times)
        yield cost(name, times["fastgeom"], "a copy", times["a copy"])
        yield from speedups(name, times["fastgeom"], times, peer)
    ours, copy = (
        Timed(statistics.geometric_mean(times[name].seconds for times in all_times), None)
        for name in ("fastgeom", "a copy")
    )
    yield cost("geometric mean of the twelve above", ours, "a copy", copy)


def others():
    for case in OTHERS:
        name, times, peer = measure(*case)
        yield cost(name, times["fastgeom"], "a copy", times["a copy"])
        yield from speedups(name, times["fastgeom"], times, peer)


def small():
    name, times, peer = measure((200, 300), (1, 0), "float32")
    yield from speedups(name, times["fastgeom"], times, peer)
    name, times, _ = measure((4, 4), (1, 0), "float32")
    yield cost(name, times["fastgeom"], "NumPy", times["NumPy"])


BENCHMARKS = [large, others, small]
