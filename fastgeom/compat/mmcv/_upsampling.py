"""CARAFE: upsampling with a separate kernel for each output pixel."""

from torch import Tensor

from fastgeom._inputs.options import integer
from fastgeom.compat.mmcv._arguments import check_floats, divisor
from fastgeom.torch._features.filters import reassembled


def carafe(features: Tensor, masks: Tensor, kernel_size: int, group_size: int, scale_factor: int) -> Tensor:
    """Upsample a feature map with CARAFE's content-aware kernels.

    Each output pixel is a weighted sum of a square window of input pixels. Pixels outside the map are 0.

    Parameters
    ----------
    features : Tensor, shape (N, C, H, W)
    masks : Tensor, shape (N, group_size * kernel_size**2, H * scale_factor, W * scale_factor)
        The weights of each output pixel's window, for each group of channels.
    kernel_size : int
        The side of the window, which must be odd.
    group_size : int
        The number of channel groups.
    scale_factor : int
        The upsampling factor.

    Returns
    -------
    Tensor, shape (N, C, H * scale_factor, W * scale_factor)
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
    """Upsample (N, C, H, W) features with CARAFE. Same as :func:`carafe`, for which mmcv has two kernels."""
    return carafe(features, masks, kernel_size, group_size, scale_factor)
