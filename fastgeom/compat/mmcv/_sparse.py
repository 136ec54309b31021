"""mmcv's own sparse layers, on whichever backend is importable as ``spconv``. They keep their classes and weights."""

import functools
import importlib
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def serve(ops: Any) -> None:
    convolution = ops.sparse_conv.SparseConvolution
    convolution.forward, ops.sparse_pool.SparseMaxPool.forward = _convolving(convolution.forward), _pool


def _convolving(theirs: Callable[..., Any]) -> Callable[..., Any]:

    def forward(layer: Any, input: Any) -> Any:
        if layer.conv1x1:  # a plain product, which calls nothing compiled
            return theirs(layer, input)
        window = [tuple(one) for one in (layer.kernel_size, layer.stride, layer.padding, layer.dilation)]
        if layer.subm and layer.indice_key is not None:
            # mmcv reuses a key's neighbours even for a different kernel, and applies the leading weights.
            # Cylinder3D's published weights were trained that way.
            window = input.indice_dict.setdefault(("window", layer.indice_key), window)
        kind = layer.subm, tuple(layer.output_padding), layer.transposed, layer.inverse, layer.indice_key
        inner = _provided(layer.ndim, layer.in_channels, layer.out_channels, *window, *kind).train(layer.training)
        taps = layer.weight.flatten(0, -3)
        if len(taps) < math.prod(window[0]):
            raise ValueError(
                f"a kernel of {layer.kernel_size} cannot share an indice_key with a kernel of {list(window[0])}"
            )
        weight = taps[: math.prod(window[0])].permute(2, 0, 1).unflatten(1, window[0]).contiguous()
        output = _run(functools.partial(_with_weight, inner, weight), input)
        if layer.bias is not None:
            output.features = output.features + layer.bias.to(output.features.dtype)
        return output

    return forward


def _provided(ndim: int, inputs: int, outputs: int, *options: Any) -> Any:
    """Make the provider's layer, with a weight that takes no memory and draws no random numbers."""
    with torch.device("meta"):
        convolution = importlib.import_module("spconv.pytorch.conv").SparseConvolution
        return convolution(ndim, inputs, outputs, *options[:4], 1, False, *options[4:])


def _with_weight(layer: Any, weight: Tensor, input: Any) -> Any:
    del layer.weight
    layer.weight = weight
    return layer(input)


def _pool(layer: Any, input: Any) -> Any:
    pooling = getattr(importlib.import_module("spconv.pytorch"), f"SparseMaxPool{layer.ndim}d")
    return _run(pooling(layer.kernel_size, layer.stride, layer.padding, layer.dilation), input)


def _run(layer: Callable[[Any], Any], input: Any) -> Any:
    """Run a backend layer on an mmcv tensor. In mmcv, all tensors of a forward pass share one ``indice_dict``."""
    arguments = input.features, input.indices.int().contiguous(), input.spatial_shape, input.batch_size
    result = layer(
        importlib.import_module("spconv.pytorch").SparseConvTensor(*arguments, indice_dict=dict(input.indice_dict))
    )
    input.indice_dict.update(result.indice_dict)
    output = type(input)(result.features, result.indices, result.spatial_shape, input.batch_size)
    output.indice_dict = input.indice_dict
    return output
