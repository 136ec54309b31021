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
