"""The reductions of torch_scatter that OpenPCDet calls. Outputs that receive no input are 0."""

import functools
from typing import Any, Final

import torch
from torch import Tensor


def _prepared(src: Tensor, index: Tensor, dim: int, out: None, dim_size: int | None) -> tuple[Tensor, list[int]]:
    """Return the index in the shape of ``src``, and the result's shape."""
    if out is not None:
        raise NotImplementedError("fastgeom's stand-in for torch_scatter takes no `out`; pip install torch_scatter")
    shape, before = list(src.shape), dim % src.ndim if index.ndim == 1 else 0
    shape[dim] = dim_size if dim_size is not None else int(index.max()) + 1 if index.numel() else 0
    return index.long().view(*[1] * before, *index.shape, *[1] * (src.ndim - before - index.ndim)).expand_as(src), shape


def _combined(
    reduce: str, src: Tensor, index: Tensor, dim: int = -1, out: None = None, dim_size: int | None = None
) -> Tensor:
    index, shape = _prepared(src, index, dim, out, dim_size)
    wide = src.float() if src.dtype in (torch.float16, torch.bfloat16) else src  # half precision would lose large sums
    return wide.new_zeros(shape).scatter_reduce(dim, index, wide, reduce, include_self=False).to(src.dtype)


def _chosen(
    reduce: str, src: Tensor, index: Tensor, dim: int = -1, out: None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """Return each max or min and its index, or the length of ``src`` if none. The first tie gets the gradient."""
    index, shape = _prepared(src, index, dim, out, dim_size)
    values, count = src.detach(), src.shape[dim]
    extremes = _combined(reduce, values, index, dim, None, shape[dim]).gather(dim, index)
    places, _ = _prepared(src, torch.arange(count, device=src.device), dim, None, count)
    is_extreme = (values == extremes) | values.isnan()
    first = index.new_full(shape, count).scatter_reduce(dim, index, torch.where(is_extreme, places, count), "amin")
    shape[dim] = 1
    return torch.cat([src, src.new_zeros(shape)], dim).gather(dim, first), first


def scatter(
    src: Tensor, index: Tensor, dim: int = -1, out: None = None, dim_size: int | None = None, reduce: str = "sum"
) -> Tensor:
    if f"scatter_{reduce}" not in FUNCTIONS:
        raise ValueError(f"reduce must be 'sum', 'add', 'mean', 'max' or 'min', got {reduce!r}")
    result = FUNCTIONS[f"scatter_{reduce}"](src, index, dim, out, dim_size)
    return result if isinstance(result, Tensor) else result[0]


FUNCTIONS: Final[dict[str, Any]] = {
    "scatter": scatter,
    "scatter_add": functools.partial(_combined, "sum"),
    "scatter_max": functools.partial(_chosen, "amax"),
    "scatter_mean": functools.partial(_combined, "mean"),
    "scatter_min": functools.partial(_chosen, "amin"),
    "scatter_sum": functools.partial(_combined, "sum"),
}
