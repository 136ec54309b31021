"""How a transpose is cut into tiles, and the cache of its plans."""

import enum
import functools
import math
from collections.abc import Iterable, Sequence
from typing import Final, NamedTuple

from fastgeom._inputs.axes import as_permutation, as_shape
from fastgeom._inputs.options import integer
from fastgeom._pickling import public_in
from fastgeom._typing import Ranges
from fastgeom.tiling._hash import PackedKey
from fastgeom.tiling._split import balanced_ranges, ceil_div, core_count

SMALL_BYTES: Final = 4_000_000
_LONG_ROW: Final = 32
_MAX_CUT_RANK: Final = 5
_BUSY_CORES: Final = 0.9
_CACHE_LINE: Final = 64


@public_in("fastgeom.tiling")
class Strategy(enum.IntEnum):
    """The ways to cut a transpose, with the tiling keys of CANN's ConfusionTransposeD."""

    TENSOR_MOVE = 10000
    SMALL_SHAPE = 10001
    CUT_ONCE = 10002
    CUT_TWICE = 10003
    N_LAST_TRANSPOSE = 10004
    BIG_DIM = 10005


@public_in("fastgeom.tiling")
class TransposePlan(NamedTuple):
    """The tiles of one transpose, and their split over cores. :func:`plan_transpose` makes it.

    Attributes
    ----------
    strategy
        A :class:`Strategy`.
    shape
        The input's shape, with axes of length 1 dropped and those that stay together fused.
    axes
        The permutation of those axes.
    tile
        A tile's length along each axis of ``shape``. It may change between releases.
    ranges
        One ``(start, stop)`` for each core, of tiles numbered in the output's order. It may change between releases.
    """

    strategy: Strategy
    shape: tuple[int, ...]
    axes: tuple[int, ...]
    tile: tuple[int, ...]
    ranges: Ranges

    def __repr__(self) -> str:
        ranges = [str(one) for one in self.ranges]
        if len(ranges) > 4:
            ranges[2:-1] = ["..."]
        return (
            f"<TransposePlan {self.strategy.name}: shape {self.shape}, axes {self.axes}, tile {self.tile}, "
            f"ranges {' '.join(ranges)}>"
        )


def plan_transpose(
    shape: Iterable[int], axes: Iterable[int] | None, itemsize: int, *, cores: int, buffer_bytes: int = 253952
) -> TransposePlan:
    """Choose a transpose's strategy, as CANN does, and distribute its tiles over cores.

    Parameters
    ----------
    shape : sequence of int
        The shape of the input, which is assumed to be C-contiguous.
    axes : sequence of int, or None
        As in :func:`numpy.transpose`.
    itemsize : int
        Bytes per element.
    cores : int
        The number of cores, from 1 to 2**20.
    buffer_bytes : int
        The maximum size of one tile, in bytes. The default is CANN's.

    Returns
    -------
    TransposePlan

    Examples
    --------
    >>> fastgeom.tiling.plan_transpose((2, 1, 3, 4), (2, 3, 1, 0), 4, cores=1)
    <TransposePlan SMALL_SHAPE: shape (2, 12), axes (1, 0), tile (2, 12), ranges (0, 1)>
    >>> fastgeom.tiling.plan_transpose((0, 3), (1, 0), 4, cores=2).ranges
    ((0, 0), (0, 0))
    """
    lengths = as_shape(shape)
    groups = fused_axes(lengths, as_permutation("axes", axes, len(lengths)))
    itemsize, buffer_bytes = integer("itemsize", itemsize, 1), integer("buffer_bytes", buffer_bytes, 1)
    if max(math.prod(filter(None, lengths)) * itemsize, buffer_bytes) >= 2**63:
        raise ValueError(
            f"the array and buffer_bytes must be under 2**63 bytes, got shape {lengths} and {buffer_bytes}"
        )
    return plan_groups(lengths, groups, sorted(groups), itemsize, core_count(cores), buffer_bytes)


def fused_axes(shape: Sequence[int], axes: Sequence[int], strides: Sequence[int] | None = None) -> list[list[int]]:
    """Group the axes, in output order, that follow each other in memory too. Those of length 1 are left out."""
    if strides is None:
        strides = [math.prod(length or 2 for length in shape[axis + 1 :]) for axis in range(len(shape))]
    groups: list[list[int]] = []
    for axis in axes:
        if shape[axis] == 1:
            continue
        if groups and strides[groups[-1][-1]] == strides[axis] * (shape[axis] or 2):
            groups[-1].append(axis)
        else:
            groups.append([axis])
    return groups


