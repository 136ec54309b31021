"""Overlaps without the matrix."""

import math
import sys
from typing import Any, Final, NamedTuple

import numpy as np

from fastgeom._drivers.overlap.sparse import OverlapSearch
from fastgeom._inputs.boxes import result_dtype
from fastgeom._inputs.detections import as_set, padded_threshold
from fastgeom._inputs.kinds import COLUMNS, layout_of
from fastgeom._inputs.labels import labels_of_sets
from fastgeom._inputs.options import MODES, choice, integer
from fastgeom._kernels.enums import Measure
from fastgeom._pickling import public_in
from fastgeom._runtime import team_for
from fastgeom._typing import Array, ArrayLike, Kind, Mode, ZOrigin

_SMALLEST_SPLIT: Final = 2**16  # possible pairs
_BRIEF: Final = 2**19


@public_in("fastgeom")
class Pairs(NamedTuple):
    """Entries of an overlap matrix, sorted by row and then column.

    Attributes
    ----------
    row, col : ndarray of int64
        Indices into the first and the second set.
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
    mode: Mode = "iou",
    labels1: ArrayLike | None = None,
    labels2: ArrayLike | None = None,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    clockwise: bool = True,
    max_pairs: int = 100_000_000,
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
    kind : {"rotated", "quadri", "3d", "cuboid"}
    mode : {"iou", "iof", "ios", "intersection"}
    labels1, labels2 : array_like, optional
        One array for each set given, as in :func:`nms_rotated`. Only boxes with equal labels are compared.
    z_origin, bev
        For 3D boxes, as in :func:`box_iou_3d`.
    clockwise : bool
        For rotated boxes, as in :func:`box_iou_rotated`.
    max_pairs : int
        More pairs than this are a ``ValueError``. Each takes about 40 bytes while the call runs.
    threads : int, optional
        By default, OpenMP's current maximum.

    Returns
    -------
    row, col, value : ndarray
        A named tuple, sorted by row and then column. The values have the dtype and the bits of the matrix.

    Examples
    --------
    >>> fastgeom.overlapping_pairs([[0, 0, 2, 2, 0], [9, 9, 2, 2, 0], [0, 0, 2, 1, 0]])
    Pairs(row=array([0]), col=array([2]), value=array([0.5]))
    >>> fastgeom.overlapping_pairs([]).row
    array([], dtype=int64)
    """
    least = padded_threshold(
        "threshold", threshold, math.inf if choice("mode", mode, MODES) == Measure.INTERSECTION else 1
    )
    if isinstance(boxes2, float):
        raise TypeError(f"boxes2 must be an array of boxes or None, got {boxes2}; pass it as threshold={boxes2}")
    max_pairs = integer("max_pairs", max_pairs, 0)
    search, _, dtype = _search(boxes1, boxes2, kind, mode, labels1, labels2, z_origin, bev, clockwise, threads)
    if search is None:
        return Pairs(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, dtype))
    found = search.pairs(least, min(max_pairs, sys.maxsize), dtype)
    if found is None:
        raise too_many_pairs(max_pairs)
    return Pairs(*found)


def too_many_pairs(max_pairs: int) -> ValueError:
    return ValueError(f"more than max_pairs={max_pairs:,} pairs overlap; raise the threshold or max_pairs")


def best_overlap(
    boxes1: ArrayLike,
    boxes2: ArrayLike,
    *,
    kind: Kind = "rotated",
    mode: Mode = "iou",
    labels1: ArrayLike | None = None,
    labels2: ArrayLike | None = None,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    clockwise: bool = True,
    threads: int | None = None,
) -> tuple[Array, Array]:
    """Find the box of ``boxes2`` that overlaps each of ``boxes1`` the most.

    The parameters are those of :func:`overlapping_pairs`.

    Returns
    -------
    index : ndarray of int64, shape (N,)
        The lowest index among equals, or -1 where nothing overlaps.
    value : ndarray, shape (N,)
        The largest value in the matrix's row, or 0.

    Examples
    --------
    >>> fastgeom.best_overlap([[0, 0, 2, 2, 0], [9, 9, 2, 2, 0]], [[1, 1, 2, 2, 0], [0, 0, 2, 1, 0]])
    (array([ 1, -1]), array([0.5, 0. ]))
    >>> fastgeom.best_overlap([[0, 0, 2, 2, 0]], [])
    (array([-1]), array([0.]))
    """
    if boxes2 is None:
        raise TypeError("boxes2 must be an array of boxes, got None")
    search, count, dtype = _search(boxes1, boxes2, kind, mode, labels1, labels2, z_origin, bev, clockwise, threads)
    index, value = np.full(count, -1, np.int64), np.zeros(count, dtype)
    if search is not None:
        search.fill_best(index, value)
    return index, value


def _search(
    boxes1: ArrayLike,
    boxes2: ArrayLike | None,
    kind: Kind,
    mode: Mode,
    labels1: ArrayLike | None,
    labels2: ArrayLike | None,
    z_origin: ZOrigin,
    bev: bool,
    clockwise: bool,
    threads: int | None,
) -> tuple[OverlapSearch | None, int, np.dtype[Any]]:
    """Check and index the sets. Give the search, or None if a set is empty; the first set's size; and the dtype."""
    layout, measure = layout_of(kind, z_origin, bev, clockwise), choice("mode", mode, MODES)
    first = as_set("boxes1", boxes1, COLUMNS[kind])
    second = None if boxes2 is None else as_set("boxes2", boxes2, COLUMNS[kind])
    other = first if second is None else second
    codes1, codes2 = labels_of_sets(labels1, len(first), labels2, None if second is None else len(second))
    pair_count = len(first) * len(other)
    team = team_for(threads, pair_count >= _SMALLEST_SPLIT, pair_count < _BRIEF)
    search = OverlapSearch(first, codes1, second, codes2, layout, measure, team) if pair_count else None
    return search, len(first), result_dtype(first, other)
