"""Deformable convolution."""

from torch import Tensor

from fastgeom._inputs.options import flag
from fastgeom.compat.mmcv._arguments import Pair, check_floats, divisor, pair
from fastgeom.torch._ops.deform_conv import DEFORM_CONV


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
    """Apply a deformable 2D convolution (DCNv1).

    Parameters
    ----------
    input : Tensor, shape (N, C, H, W)
        Samples outside it are 0.
    offset : Tensor, shape (N, deform_groups * KH * KW * 2, H_out, W_out)
        ``dy, dx`` in pixels, for each kernel position of each deformable group.
    weight : Tensor, shape (F, C / groups, KH, KW)
    stride, padding, dilation, groups
        As in ``torch.nn.functional.conv2d``.
    deform_groups : int
        The number of channel groups, each with its own offsets.
    bias : bool
        Must be False.
    im2col_step : int
        Ignored.

    Returns
    -------
    Tensor, shape (N, F, H_out, W_out)
        In the dtype of ``offset``.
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
    """Apply a modulated deformable 2D convolution (DCNv2).

    ``offset`` and ``mask`` may be larger than the output, as in DyHead. As in mmcv, the first values of each image are
    then read as if they had the output's height and width.

    Parameters
    ----------
    input : Tensor, shape (N, C, H, W)
        Samples outside it are 0.
    offset : Tensor, shape (N, deform_groups * KH * KW * 2, H_out, W_out)
        ``dy, dx`` in pixels, for each kernel position of each deformable group.
    mask : Tensor, shape (N, deform_groups * KH * KW, H_out, W_out)
        The factor that each sample is multiplied by.
    weight : Tensor, shape (F, C / groups, KH, KW)
    bias : Tensor, shape (F,), optional
    stride, padding, dilation, groups
        As in ``torch.nn.functional.conv2d``.
    deform_groups : int
        The number of channel groups, each with its own offsets.

    Returns
    -------
    Tensor, shape (N, F, H_out, W_out)
        In the dtype of ``offset``.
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
    groups, deform_groups = divisor("groups", groups, channels), divisor("deform_groups", deform_groups, channels)
    check_floats("weight", weight, "filters", channels // groups, "kh", "kw")
    filters, _, kernel_height, kernel_width = weight.shape
    divisor("groups", groups, filters, "filters")
    steps = pair("stride", stride, 1), pair("padding", padding, 0), pair("dilation", dilation, 1)
    size = [_output_size(*axis) for axis in zip((height, width), (kernel_height, kernel_width), *steps, strict=True)]
    taps = kernel_height * kernel_width
    if mask is not None:
        offset = _first_values("offset", offset, batch, deform_groups * taps * 2, *size)
        mask = _first_values("mask", mask, batch, deform_groups * taps, *size)
    check_floats("offset", offset, batch, deform_groups * taps * 2, *size)
    result: Tensor = DEFORM_CONV(offset, input, mask, weight, *steps, groups)
    return result


def _output_size(size: int, kernel: int, stride: int, padding: int, dilation: int) -> int:
    reach = dilation * (kernel - 1) + 1
    if kernel < 1 or size + 2 * padding < reach:
        raise ValueError(
            f"a kernel that spans {reach} pixels does not fit an input of {size} with a padding of {padding}"
        )
    return (size + 2 * padding - reach) // stride + 1


def _first_values(name: str, values: Tensor, batch: int, channels: int, height: int, width: int) -> Tensor:
    check_floats(name, values, batch, channels, "h", "w")
    if values.shape[2] < height or values.shape[3] < width:
        check_floats(name, values, batch, channels, height, width)
    if values.shape[2:] == (height, width):
        return values
    return values.flatten(1)[:, : channels * height * width].reshape(batch, channels, height, width)
