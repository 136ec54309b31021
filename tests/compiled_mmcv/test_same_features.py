"""The operators on feature maps beside mmcv's CPU kernels: values and gradients."""

import mmcv.ops
import numpy as np
import pytest
import torch

import fastgeom.compat.mmcv as ops
from helpers import feature_scenes as scenes

ONLY_ON_CUDA = {"riroi", "pool", "chamfer", "attention", "carafe", "shifted"}


def compare(name, arrays, learned, options):
    def with_gradients(library):
        tensors = [torch.tensor(one, dtype=torch.float32 if one.dtype.kind == "f" else None) for one in arrays]
        leaves = [tensors[index].requires_grad_() for index in learned]
        result = getattr(library, name)(*tensors, *options)
        weights = torch.arange(result.numel()).view(result.shape).cos()
        result = result.clamp(min=-10_000)  # the maximum of no samples on mmcv's CPU; ours is its CUDA kernel's
        return result, leaves and torch.autograd.grad(result, leaves, weights)

    torch.testing.assert_close(with_gradients(ops), with_gradients(mmcv.ops), rtol=1e-4, atol=1e-4)


def with_every_option(name, options):
    """An autograd Function gives a gradient for each of its arguments, so mmcv's need them all."""
    defaults = {"roi_align": (0, "avg", True), "roi_align_rotated": (0, True, False), "deform_conv2d": (False, 32)}
    given = len(options) - (5 if name == "deform_conv2d" else 2)
    return *options, *defaults.get(name, ())[given:]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("case", sorted(set(scenes.CALLS) - ONLY_ON_CUDA))
def test_random_input(case, seed):
    name, arrays, learned, options = scenes.calls(np.random.default_rng(seed))[case]
    compare(name, arrays, learned, with_every_option(name, options))


@pytest.mark.parametrize("aligned", [True, False])
@pytest.mark.parametrize("ratio", [0, 1, 2])
def test_rois_whose_samples_lie_on_borders(rng, aligned, ratio):
    images, starts, sizes = (
        rng.integers(2, size=300),
        rng.integers(-8, 20, (300, 2)),
        rng.choice([0, 1, 4, 8], (300, 2)),
    )
    upright = np.column_stack([images, starts, starts + sizes]).astype(float)
    rotated = np.column_stack([images, starts, sizes, np.zeros(300)])
    compare("roi_align", [scenes.maps(rng), upright], [0], (2, scenes.SCALE, ratio, "avg", aligned))
    compare("roi_align", [scenes.maps(rng), upright], [], (2, scenes.SCALE, ratio, "max", aligned))
    compare("roi_align_rotated", [scenes.maps(rng), rotated], [0], (2, scenes.SCALE, ratio, aligned, False))


def test_whole_offsets(rng):
    """They are where training starts, and where the gradient has a kink."""
    (maps, offset, mask, weight), options = scenes.convolution(rng)
    compare("deform_conv2d", [maps, offset.round(), weight], range(3), (*options, False, 32))
    compare("modulated_deform_conv2d", [maps, offset.round(), mask, weight, weight[:, 0, 0, 0]], range(5), options)
