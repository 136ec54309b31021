"""Bilinear samples, as weighted sums of a table's rows."""

from typing import Final, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

# Added to any row's number, even twice, this gives a negative number and does not overflow.
_OUTSIDE: Final = -(2**60)
# An older embedding_bag, such as 2.3's, fails an assertion if only its weights need a gradient.
_NEEDS_TABLE_GRADIENT: Final = torch.__version__ < "2.8"


class Taps(NamedTuple):
    """The table's rows that make up each sample, along the last axis, and their weights."""

    rows: Tensor
    weights: Tensor


def working_dtype(*tensors: Tensor) -> torch.dtype:
    """Half cannot tell pixels apart in a large map, and not every device has ``embedding_bag``'s gradients for it."""
    return torch.float64 if any(one.dtype == torch.float64 for one in tensors) else torch.float32


def pixel_table(maps: Tensor, dtype: torch.dtype) -> Tensor:
    """Give (N, C, H, W) maps as a row of zeros, and then a row for each pixel.

    Samples outside a map read the zeros. A weight of 0 would not do, as some pixel may be infinite.
    """
    pixels = maps.permute(0, 2, 3, 1).to(dtype).flatten(0, 2)
    return torch.cat([pixels.new_zeros(1, maps.shape[1]), pixels.contiguous()])


def pixel_row(image: Tensor, y: Tensor | int, x: Tensor | int, height: int, width: int) -> Tensor:
    return (image * height + y) * width + (x + 1)


def bilinear(image: Tensor, y: Tensor, x: Tensor, height: int, width: int, *, clamps: bool) -> Taps:
    """Give four taps for each place. One that is not finite, or over a pixel outside the map, gives 0.

    Nearer than that, a place moves onto the border if ``clamps``. Otherwise the map has zeros round it.
    """
    neighbours = _clamped if clamps else _padded
    first_row = pixel_row(image, 0, 0, height, width)
    along_y = [
        (torch.where(fits, first_row + at * width, _OUTSIDE), share) for at, fits, share in neighbours(y, height)
    ]
    along_x = [(torch.where(fits, at, _OUTSIDE), share) for at, fits, share in neighbours(x, width)]
    rows = torch.stack([line + column for line, _ in along_y for column, _ in along_x], -1)
    return Taps(rows.clamp(min=0), torch.stack([up * across for _, up in along_y for _, across in along_x], -1))


def _clamped(place: Tensor, size: int) -> list[tuple[Tensor, Tensor, Tensor]]:
    """Give the pixel on either side of a place, whether it counts, and its weight."""
    is_near = (place >= -1) & (place <= size) & (size > 0)
    place = torch.where(is_near, place, 0).clamp(0, size - 1)
    low = place.long()
    beyond = place - low
    return [(low, is_near, 1 - beyond), ((low + 1).clamp(max=size - 1), is_near, beyond)]


def _padded(place: Tensor, size: int) -> list[tuple[Tensor, Tensor, Tensor]]:
    is_near = (place > -1) & (place < size)
    place = torch.where(is_near, place, 0)
    low = place.detach().floor().long()
    beyond = place - low
    return [(low, is_near & (low >= 0) & (low < size), 1 - beyond), (low + 1, is_near & (low + 1 < size), beyond)]


def weighted_sums(table: Tensor, taps: Taps, starts: Tensor | None = None) -> Tensor:
    """Give a row for each sample, or for each run of samples that begins at one of ``starts``."""
    per_sample = taps.rows.shape[-1]
    rows, weights = taps.rows.flatten(), taps.weights.flatten()
    offsets = torch.arange(0, rows.shape[0], per_sample, device=rows.device) if starts is None else starts * per_sample
    if _NEEDS_TABLE_GRADIENT and weights.requires_grad and not table.requires_grad:
        table = table.detach().requires_grad_()
    return embedding_bag(rows, table, offsets, mode="sum", per_sample_weights=weights)


def spread(gradients: Tensor, sources: Tensor, taps: Taps, pixels: int) -> Tensor:
    """Give each pixel's gradient, where sample i has that in row ``sources[i]`` of ``gradients``.

    This is a weighted sum too, once the taps are sorted by pixel. So it needs no atomic additions, and repeats exactly.
    """
    rows, order = taps.rows.flatten().sort(stable=True)
    starts = torch.searchsorted(rows, torch.arange(1, pixels + 1, device=rows.device))
    outside = int(starts[0])
    order = order[outside:]
    samples = order.div(taps.rows.shape[-1], rounding_mode="trunc")
    by_pixel = Taps(sources.index_select(0, samples)[:, None], taps.weights.flatten().index_select(0, order))
    return weighted_sums(gradients, by_pixel, starts - outside)


def reduce_runs(table: Tensor, rows: Tensor, starts: Tensor, mode: str) -> Tensor:
    """Give the "sum", "mean" or "max" of each run of rows, or 0.

    A maximum skips NaN, and its gradient goes to the first row that has it.
    """
    table = table.masked_fill(table.isnan(), -torch.inf) if mode == "max" else table
    padded = torch.cat([table.to(working_dtype(table)), table.new_zeros(1, table.shape[1])])  # it may have no rows
    return embedding_bag(rows.long(), padded, starts.long(), mode=mode).to(table.dtype)
