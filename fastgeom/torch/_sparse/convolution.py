"""Sparse convolution and pooling of features, given their pairs. No atomics are used, so it is deterministic."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import embedding_bag

from fastgeom.torch._features.backend import working_dtype
from fastgeom.torch._sparse.rules import Listing, Pairs, Rules


def _buffers(listing: Listing, like: Tensor, *widths: int) -> list[Tensor]:
    """Allocate buffers that all chunks reuse: on a CPU, page faults cost more than filling the memory."""
    longest = max((sum(pairs.counts) for pairs in listing.chunks), default=0)
    return [like.new_empty(longest, width) for width in widths]


def _gathered(table: Tensor, rows: Tensor, buffer: Tensor) -> Tensor:
    return torch.index_select(table, 0, rows, out=buffer[: rows.shape[0]])


def _summed_products(gathered: Tensor, matrices: tuple[Tensor, ...], pairs: Pairs, buffer: Tensor) -> Tensor:
    products = buffer[: gathered.shape[0]]
    for rows, matrix, out in zip(gathered.split(pairs.counts), matrices, products.split(pairs.counts), strict=True):
        if rows.numel():
            torch.mm(rows, matrix, out=out)
    return embedding_bag(pairs.by_centre, products, pairs.bags, mode="sum")


class _Convolution(torch.autograd.Function):
    """Sparse convolution that saves only its inputs. The weight is (taps, input channels, output channels)."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, weight: Tensor, rules: Rules, is_reversed: bool) -> Tensor:
        ctx.save_for_backward(features, weight)
        ctx.rules, ctx.is_reversed, matrices = rules, is_reversed, weight.unbind()
        listing = rules.listing(is_reversed, features.device)
        inputs, products = _buffers(listing, features, *weight.shape[1:])
        parts = [
            _summed_products(_gathered(features, one.others, inputs), matrices, one, products) for one in listing.chunks
        ]
        return listing.joined([features.new_empty(0, weight.shape[2]), *parts])

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> Any:
        (features, weight), (needs_features, needs_weight) = ctx.saved_tensors, ctx.needs_input_grad[:2]
        gradient, matrices, parts = gradient.contiguous(), weight.mT.unbind(), [features[:0]]
        total, terms = torch.zeros_like(weight, dtype=working_dtype(weight)), torch.empty_like(weight)
        listing = ctx.rules.listing(not ctx.is_reversed, features.device, lists_centres=True)
        of_inputs, of_outputs = _buffers(listing, features, *weight.shape[1:])
        for pairs in listing.chunks:
            gathered = _gathered(gradient, pairs.others, of_outputs)
            if needs_features:
                parts.append(_summed_products(gathered, matrices, pairs, of_inputs))
            if needs_weight:
                inputs = _gathered(features, pairs.centres, of_inputs).T.split(pairs.counts, 1)
                for columns, rows, out in zip(inputs, gathered.split(pairs.counts), terms, strict=True):
                    torch.mm(columns, rows, out=out)
                total += terms
        return (
            listing.joined(parts) if needs_features else None,
            total.to(weight.dtype) if needs_weight else None,
            None,
            None,
        )


def convolve(features: Tensor, weight: Tensor, rules: Rules, is_reversed: bool) -> Tensor:
    """The weight is (output channels, taps, input channels). Under autocast, it narrows as a dense convolution does."""
    dtype = torch.mm(features[:0], weight[:0, 0].T).dtype  # which also refuses dtypes and devices that differ
    matrices = weight.to(dtype).permute(1, 2, 0).contiguous()
    result: Tensor = _Convolution.apply(features.to(dtype).contiguous(), matrices, rules, is_reversed)  # type: ignore[no-untyped-call]
    return result


def pool_maxima(features: Tensor, rules: Rules, outputs: int) -> Tensor:
    """Return the maximum of 0 and each output's inputs."""
    pooled, chunks = features.new_zeros(outputs, features.shape[1]), rules.listing(False, features.device, True).chunks
    nothing = features.new_empty(0, dtype=torch.int64)
    inputs = features.index_select(0, torch.cat([nothing, *(one.others for one in chunks)]))
    targets = torch.cat([nothing, *(one.centres for one in chunks)])
    return pooled.scatter_reduce(0, targets[:, None].expand_as(inputs), inputs, "amax")
