"""The layers of sparse convolution and pooling."""

import math
from typing import Any

import torch

from fastgeom._inputs.options import integer
from fastgeom.compat.mmcv._arguments import check_floats, per_axis
from fastgeom.compat.spconv._tensor import SparseConvTensor
from fastgeom.compat.spconv._windows import Sizes, WindowLayer
from fastgeom.torch._sparse.convolution import convolve, pool_maxima
from fastgeom.torch._tracing import untraced


class SparseConvolution(WindowLayer):
    """The base of the convolutions. The weight is (out_channels, *kernel_size*, in_channels), as in spconv 2.

    ``groups`` must be 1. ``algo`` and the other options that tune spconv's kernels have no effect. As in spconv, the
    weight of a kernel of one cell with a stride of 1 is read as (in_channels, out_channels), in its memory's order.
    """

    def __init__(
        self,
        ndim: int,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes = 3,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        subm: bool = False,
        output_padding: Sizes = 0,
        transposed: bool = False,
        inverse: bool = False,
        indice_key: Any = None,
        algo: Any = None,
        fp32_accum: bool | None = None,
        record_voxel_count: bool = False,
        *,
        large_kernel_fast_algo: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(ndim, kernel_size, stride, padding, dilation, subm, indice_key, name)
        self.in_channels, self.out_channels = (
            integer("in_channels", in_channels, 1),
            integer("out_channels", out_channels, 1),
        )
        self.groups, self.transposed, self.inverse = integer("groups", groups, 1, 1), transposed, inverse
        self.output_padding = per_axis("output_padding", output_padding, ndim, 0)
        self.conv1x1 = max(self.kernel_size) == 1 and (subm or max(self.stride) == 1)
        if self.conv1x1 and any(self.padding) and not subm:
            raise ValueError(f"a kernel of one cell with a stride of 1 takes no padding, got {self.padding}")
        self.weight = torch.nn.Parameter(torch.empty(self.out_channels, *self.kernel_size, self.in_channels))
        self.bias = torch.nn.Parameter(torch.empty(self.out_channels)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weight and the bias as a dense convolution does."""
        bound = 1 / math.sqrt(self.in_channels * math.prod(self.kernel_size))
        for parameter in self.parameters():
            torch.nn.init.uniform_(parameter, -bound, bound)

    @untraced
    def forward(self, input: SparseConvTensor) -> SparseConvTensor:
        link, output = (None, input) if self.conv1x1 else self.link(input)
        check_floats("features", input.features, "n", self.in_channels)
        if link is None:
            features = input.features @ self.weight.reshape(self.in_channels, self.out_channels)
        else:
            features = convolve(input.features, self.weight.flatten(1, -2), link.rules, link.is_reversed)
        return output.replace_feature(features if self.bias is None else features + self.bias.to(features.dtype))

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, {super().extra_repr()}, bias={self.bias is not None}"


class _Convolution(SparseConvolution):
    ndim: int
    subm = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        indice_key: Any = None,
        algo: Any = None,
        fp32_accum: bool | None = None,
        **options: Any,
    ) -> None:
        window = kernel_size, stride, padding, dilation
        options |= {"subm": self.subm, "transposed": self.transposed}
        super().__init__(self.ndim, in_channels, out_channels, *window, groups, bias, indice_key=indice_key, **options)


class _InverseConvolution(SparseConvolution):
    ndim: int

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        indice_key: Any,
        bias: bool = True,
        algo: Any = None,
        fp32_accum: bool | None = None,
        **options: Any,
    ) -> None:
        super().__init__(
            self.ndim, in_channels, out_channels, kernel_size, bias=bias, inverse=True, indice_key=indice_key, **options
        )


class _MaxPool(WindowLayer):
    ndim: int

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        indice_key: Any = None,
        algo: Any = None,
        record_voxel_count: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            self.ndim,
            kernel_size,
            kernel_size if stride is None else stride,
            padding,
            dilation,
            False,
            indice_key,
            name,
        )

    @untraced
    def forward(self, input: SparseConvTensor) -> SparseConvTensor:
        link, output = self.link(input)
        return output.replace_feature(pool_maxima(input.features, link.rules, len(output.indices)))


class SparseConv2d(_Convolution):
    """A 2D convolution whose outputs are the cells with an active site under their kernel. They come sorted."""

    ndim = 2


class SparseConv3d(_Convolution):
    """A 3D convolution whose outputs are the cells with an active site under their kernel. They come sorted."""

    ndim = 3


class SparseConv4d(_Convolution):
    """A 4D convolution whose outputs are the cells with an active site under their kernel. They come sorted."""

    ndim = 4


class SubMConv2d(_Convolution):
    """A 2D convolution that keeps its input's sites. Its kernel is centred, whatever the stride and the padding."""

    ndim, subm = 2, True


class SubMConv3d(_Convolution):
    """A 3D convolution that keeps its input's sites. Its kernel is centred, whatever the stride and the padding."""

    ndim, subm = 3, True


class SubMConv4d(_Convolution):
    """A 4D convolution that keeps its input's sites. Its kernel is centred, whatever the stride and the padding."""

    ndim, subm = 4, True


class SparseConvTranspose2d(_Convolution):
    """A transposed 2D convolution whose outputs are all the cells that an active site reaches. They come sorted."""

    ndim, transposed = 2, True


class SparseConvTranspose3d(_Convolution):
    """A transposed 3D convolution whose outputs are all the cells that an active site reaches. They come sorted."""

    ndim, transposed = 3, True


class SparseInverseConv2d(_InverseConvolution):
    """A transposed 2D convolution back onto the input sites of the earlier layer with the same ``indice_key``."""

    ndim = 2


class SparseInverseConv3d(_InverseConvolution):
    """A transposed 3D convolution back onto the input sites of the earlier layer with the same ``indice_key``."""

    ndim = 3


class SparseMaxPool2d(_MaxPool):
    """The maximum of **0** and the active sites under each 2D window, as in spconv."""

    ndim = 2


class SparseMaxPool3d(_MaxPool):
    """The maximum of **0** and the active sites under each 3D window, as in spconv."""

    ndim = 3
