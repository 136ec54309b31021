"""The CPU's kernels on feature maps: instruction sets, channel counts, threads and memory."""

import sys

import numpy as np
import pytest

from helpers import feature_scenes as scenes
from helpers.feature_calls import Call, torch

KERNEL_CALLS = ["mean", "adaptive max", "adaptive rotated", "pool", "feature align", "modulated", "attention"]


@pytest.mark.parametrize("channels", [1, 3, 12, 130, 301])
@pytest.mark.parametrize("case", KERNEL_CALLS)
def test_any_number_of_channels(rng, isa, case, channels):
    """float32 and float64 fill the registers differently, and the gradient is checked along a random direction."""
    call = Call(*scenes.calls(rng, channels)[case])
    wide = call.with_gradients(tensors := call.tensors(torch.float64))
    for narrow, right in zip(call.with_gradients(call.tensors()), wide, strict=True):
        assert (narrow - right).abs().max() <= 1e-4 * right.abs().max()
    if isa == "baseline":
        assert torch.autograd.gradcheck(call, tensors, fast_mode=True, eps=1e-7, atol=1e-5)


@pytest.mark.parametrize("case", ["mean", "adaptive max", "adaptive rotated", "feature align", "attention"])
def test_the_same_bits_on_any_number_of_threads(rng, case):
    call, before, results = Call(*scenes.calls(rng, 200)[case]), torch.get_num_threads(), []
    try:
        for threads in (1, 2, 7):
            torch.set_num_threads(threads)
            results.append(call.with_gradients(call.tensors()))
    finally:
        torch.set_num_threads(before)
    torch.testing.assert_close(results[1:], results[:1] * 2, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("name", "roi"), [("roi_align", [0, 0, 1500, 1500]), ("roi_align_rotated", [750, 750, 999, 999, 1])]
)
def test_the_mean_of_a_million_samples(name, roi):
    call = Call(name, [np.full((1, 2, 1500, 1500), 0.3), np.array([[0.0, *roi]])], [0], (1, 1.0))
    result, gradient = call.with_gradients(call.tensors())
    np.testing.assert_allclose(result.detach(), 0.3, rtol=3e-6)
    np.testing.assert_allclose(gradient.sum((2, 3)), [[-3, -2]], rtol=1e-5)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's count of memory")
def test_one_huge_roi_takes_no_working_memory(python):
    program = """
        import resource, torch
        from fastgeom.compat import mmcv

        maps, rois = torch.ones(1, 1, 4096, 4096), torch.tensor([[0.0, 2048, 2048, 4096, 4096, 0.1]])
        mmcv.roi_align_rotated(maps, rois / 99, 7, 1.0)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        mmcv.roi_align_rotated(maps, rois, 7, 1.0)
        for mode in ("avg", "max"):
            mmcv.roi_align(maps, torch.tensor([[0.0, 0, 0, 4096, 4096]]), 7, pool_mode=mode)
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    """
    assert int(python(program)) < 8000  # KiB
