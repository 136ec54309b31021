"""Layers that hold or wrap others."""

from typing import Any

import torch

from fastgeom.compat.spconv._tensor import SparseConvTensor


class SparseModule(torch.nn.Module):
    """The base class of layers that take a whole :class:`SparseConvTensor`, rather than only its features."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self.name = name


class SparseSequential(SparseModule):
    """A sequential container that can mix sparse and dense layers.

    Pass the layers as positional arguments, as one ordered dict, or as keyword arguments. A layer that is not a
    :class:`SparseModule`, such as ``BatchNorm1d``, is applied to the (N, C) features, and is skipped if there are no
    active sites.
    """

    def __init__(self, *layers: Any, **named: torch.nn.Module) -> None:
        super().__init__()
        first = layers[0] if len(layers) == 1 and isinstance(layers[0], dict) else dict(enumerate(layers))
        for name, layer in [*first.items(), *named.items()]:
            self.add(layer, str(name))

    def add(self, module: torch.nn.Module, name: str | None = None) -> None:
        """Append a layer. ``name`` defaults to its position."""
        name = str(len(self)) if name is None else name
        if name in self._modules:
            raise ValueError(f"there is already a layer named {name!r}")
        self.add_module(name, module)

    def __getitem__(self, index: int) -> Any:
        return list(self._modules.values())[index]

    def __len__(self) -> int:
        return len(self._modules)

    def forward(self, input: Any) -> Any:
        for layer in map(self.__getitem__, range(len(self))):
            if isinstance(layer, SparseModule) or not isinstance(input, SparseConvTensor):
                input = layer(input)
            elif len(input.indices):
                input = input.replace_feature(layer(input.features))
        return input


class ToDense(SparseModule):
    """A layer that converts a :class:`SparseConvTensor` to a dense (B, C, ...) tensor."""

    def forward(self, x: SparseConvTensor) -> torch.Tensor:
        return x.dense()


class Identity(SparseModule):
    """A layer that returns its input unchanged."""

    def forward(self, input: Any) -> Any:
        return input
