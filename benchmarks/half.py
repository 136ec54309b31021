"""float16 functions of 2**24 values, into a preallocated array."""

from functools import partial

import numpy as np

from benchmarks import peers
from benchmarks.timing import THREADS, race, speedups
from fastgeom import fp16


def torch_call(name, operands, out):
    torch = peers.module("torch")
    if torch is None:
        return None
    (x, *others), out = map(torch.from_numpy, operands), torch.from_numpy(out)
    if name == "fma":
        return partial(torch.addcmul, others[1], x, others[0], out=out)
    if name == "isnan":  # torch.isnan has no `out`, and this is what it runs
        return partial(torch.ne, x, x, out=out)
    if name == "isinf":
        return partial(torch.isinf, x)
    return partial(getattr(torch, "round" if name == "rint" else name), x, out=out)


def functions():
    rng = np.random.default_rng(0)
    x, y, z = (rng.uniform(0.1, 5, 2**24).astype(np.float16) for _ in range(3))
    for name in ("exp", "log", "sqrt", "floor", "rint", "ceil", "isnan", "isinf", "fma"):
        operands = (x, y, z) if name == "fma" else (x,)
        out, spare = np.ones((2, x.size), bool if name.startswith("is") else np.float16)
        calls = {
            "fastgeom": partial(getattr(fp16, name), *operands, out=out, threads=THREADS),
            "PyTorch": torch_call(name, operands, spare),
            "NumPy": None if name == "fma" else partial(getattr(np, name), x, out=spare),
        }
        times = race(calls, rounds=5)
        wide = x.astype(float)
        expected = wide * y + z if name == "fma" else getattr(np, name)(wide)
        np.testing.assert_array_equal(out, expected.astype(np.float32).astype(out.dtype))
        if "PyTorch" in times:  # it rounds fma and exp its own way
            np.testing.assert_allclose(calls["PyTorch"]().numpy(), out, rtol=2e-3, atol=1e-3)
        yield from speedups(name, times["fastgeom"], times, "PyTorch", "NumPy")


BENCHMARKS = [functions]
