"""Shared by sparse convolution and pooling: the output sites, and the pairs cached under an ``indice_key``."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

from fastgeom.compat.mmcv._arguments import per_axis
from fastgeom.compat.spconv._modules import SparseModule
from fastgeom.compat.spconv._tensor import SparseConvTensor, sites_of
from fastgeom.torch._sparse.rules import Rules
from fastgeom.torch._sparse.sites import Window, sites_reached

Sizes: TypeAlias = int | Sequence[int]


class Grid(NamedTuple):
    indices: Tensor
    spatial_shape: list[int]


class Link(NamedTuple):
    """The mapping between a layer's input sites and output sites."""

    rules: Rules
    is_reversed: bool  # the rules lead from the output to the input
    source: Grid
    target: Grid
    window: Window
    subm: bool


class WindowLayer(SparseModule):
    """A kernel that slides over the active sites."""

    transposed = inverse = False
    output_padding: list[int]

    def __init__(
        self,
        ndim: int,
        kernel_size: Sizes,
        stride: Sizes,
        padding: Sizes,
        dilation: Sizes,
        subm: bool,
        indice_key: Any,
        name: str | None,
    ) -> None:
        super().__init__(name)
        self.ndim, self.subm, self.indice_key = ndim, subm, indice_key
        self.kernel_size, self.stride = (
            per_axis("kernel_size", kernel_size, ndim, 1),
            per_axis("stride", stride, ndim, 1),
        )
        self.padding, self.dilation = per_axis("padding", padding, ndim, 0), per_axis("dilation", dilation, ndim, 1)
        if subm and not all(size % 2 for size in self.kernel_size):
            raise ValueError(f"a submanifold layer's kernel_size must be odd, got {self.kernel_size}")

    def link(self, input: SparseConvTensor) -> tuple[Link, SparseConvTensor]:
        """Return the link, and an output tensor that has the new sites but still the input's features."""
        if not isinstance(input, SparseConvTensor) or len(input.spatial_shape) != self.ndim:
            found = f"the spatial shape {input.spatial_shape}" if isinstance(input, SparseConvTensor) else type(input)
            raise TypeError(f"{type(self).__name__} takes a SparseConvTensor of {self.ndim} axes, got {found}")
        stored, output = input.find_indice_pair(self.indice_key), input.shadow_copy()
        link = self._new_link(input) if stored is None and not self.inverse else self._reused(stored, input)
        if stored is None and self.indice_key is not None:
            output.indice_dict = input.indice_dict | {self.indice_key: link}
        output.indices, output.spatial_shape = link.target
        return link, output

    def _window(self) -> Window:
        if not self.subm:
            return Window(self.kernel_size, self.stride, self.padding, self.dilation)
        padding = [size // 2 * gap for size, gap in zip(self.kernel_size, self.dilation, strict=True)]
        return Window(self.kernel_size, [1] * self.ndim, padding, self.dilation)

    def _output_shape(self, shape: list[int]) -> list[int]:
        """As in spconv, a transposed convolution's shape leaves out the dilation."""
        axes = list(zip(shape, *self._window(), strict=True))
        if self.transposed:
            sizes = [(size - 1) * step - 2 * pad + kernel for size, kernel, step, pad, _ in axes]
            return [size + extra for size, extra in zip(sizes, self.output_padding, strict=True)]
        sizes = [(size + 2 * pad - gap * (kernel - 1) - 1) // step + 1 for size, kernel, step, pad, gap in axes]
        if min(sizes) < 1:
            raise ValueError(f"a kernel of {self.kernel_size} does not fit the spatial shape {shape}")
        return sizes

    def _new_link(self, input: SparseConvTensor) -> Link:
        inputs, window = sites_of(input), self._window()
        source = target = Grid(input.indices, list(inputs.shape[1:]))
        outputs, shape = inputs, self._output_shape(source.spatial_shape)
        if not self.subm:
            outputs = sites_reached(inputs, window, shape, self.transposed)
            target = Grid(torch.from_numpy(outputs.rows.copy()).to(input.indices.device), shape)
        rules = Rules(outputs, inputs, window) if self.transposed else Rules(inputs, outputs, window)
        return Link(rules, self.transposed, source, target, window, self.subm)

    def _reused(self, link: Link | None, input: SparseConvTensor) -> Link:
        key = f"the indice_key {self.indice_key!r}"
        if link is None or (self.inverse and link.subm):
            raise ValueError(f"an inverse convolution needs {key} of an earlier layer that is not submanifold")
        if self.inverse:
            link = link._replace(is_reversed=not link.is_reversed, source=link.target, target=link.source)
        elif not (self.subm and link.subm):
            raise ValueError(f"{key} is already in use; only submanifold layers can share one")
        if self.kernel_size != link.window.size or (self.subm and self.dilation != link.window.dilation):
            raise ValueError(
                f"layers that share {key} must have the same kernel, got a size of {self.kernel_size} and a "
                f"dilation of {self.dilation} after {link.window.size} and {link.window.dilation}"
            )
        is_same = input.indices is link.source.indices or torch.equal(input.indices.long(), link.source.indices.long())
        if not is_same or len(input.features) != len(input.indices):
            raise ValueError(
                f"layers that share {key} must have the same sites, in the same order, but they have changed"
            )
        return link

    def extra_repr(self) -> str:
        names = "kernel_size", "stride", "padding", "dilation", "indice_key"
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
