import os

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def checked_memory(monkeypatch):
    """Make the interpreter fail where a GPU would misbehave unseen: a stray address, or two lanes that write one."""
    if os.environ.get("TRITON_INTERPRET") != "1":
        return
    from triton.runtime.interpreter import GridExecutor, InterpreterBuilder

    tensors, prepare = [], GridExecutor._init_args_hst
    load, store = InterpreterBuilder.create_masked_load, InterpreterBuilder.create_masked_store

    def note_tensors(*arguments):
        prepared = prepare(*arguments)
        tensors[:] = [one for one in prepared[0] if hasattr(one, "data_ptr")]
        return prepared

    def addresses(pointers, mask):
        used = pointers.data[np.broadcast_to(mask.data, pointers.data.shape).astype(bool)]
        assert np.any([(used >= one.data_ptr()) & (used < one.data_ptr() + one.nbytes) for one in tensors], 0).all()
        return used

    def checked_load(builder, pointers, mask, *rest):
        addresses(pointers, mask)
        return load(builder, pointers, mask, *rest)

    def checked_store(builder, pointers, values, mask, *rest):
        used = addresses(pointers, mask)
        assert len(np.unique(used)) == len(used)
        return store(builder, pointers, values, mask, *rest)

    monkeypatch.setattr(GridExecutor, "_init_args_hst", note_tensors)
    monkeypatch.setattr(InterpreterBuilder, "create_masked_load", checked_load)
    monkeypatch.setattr(InterpreterBuilder, "create_masked_store", checked_store)


def as_arrays(result):
    if isinstance(result, tuple):
        return [as_arrays(part) for part in result]
    return (result.float() if str(result.dtype) == "torch.bfloat16" else result).numpy(force=True)


@pytest.fixture
def both(monkeypatch):
    """Give a call's results from Triton and from Cython. It fails unless the named kernel is what ran."""
    from fastgeom.torch._gpu import launch
    from helpers.gpu_calls import DEVICE, torch

    ran = set()
    for name in ("measure_matrix", "measure_pairs", "differentiate_pairs", "search_points"):
        monkeypatch.setattr(getattr(launch, name), "pre_run_hooks", [lambda *_, name=name, **__: ran.add(name)])

    def run(kernel, function, *arguments):
        given = [torch.as_tensor(one) if isinstance(one, np.ndarray) else one for one in arguments]
        moved = [one.to(DEVICE) if isinstance(one, torch.Tensor) else one for one in given]
        ran.clear()
        monkeypatch.setenv("FASTGEOM_GPU", "0")
        expected = function(*given)
        assert not ran
        monkeypatch.setenv("FASTGEOM_GPU", "1")
        result = function(*moved)
        assert ran == ({kernel} if kernel else set())
        for one, other in zip(*(r if isinstance(r, tuple) else [r] for r in (result, expected)), strict=True):
            assert (one.shape, one.dtype, one.device.type) == (other.shape, other.dtype, DEVICE)
        return as_arrays(result), as_arrays(expected)

    return run
