"""The pairs of an input and an output site that each tap of a kernel joins."""

import math
from typing import Final, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fastgeom._drivers.sparse.pairs import list_pairs
from fastgeom.torch._sparse.sites import Sites, Window, team_for_sites

# Taps to a chunk. A CPU then keeps a chunk's features in its cache; another device wants few launches.
_CPU_CHUNK, _DEVICE_CHUNK = 2**17, 2**21
_MIN_CENTRES: Final = 2**10


class Pairs(NamedTuple):
    """The pairs of a chunk of centres, tap by tap. The centres are the sites whose features are being summed."""

    counts: list[int]  # for each tap
    others: Tensor  # each pair's other site
    by_centre: Tensor  # the pairs' numbers, centre by centre
    centres: Tensor  # each pair's centre, if that was asked for
    bags: Tensor  # where each centre starts in `by_centre`


class Listing(NamedTuple):
    """The chunks take the centres by key."""

    chunks: list[Pairs]
    positions: Tensor | None  # of each row in that order, unless it is their own

    def joined(self, parts: list[Tensor]) -> Tensor:
        """Return the chunks' results in the order of the rows."""
        return torch.cat(parts) if self.positions is None else torch.cat(parts).index_select(0, self.positions)


class Rules:
    """The pairs of a convolution, listed at their first use."""

    def __init__(self, inputs: Sites, outputs: Sites, window: Window) -> None:
        self._inputs, self._outputs, self._window = inputs, outputs, window
        self._listings: dict[tuple[bool, bool, torch.device], Listing] = {}

    def listing(self, is_reversed: bool, device: torch.device, lists_centres: bool = False) -> Listing:
        """Return the pairs grouped by output site, or by input site if ``is_reversed``."""
        key = is_reversed, lists_centres, device
        if key not in self._listings:
            self._listings[key] = self._list(*key)
        return self._listings[key]

    def _list(self, is_reversed: bool, lists_centres: bool, device: torch.device) -> Listing:
        centres, others = (self._inputs, self._outputs) if is_reversed else (self._outputs, self._inputs)
        count, window = len(centres.rows), self._window.over(others.shape[1:])
        size = max(
            (_CPU_CHUNK if device.type == "cpu" else _DEVICE_CHUNK) // math.prod(self._window.size), _MIN_CENTRES
        )
        counts, starts, *arrays = list_pairs(
            centres.rows,
            centres.order,
            others.keys,
            others.order,
            window,
            is_reversed,
            size,
            lists_centres,
            team_for_sites(count),
        )
        lists, bags = (torch.from_numpy(one).to(device) for one in arrays)
        chunks = []
        for by_tap, start, bag in zip(counts.tolist(), starts.tolist(), bags.split(size), strict=False):
            pairs = sum(by_tap)
            parts = lists[start : start + (2 + lists_centres) * pairs].split_with_sizes(
                [pairs, pairs, lists_centres * pairs]
            )
            chunks.append(Pairs(by_tap, parts[0], parts[1], parts[2], bag))
        if centres.order is None:
            return Listing(chunks, None)
        positions = np.empty(count, np.int64)
        positions[centres.order] = np.arange(count)
        return Listing(chunks, torch.from_numpy(positions).to(device))
