import numpy as np
import pytest


def as_arrays(result):
    if isinstance(result, tuple):
        return [as_arrays(part) for part in result]
    return (result.float() if str(result.dtype) == "torch.bfloat16" else result).numpy(force=True)


@pytest.fixture
def device():
    """Return a call's results from the CUDA implementation. It fails unless the named kernel ran."""
    from helpers.gpu_calls import DEVICE, on_device, torch

    def run(kernel, function, *arguments):
        given = [torch.as_tensor(one).to(DEVICE) if hasattr(one, "shape") else one for one in arguments]
        with on_device() as kernels:
            result = function(*given)
        assert kernel is None or kernel in kernels
        parts = result if isinstance(result, tuple) else (result,)
        assert {part.device.type for part in parts} == {DEVICE}
        run.forms = [(part.shape, part.dtype) for part in parts]
        return as_arrays(result)

    return run


@pytest.fixture
def both(device):
    """Return a call's results from the CUDA implementation, and from the CPU's."""
    from helpers.gpu_calls import torch

    def run(kernel, function, *arguments):
        expected = function(*(torch.as_tensor(one) if isinstance(one, np.ndarray) else one for one in arguments))
        result = device(kernel, function, *arguments)
        assert device.forms == [(one.shape, one.dtype) for one in (expected if type(expected) is tuple else [expected])]
        return result, as_arrays(expected)

    return run
