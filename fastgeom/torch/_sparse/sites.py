"""The active sites of a sparse tensor, and those that a convolution makes of them."""

import math
from collections.abc import Sequence
from typing import Final, NamedTuple

import numpy as np
import torch

from fastgeom._drivers.common.ordering import sorted_rows
from fastgeom._drivers.common.team import Team
from fastgeom._drivers.sparse.sites import fill_keys, keys_reached, sites_of_keys
from fastgeom._runtime.threads import team_for
from fastgeom._typing import Array

_SMALLEST_SPLIT: Final = 2**11  # sites
_ABOVE_ALL: Final = np.full(3, 2**62)


class Window(NamedTuple):
    """A kernel, as in a dense convolution. Each field has a number for each axis."""

    size: Sequence[int]
    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]

    def over(self, shape: Sequence[int]) -> Array:
        return np.ascontiguousarray(np.array([shape, *self], np.int64).T)


class Sites(NamedTuple):
    rows: Array  # int32: the frame, and the place along each axis
    shape: tuple[int, ...]  # the number of frames, and the grid
    keys: Array  # sorted, and then three above all
    order: Array | None  # the row of each key; None if the rows are in order


def team_for_sites(count: int) -> Team:
    return team_for(torch.get_num_threads(), count >= _SMALLEST_SPLIT)


def _check_shape(shape: Sequence[int]) -> None:
    if min(shape) < 1 or max(shape) >= 2**31 or math.prod(shape) >= 2**62:
        raise ValueError(
            f"a sparse tensor needs 1 to 2**31 cells along each axis, and under 2**62 in all, got a batch of "
            f"{shape[0]} with the spatial shape {list(shape[1:])}"
        )


def read_sites(given: Array, shape: Sequence[int]) -> Sites:
    """Validate and index the sites. The rows are copied, as the backward pass reads them later."""
    _check_shape(shape)
    rows = np.array(
        given if given.dtype == np.int32 else given.astype(np.int64).clip(-1, 2**31 - 1), np.int32, order="C"
    )
    keys, order = np.empty(len(rows), np.int64), None
    if not fill_keys(rows, np.array(shape, np.int64), keys):
        row = ((rows < 0) | (rows >= shape)).any(1).argmax()
        raise ValueError(
            f"indices must lie within the batch of {shape[0]} and the spatial shape {list(shape[1:])}, but row {row} "
            f"is {given[row].tolist()}"
        )
    if (keys[1:] <= keys[:-1]).any():
        order = sorted_rows(keys, None, team_for_sites(len(rows)), keys := np.empty_like(keys))
        if (is_repeat := keys[1:] == keys[:-1]).any():
            first, second = sorted(order[is_repeat.argmax() :][:2])
            raise ValueError(f"indices must be distinct, but rows {first} and {second} are both {rows[first].tolist()}")
    return Sites(rows, tuple(shape), np.append(keys, _ABOVE_ALL), order)


def sites_reached(sites: Sites, window: Window, shape: Sequence[int], is_transposed: bool) -> Sites:
    """Return the outputs, on a grid of this shape, that some site contributes to. They are sorted."""
    shape = sites.shape[0], *shape
    _check_shape(shape)
    # Of the taps along an axis, only every so many can meet an output.
    spacings = [
        1 if is_transposed else step // math.gcd(step, gap)
        for step, gap in zip(window.stride, window.dilation, strict=True)
    ]
    room = math.prod(-(-size // spacing) for size, spacing in zip(window.size, spacings, strict=True))
    parts = keys_reached(
        sites.rows, sites.order, window.over(shape[1:]), not is_transposed, room, team_for_sites(len(sites.rows))
    )
    keys = np.concatenate([np.empty(0, np.int64), *parts], dtype=np.int32 if math.prod(shape) < 2**31 else np.int64)
    keys.sort()  # narrow keys take half the time
    keys = keys.astype(np.int64, copy=False)
    rows = sites_of_keys(keys, np.array(shape, np.int64))
    return Sites(rows, shape, np.append(keys[: len(rows)], _ABOVE_ALL), None)