def plan_groups(
    shape: Sequence[int],
    in_output: list[list[int]],
    in_input: list[list[int]],
    itemsize: int,
    cores: int,
    buffer_bytes: int,
) -> TransposePlan:
    """Plan for fused axes, which are given in the order of the output and in that of the input."""
    lengths = [math.prod([shape[axis] for axis in group]) for group in in_input]
    return _plan(PackedKey.of(itemsize, cores, buffer_bytes, *lengths, *map(in_input.index, in_output)))


@functools.lru_cache(maxsize=500)
def _plan(key: PackedKey) -> TransposePlan:
    itemsize, cores, buffer_bytes, *rest = key.numbers()
    shape, axes = tuple(rest[: len(rest) // 2]), tuple(rest[len(rest) // 2 :])
    if 0 in shape:
        return TransposePlan(Strategy.TENSOR_MOVE, shape, axes, (1,) * len(shape), balanced_ranges(0, cores))
    room = max(buffer_bytes // itemsize, 1)
    tile, is_cut_twice = _cut(shape, axes, room, math.isqrt(room))
    if len(shape) <= 1:
        strategy = Strategy.TENSOR_MOVE
    elif math.prod(shape) * itemsize < SMALL_BYTES:
        strategy = Strategy.SMALL_SHAPE
    elif axes[-1] == len(shape) - 1 and shape[-1] >= _LONG_ROW:
        strategy = Strategy.N_LAST_TRANSPOSE
        row = min(shape[-1], room)
        tile = [*_cut(shape[:-1], axes[:-1], room // row, math.isqrt(room // row))[0], row]
    elif len(shape) <= _MAX_CUT_RANK:
        strategy = Strategy.CUT_TWICE if is_cut_twice else Strategy.CUT_ONCE
    else:
        strategy = Strategy.BIG_DIM

    line = max(_CACHE_LINE // itemsize, 1)
    for axis in {len(shape) - 1, *axes[-1:]} - {-1}:  # round the innermost tile lengths down to whole cache lines
        if line < tile[axis] < shape[axis]:
            tile[axis] -= tile[axis] % line
    while (tiles := math.prod(map(ceil_div, shape, tile))) < min(_BUSY_CORES * cores, math.prod(shape)):
        axis = _axis_to_halve(shape, axes, tile)
        tile[axis] = ceil_div(tile[axis], 2)
    return TransposePlan(strategy, shape, axes, tuple(tile), balanced_ranges(tiles, cores))


def _cut(shape: Sequence[int], axes: Sequence[int], room: int, input_room: int) -> tuple[list[int], bool]:
    """Fill a tile along the input's innermost axes, then the output's. Also return whether that left two axes cut."""
    tile = [1] * len(shape)
    input_cut = _take_axes(shape, tile, reversed(range(len(shape))), input_room)
    output_cut = _take_axes(shape, tile, reversed(axes), room // math.prod(tile))
    if input_cut is None or output_cut is None:
        return tile, False
    return tile, axes.index(output_cut) > axes.index(input_cut)


def _take_axes(shape: Sequence[int], tile: list[int], order: Iterable[int], budget: int) -> int | None:
    """Grow the tile by a factor of at most ``budget``, and return the axis at which that ran out."""
    for axis in order:
        pieces = ceil_div(shape[axis], tile[axis])
        if pieces > budget:
            tile[axis] *= budget
            return axis
        tile[axis], budget = shape[axis], budget // pieces
    return None


def _axis_to_halve(shape: Sequence[int], axes: Sequence[int], tile: list[int]) -> int:
    """Prefer an axis that is cut already, then one that is innermost on neither side, then the longest."""
    return max(
        range(len(shape)),
        key=lambda axis: (
            tile[axis] > 1,
            tile[axis] < shape[axis],
            (axis != len(shape) - 1) + (axis != axes[-1]),
            tile[axis],
        ),
    )


def cache_info() -> "functools._CacheInfo":
    """Return the ``hits``, ``misses``, ``maxsize`` and ``currsize`` of the cache of transpose plans.

    Examples
    --------
    >>> fastgeom.tiling.cache_clear()
    >>> plans = [fastgeom.tiling.plan_transpose((8, 9), (1, 0), 4, cores=2) for _ in range(3)]
    >>> fastgeom.tiling.cache_info()
    CacheInfo(hits=2, misses=1, maxsize=500, currsize=1)
    """
    return _plan.cache_info()


def cache_clear() -> None:
    """Empty the cache of transpose plans, and reset its counts."""
    _plan.cache_clear()
