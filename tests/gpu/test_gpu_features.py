"""The CUDA kernels on features, against the CPU's."""

import numpy as np
import pytest

from helpers import feature_scenes as scenes
from helpers.feature_calls import Call
from helpers.gpu_calls import DEVICE, deterministic, emulated_cuda, mmcv, needs_emulator, on_device, runtime, torch

KERNELS = dict.fromkeys(["mean", "adaptive mean", "max", "adaptive max", "rotated", "adaptive rotated"], "spread_bins")
KERNELS |= dict.fromkeys(["riroi", "pool", "shifted"], "spread_bins")
KERNELS |= dict.fromkeys(["feature align", "deformable", "modulated", "attention"], "spread_points")
SOME = ["mean", "adaptive max", "adaptive rotated", "feature align", "modulated", "attention"]
OLD_CARD = "#define __CUDA_ARCH__ 900", "#define __CUDA_ARCH__ 520"


def on_gpu(call, tensors):
    with on_device() as kernels:
        results = call.with_gradients([one.detach().to(DEVICE).requires_grad_(one.requires_grad) for one in tensors])
    return [one.detach().cpu() for one in results], kernels


def assert_near(results, expected, tolerance):
    for result, right in zip(results, expected, strict=True):
        assert (result.dtype, result.shape) == (right.dtype, right.shape)
        assert (result - right).double().abs().max() <= tolerance * right.abs().max()


def compare(rng, case, channels=8, dtype=torch.float32, prepare=lambda maps: maps):
    call = Call(*scenes.calls(rng, channels)[case])
    tensors = call.tensors(dtype)
    results, kernels = on_gpu(call, [prepare(tensors[0]), *tensors[1:]])
    assert KERNELS[case] in kernels
    assert_near(results, call.with_gradients(tensors), {torch.float64: 1e-12, torch.float32: 1e-5}.get(dtype, 0.03))


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("case", KERNELS)
def test_features_of_every_dtype(rng, case, dtype):
    compare(rng, case, dtype=dtype)


@pytest.mark.parametrize("channels", [1, 3, 6, 67, 136])
@pytest.mark.parametrize("case", SOME)
def test_any_number_of_channels(rng, case, channels):
    compare(rng, case, channels)


@pytest.mark.parametrize("case", SOME)
def test_channels_last(rng, case):
    compare(rng, case, prepare=lambda maps: maps.contiguous(memory_format=torch.channels_last))


def test_features_at_an_address_that_is_not_aligned(rng):
    value, *others = (torch.tensor(one, device=DEVICE) for one in scenes.attention(rng))
    shifted = torch.cat([value.new_zeros(1), value.flatten()]).float()[1:].view(value.shape)
    rois = torch.tensor([[1.0, 0, 0, 2, 9]], device=DEVICE)
    with on_device():
        for call in (
            lambda one: mmcv.ms_deform_attn(one, *others),
            lambda one: mmcv.roi_align(one.permute(0, 3, 1, 2), rois, 2),
        ):
            assert torch.equal(call(shifted), call(value.float()))


@pytest.mark.parametrize("case", SOME)
def test_a_grid_smaller_than_the_work(rng, monkeypatch, case):
    monkeypatch.setattr(runtime, "MAX_BLOCKS", 1)
    compare(rng, case, 72)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16])
@pytest.mark.parametrize("case", [*SOME, "riroi", "pool", "shifted"])
def test_deterministic_gradients_repeat_their_bits(rng, case, dtype):
    """The emulator, too, runs the threads in another order each time."""
    call = Call(*scenes.calls(rng, 8)[case])
    with deterministic():
        runs = [on_gpu(call, call.tensors(dtype))[0] for _ in range(3)]
    torch.testing.assert_close(runs[1:], runs[:1] * 2, rtol=0, atol=0)
    assert_near(
        runs[0], call.with_gradients(call.tensors(dtype)), {torch.float64: 1e-12, torch.float32: 1e-5}.get(dtype, 0.03)
    )


@needs_emulator
def test_atomic_sums_do_vary_in_the_emulator(rng):
    call = Call(*scenes.calls(rng)["attention"])
    with emulated_cuda():
        assert len({call.with_gradients(call.tensors())[1].numpy().tobytes() for _ in range(3)}) > 1


@pytest.mark.parametrize("size", [0, 1e-35, 1e35, np.inf, np.nan])
def test_deterministic_gradients_of_any_size(size):
    """A gradient scaler must see an overflow."""
    maps, rois = (
        torch.ones(1, 4, 2, 2, device=DEVICE, requires_grad=True),
        torch.tensor([[0.0, 0, 0, 2, 2]] * 8, device=DEVICE),
    )
    with deterministic(), on_device():
        pooled = mmcv.roi_align(maps, rois, 1)
        gradient = torch.autograd.grad(pooled, maps, torch.full_like(pooled, size))[0].cpu()
    np.testing.assert_allclose(gradient, 2 * size if np.isfinite(size) else np.nan, rtol=1e-6)


@needs_emulator
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32])
def test_a_card_with_no_wide_atomics(rng, dtype):
    for case in ("rotated", "attention"):
        call = Call(*scenes.calls(rng, 8)[case])
        with emulated_cuda(OLD_CARD):
            results = call.with_gradients(call.tensors(dtype))
        assert_near(results, call.with_gradients(call.tensors(dtype)), 1e-5)


@pytest.mark.parametrize("channels_last", [False, True])
def test_maps_of_more_than_2_to_the_31_elements(tmp_path, request, channels_last):
    """With no GPU they are a sparse file, which takes no memory."""
    shape = (3, 2**14, 2**14, 4) if channels_last else (3, 4, 2**14, 2**14)
    if DEVICE == "cpu":
        maps = torch.from_numpy(np.memmap(tmp_path / "maps", np.float16, "w+", shape=shape))
    elif request.config.getoption("--slow"):
        maps = torch.zeros(shape, dtype=torch.float16, device=DEVICE)
    else:
        pytest.skip("needs --slow")
    maps = maps.permute(0, 3, 1, 2) if channels_last else maps
    maps[2, :, -1, -1] = torch.arange(4)
    with on_device():
        pooled = mmcv.roi_align(maps, torch.tensor([[2.0, 16383, 16383, 16384, 16384]], device=DEVICE), 1)
    assert pooled.flatten().tolist() == [0, 1, 2, 3]
