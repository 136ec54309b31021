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
    """The base class of the sparse convolutions, which map one :class:`SparseConvTensor` to another.

    The weight has shape ``(out_channels, *kernel_size, in_channels)``, as in spconv 2. As in spconv, the weight of a
    1x1 convolution with stride 1 is reinterpreted in memory order as ``(in_channels, out_channels)``.

    Parameters
    ----------
    ndim : int
        The number of spatial axes.
    in_channels, out_channels : int
    kernel_size, stride, padding, dilation, output_padding : int, or one per axis
        As in PyTorch's dense convolutions.
    groups : int
        Must be 1.
    bias : bool
        Whether to add a learnable bias.
    subm, transposed, inverse : bool
        Make it a submanifold, a transposed or an inverse convolution.
    indice_key : hashable, optional
        Cache the neighbour pairs under this key, for later submanifold or inverse layers to reuse.
    algo, fp32_accum, record_voxel_count, large_kernel_fast_algo
        Ignored.
    name : str, optional
        Stored as the attribute ``name``.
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
            raise ValueError(f"padding must be 0 for a kernel of size 1 with stride 1, got {self.padding}")
        self.weight = torch.nn.Parameter(torch.empty(self.out_channels, *self.kernel_size, self.in_channels))
        self.bias = torch.nn.Parameter(torch.empty(self.out_channels)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Initialise the weight and the bias as a dense PyTorch convolution does."""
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
    """A 2D sparse convolution. An output site is active if its kernel covers any active input site.

    It takes and returns a :class:`SparseConvTensor`, whose output sites are sorted. See :class:`SparseConvolution` for
    the arguments.
    """

    ndim = 2


class SparseConv3d(_Convolution):
    """A 3D sparse convolution. An output site is active if its kernel covers any active input site.

    It takes and returns a :class:`SparseConvTensor`, whose output sites are sorted. See :class:`SparseConvolution` for
    the arguments.
    """

    ndim = 3


class SparseConv4d(_Convolution):
    """A 4D sparse convolution. An output site is active if its kernel covers any active input site.

    It takes and returns a :class:`SparseConvTensor`, whose output sites are sorted. See :class:`SparseConvolution` for
    the arguments.
    """

    ndim = 4


class SubMConv2d(_Convolution):
    """A 2D submanifold sparse convolution. The output has the same active sites as the input.

    It takes and returns a :class:`SparseConvTensor`. The kernel must be odd and is always centred, so ``stride`` and
    ``padding`` are ignored. See :class:`SparseConvolution` for the other arguments.
    """

    ndim, subm = 2, True


class SubMConv3d(_Convolution):
    """A 3D submanifold sparse convolution. The output has the same active sites as the input.

    It takes and returns a :class:`SparseConvTensor`. The kernel must be odd and is always centred, so ``stride`` and
    ``padding`` are ignored. See :class:`SparseConvolution` for the other arguments.
    """

    ndim, subm = 3, True


class SubMConv4d(_Convolution):
    """A 4D submanifold sparse convolution. The output has the same active sites as the input.

    It takes and returns a :class:`SparseConvTensor`. The kernel must be odd and is always centred, so ``stride`` and
    ``padding`` are ignored. See :class:`SparseConvolution` for the other arguments.
    """

    ndim, subm = 4, True


class SparseConvTranspose2d(_Convolution):
    """A 2D transposed sparse convolution. Every output site that an active input site reaches is active.

    It takes and returns a :class:`SparseConvTensor`, whose output sites are sorted. See :class:`SparseConvolution` for
    the arguments.
    """

    ndim, transposed = 2, True


class SparseConvTranspose3d(_Convolution):
    """A 3D transposed sparse convolution. Every output site that an active input site reaches is active.

    It takes and returns a :class:`SparseConvTensor`, whose output sites are sorted. See :class:`SparseConvolution` for
    the arguments.
    """

    ndim, transposed = 3, True


class SparseInverseConv2d(_InverseConvolution):
    """A 2D inverse sparse convolution, which restores the input sites of the layer with the same ``indice_key``.

    It takes and returns a :class:`SparseConvTensor`. That earlier layer must have the same ``kernel_size``, and must
    not be submanifold. See :class:`SparseConvolution` for the other arguments.
    """

    ndim = 2


class SparseInverseConv3d(_InverseConvolution):
    """A 3D inverse sparse convolution, which restores the input sites of the layer with the same ``indice_key``.

    It takes and returns a :class:`SparseConvTensor`. That earlier layer must have the same ``kernel_size``, and must
    not be submanifold. See :class:`SparseConvolution` for the other arguments.
    """

    ndim = 3


class SparseMaxPool2d(_MaxPool):
    """2D max pooling over the active sites of a :class:`SparseConvTensor`.

    As in spconv, the maximum starts from **0**, so the output is never negative. ``kernel_size``, ``stride``,
    ``padding`` and ``dilation`` are as in dense pooling, and ``stride`` defaults to ``kernel_size``.
    """

    ndim = 2


class SparseMaxPool3d(_MaxPool):
    """3D max pooling over the active sites of a :class:`SparseConvTensor`.

    As in spconv, the maximum starts from **0**, so the output is never negative. ``kernel_size``, ``stride``,
    ``padding`` and ``dilation`` are as in dense pooling, and ``stride`` defaults to ``kernel_size``.
    """

    ndim = 3
