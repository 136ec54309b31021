"""Deformable convolution."""

from torch import Tensor

from fastgeom._inputs.options import flag, integer
from fastgeom.compat.mmcv._arguments import Pair, check_floats, pair
from fastgeom.torch._features.deformable import deformable_convolution, tap_places


def deform_conv2d(
    input: Tensor,
    offset: Tensor,
    weight: Tensor,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    groups: int = 1,
    deform_groups: int = 1,
    bias: bool = False,
    im2col_step: int = 32,
) -> Tensor:
    """Convolve (N, C, H, W) maps with (F, C / groups, KH, KW) filters, whose taps move by ``offset``.

    ``offset`` has the result's height and width. Its channels are ``dy, dx`` for each tap of each deform group, and the
    result has its dtype. The maps have zeros round them. ``bias`` must be False, and ``im2col_step`` has no effect.
    """
    if flag("bias", bias):
        raise ValueError("bias must be False; modulated_deform_conv2d takes one")
    return _convolve(input, offset, None, weight, stride, padding, dilation, groups, deform_groups)


def modulated_deform_conv2d(
    input: Tensor,
    offset: Tensor,
    mask: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    groups: int = 1,
    deform_groups: int = 1,
) -> Tensor:
    """Give :func:`deform_conv2d`'s result with each sample scaled by its channel of ``mask``, plus an (F,) bias.

    ``offset`` and ``mask`` may be larger than the result, as in DyHead. As in mmcv, each image's first values are then
    read, as if they had the result's height and width.
    """
    check_floats("mask", mask, "n", "taps", "h", "w")
    result = _convolve(input, offset, mask, weight, stride, padding, dilation, groups, deform_groups)
    if bias is None:
        return result
    check_floats("bias", bias, weight.shape[0])
    return result + bias.to(result.dtype)[:, None, None]


def _convolve(
    input: Tensor,
    offset: Tensor,
    mask: Tensor | None,
    weight: Tensor,
    stride: Pair,
    padding: Pair,
    dilation: Pair,
    groups: int,
    deform_groups: int,
) -> Tensor:
    check_floats("input", input, "n", "c", "h", "w")
    batch, channels, height, width = input.shape
    groups, deform_groups = _divisor("groups", groups, channels), _divisor("deform_groups", deform_groups, channels)
    check_floats("weight", weight, "filters", channels // groups, "kh", "kw")
    filters, _, kernel_height, kernel_width = weight.shape
    _divisor("groups", groups, filters, "filters")
    steps = zip(pair("stride", stride, 1), pair("padding", padding, 0), pair("dilation", dilation, 1), strict=True)
    (stride_y, pad_y, gap_y), (stride_x, pad_x, gap_x) = steps
    y = tap_places(height, kernel_height, stride_y, pad_y, gap_y, input.device)
    x = tap_places(width, kernel_width, stride_x, pad_x, gap_x, input.device)
    size, taps = (y.shape[0], x.shape[0]), kernel_height * kernel_width
    if mask is not None:
        offset = _first_values("offset", offset, batch, deform_groups * taps * 2, *size)
        mask = _first_values("mask", mask, batch, deform_groups * taps, *size)
    check_floats("offset", offset, batch, deform_groups * taps * 2, *size)

    return deformable_convolution(input, offset, mask, weight, y, x, groups, deform_groups)


def _first_values(name: str, values: Tensor, batch: int, channels: int, height: int, width: int) -> Tensor:
    check_floats(name, values, batch, channels, "h", "w")
    if values.shape[2] < height or values.shape[3] < width:
        check_floats(name, values, batch, channels, height, width)
    if values.shape[2:] == (height, width):
        return values
    return values.flatten(1)[:, : channels * height * width].reshape(batch, channels, height, width)


def _divisor(name: str, value: int, total: int, of: str = "channels") -> int:
    number = integer(name, value, 1)
    if total % number:
        raise ValueError(f"{name} must divide the {total} {of}, got {number}")
    return number
