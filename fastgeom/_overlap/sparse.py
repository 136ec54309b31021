"""Overlaps without the matrix."""

import math
from typing import Any, Final, NamedTuple

import numpy as np

from fastgeom._drivers.overlap.sparse import OverlapSearch
from fastgeom._inputs.detections import padded_threshold
from fastgeom._inputs.kinds import MODES, Reading, measure_of, reading_of
from fastgeom._inputs.labels import labels_of_sets
from fastgeom._inputs.max_pairs import MAX_PAIRS, pair_limit, too_many_pairs
from fastgeom._inputs.rows import result_dtype
from fastgeom._kernels.enums import Measure
from fastgeom._pickling import public_in
from fastgeom._runtime.threads import team_for
from fastgeom._shapes.reader import read_set
from fastgeom._typing import Array, ArrayLike, Kind, SparseMode, ZOrigin

_SMALLEST_SPLIT: Final = 2**16  # possible pairs
_BRIEF: Final = 2**19
SPARSE_MODES: Final = {mode: MODES[mode] for mode in ("iou", "iof", "ios", "intersection")}  # 0 for shapes apart


@public_in("fastgeom")
class Pairs(NamedTuple):
    """Entries of an overlap matrix, sorted by row and then column.

    Attributes
    ----------
    row : ndarray of int64
        Indices into the first set.
    col : ndarray of int64
        Indices into the second set.
    value : ndarray
        The same bits as in the matrix.
    """

    row: Array
    col: Array
    value: Array


def overlapping_pairs(
    boxes1: ArrayLike,
    boxes2: ArrayLike | None = None,
    threshold: float = 0.0,
    *,
    kind: Kind = "rotated",
    mode: SparseMode = "iou",
    labels1: ArrayLike | None = None,
    labels2: ArrayLike | None = None,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    clockwise: bool = True,
    max_pairs: int = MAX_PAIRS,
    threads: int | None = None,
) -> Pairs:
    """List the pairs whose overlap is above a threshold.

    Parameters
    ----------
    boxes1 : array_like, N rows
    boxes2 : array_like, M rows, optional
        Without it, each pair within ``boxes1`` comes once, with ``row < col``; for ``"iof"``, in both orders.
    threshold : float
        From 0 to 1, or any size for ``"intersection"``.
    kind : {"rotated", "xyxy", "quadri", "polygon", "3d", "cuboid"}
        What one row holds; see :doc:`conventions`.
    mode : {"iou", "iof", "ios", "intersection"}
        Divide the shared area or volume by the union, by the first shape, by the smaller shape, or by nothing.
    labels1, labels2 : array_like, optional
        A label for each shape of each set that is given. Only shapes with equal labels are compared.
    clockwise : bool
        Whether a positive angle turns a ``"rotated"`` box clockwise, on an image whose y points down.
    z_origin : {"bottom", "center"}
        Where in a ``"3d"`` box z lies.
    bev : bool
        Compare only the footprints of ``"3d"`` boxes.
    max_pairs : int
        More pairs than this are a ``ValueError``. Each takes about 40 bytes while the call runs.
    threads : int, optional
        By default, OpenMP's current maximum.

    Returns
    -------
    row, col, value : ndarray
        A named tuple, sorted by row and then column. The values have the dtype and the bits of the matrix.

    See Also
    --------
    box_iou : The whole matrix.
    best_overlap : Only each shape's best pair.

    Examples
    --------
    >>> fastgeom.overlapping_pairs([[0, 0, 2, 2, 0], [9, 9, 2, 2, 0], [0, 0, 2, 1, 0]])
    Pairs(row=array([0]), col=array([2]), value=array([0.5]))
    >>> fastgeom.overlapping_pairs([]).row
    array([], dtype=int64)
    """
    reading = reading_of("sparse pairs", kind, clockwise, z_origin, bev)
    measure = measure_of(reading, mode, SPARSE_MODES)
    least = padded_threshold("threshold", threshold, math.inf if measure == Measure.INTERSECTION else 1)
    if isinstance(boxes2, float):
        raise TypeError(f"boxes2 must be an array of boxes or None, got {boxes2}; pass it as threshold={boxes2}")
    max_pairs = pair_limit(max_pairs)
    search, _, dtype = _search(boxes1, boxes2, reading, measure, labels1, labels2, threads)
    if search is None:
        return Pairs(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, dtype))
    found = search.pairs(least, max_pairs, dtype)
    if found is None:
        raise too_many_overlaps(max_pairs)
    return Pairs(*found)


