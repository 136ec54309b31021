"""CARAFE: upsampling with a kernel of its own for each output pixel."""

from torch import Tensor

from fastgeom._inputs.options import integer
from fastgeom.compat.mmcv._arguments import check_floats, divisor
from fastgeom.torch._features.filters import reassembled


def carafe(features: Tensor, masks: Tensor, kernel_size: int, group_size: int, scale_factor: int) -> Tensor:
    """Upsample (N, C, H, W) features by ``scale_factor``, with CARAFE's content-aware kernels.

    Each output pixel is a weighted sum of the ``kernel_size`` squared input pixels round it, with zeros outside the
    map. ``masks`` has the result's height and width. Its channels are those weights, for each of ``group_size`` groups
    of channels.
    """
    check_floats("features", features, "n", "c", "h", "w")
    batch, channels, height, width = features.shape
    kernel, scale = integer("kernel_size", kernel_size, 1), integer("scale_factor", scale_factor, 1)
    if kernel % 2 == 0:
        raise ValueError(f"kernel_size must be odd, got {kernel}")
    groups = divisor("group_size", group_size, channels)
    check_floats("masks", masks, batch, groups * kernel**2, height * scale, width * scale)
    return reassembled(features, masks, kernel, groups, scale)


def carafe_naive(features: Tensor, masks: Tensor, kernel_size: int, group_size: int, scale_factor: int) -> Tensor:
    """Return the same as :func:`carafe`. mmcv has two kernels for it."""
    return carafe(features, masks, kernel_size, group_size, scale_factor)