def too_many_overlaps(max_pairs: int) -> ValueError:
    return too_many_pairs(max_pairs, "pairs overlap", "raise the threshold")


def best_overlap(
    boxes1: ArrayLike,
    boxes2: ArrayLike,
    *,
    kind: Kind = "rotated",
    mode: SparseMode = "iou",
    labels1: ArrayLike | None = None,
    labels2: ArrayLike | None = None,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    clockwise: bool = True,
    threads: int | None = None,
) -> tuple[Array, Array]:
    """Find the box of ``boxes2`` that overlaps each of ``boxes1`` the most.

    Parameters
    ----------
    boxes1, boxes2 : array_like, N and M rows
    kind : {"rotated", "xyxy", "quadri", "polygon", "3d", "cuboid"}
        What one row holds; see :doc:`conventions`.
    mode : {"iou", "iof", "ios", "intersection"}
        Divide the shared area or volume by the union, by the first shape, by the smaller shape, or by nothing.
    labels1, labels2 : array_like, optional
        A label for each shape of each set that is given. Only shapes with equal labels are compared.
    clockwise : bool
        Whether a positive angle turns a ``"rotated"`` box clockwise, on an image whose y points down.
    z_origin : {"bottom", "center"}
        Where in a ``"3d"`` box z lies.
    bev : bool
        Compare only the footprints of ``"3d"`` boxes.
    threads : int, optional
        By default, OpenMP's current maximum.

    Returns
    -------
    index : ndarray of int64, shape (N,)
        The lowest index among equals, or -1 where nothing overlaps.
    value : ndarray, shape (N,)
        The largest value in the matrix's row, or 0.

    See Also
    --------
    overlapping_pairs : Every pair above a threshold.

    Examples
    --------
    >>> fastgeom.best_overlap([[0, 0, 2, 2, 0], [9, 9, 2, 2, 0]], [[1, 1, 2, 2, 0], [0, 0, 2, 1, 0]])
    (array([ 1, -1]), array([0.5, 0. ]))
    >>> fastgeom.best_overlap([[0, 0, 2, 2, 0]], [])
    (array([-1]), array([0.]))
    """
    if boxes2 is None:
        raise TypeError("boxes2 must be an array of boxes, got None")
    reading = reading_of("sparse pairs", kind, clockwise, z_origin, bev)
    search, count, dtype = _search(
        boxes1, boxes2, reading, measure_of(reading, mode, SPARSE_MODES), labels1, labels2, threads
    )
    index, value = np.full(count, -1, np.int64), np.zeros(count, dtype)
    if search is not None:
        search.fill_best(index, value)
    return index, value


def _search(
    boxes1: ArrayLike,
    boxes2: ArrayLike | None,
    reading: Reading,
    measure: Measure,
    labels1: ArrayLike | None,
    labels2: ArrayLike | None,
    threads: int | None,
) -> tuple[OverlapSearch | None, int, np.dtype[Any]]:
    """Check and index the sets. Give the search, or None if a set is empty; the first set's size; and the dtype."""
    first = read_set("boxes1", boxes1, reading, threads)
    second = None if boxes2 is None else read_set("boxes2", boxes2, reading, threads)
    other = first if second is None else second
    codes1, codes2 = labels_of_sets(labels1, len(first), labels2, None if second is None else len(second))
    pair_count = len(first) * len(other)
    work = pair_count * max(first.pair_cost, other.pair_cost, 1)
    team = team_for(threads, work >= _SMALLEST_SPLIT, work < _BRIEF)
    search = OverlapSearch(first, codes1, second, codes2, measure, team) if pair_count else None
    return search, len(first), result_dtype(first.numbers, other.numbers)
