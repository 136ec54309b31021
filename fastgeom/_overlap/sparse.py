"""Sparse IoU: the overlapping pairs, without the full matrix."""

import math
from typing import Any, Final, NamedTuple

import numpy as np

from fastgeom._drivers.overlap.sparse import OverlapSearch
from fastgeom._inputs.detections import padded_threshold
from fastgeom._inputs.kinds import MODES, BoxSpec, measure_of, spec_of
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
SPARSE_MODES: Final = {mode: MODES[mode] for mode in ("iou", "iof", "ios", "intersection")}  # 0 if disjoint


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
        The overlap of each pair, bit-identical to :func:`box_iou`.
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
    """Find the pairs of boxes whose IoU is above a threshold, without building the IoU matrix.

    Parameters
    ----------
    boxes1 : array_like, N rows
    boxes2 : array_like, M rows, optional
        If omitted, ``boxes1`` is compared with itself. Each pair is then listed once, with ``row < col``, or in both
        orders for ``"iof"``.
    threshold : float
        From 0 to 1, or any area or volume for ``"intersection"``.
    kind : {"rotated", "xyxy", "quadri", "polygon", "3d", "cuboid"}
        The box format; see :doc:`conventions`.
    mode : {"iou", "iof", "ios", "intersection"}
        The intersection over the union, over the first shape, over the smaller shape, or as an area or volume.
    labels1, labels2 : array_like, optional
        One label per box. Only shapes with equal labels are compared.
    clockwise : bool
        Whether a positive angle rotates a ``"rotated"`` box clockwise, in an image whose y axis points down.
    z_origin : {"bottom", "center"}
        Whether the z of a ``"3d"`` box is its bottom face or its centre.
    bev : bool
        Compare ``"3d"`` boxes in bird's-eye view, ignoring z and height.
    max_pairs : int
        Raise ``ValueError`` if there are more pairs than this. Each takes about 40 bytes while the call runs.
    threads : int, optional
        Number of CPU threads. Defaults to OpenMP's current maximum.

    Returns
    -------
    row, col, value : ndarray
        A named tuple, sorted by row and then column. ``row`` indexes ``boxes1``, ``col`` indexes ``boxes2``, and
        ``value`` is bit-identical to :func:`box_iou`.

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
    spec = spec_of("sparse_pairs", kind, clockwise, z_origin, bev)
    measure = measure_of(spec, mode, SPARSE_MODES)
    cutoff = padded_threshold("threshold", threshold, math.inf if measure == Measure.INTERSECTION else 1)
    if isinstance(boxes2, float):
        raise TypeError(f"boxes2 must be an array of boxes or None, got {boxes2}; pass it as threshold={boxes2}")
    max_pairs = pair_limit(max_pairs)
    search, _, dtype = _search(boxes1, boxes2, spec, measure, labels1, labels2, threads)
    if search is None:
        return Pairs(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, dtype))
    found = search.pairs(cutoff, max_pairs, dtype)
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
    """Find the best-overlapping box in ``boxes2`` for each box in ``boxes1``, without building the IoU matrix.

    Parameters
    ----------
    boxes1, boxes2 : array_like, N and M rows
    kind : {"rotated", "xyxy", "quadri", "polygon", "3d", "cuboid"}
        The box format; see :doc:`conventions`.
    mode : {"iou", "iof", "ios", "intersection"}
        The intersection over the union, over the first shape, over the smaller shape, or as an area or volume.
    labels1, labels2 : array_like, optional
        One label per box. Only shapes with equal labels are compared.
    clockwise : bool
        Whether a positive angle rotates a ``"rotated"`` box clockwise, in an image whose y axis points down.
    z_origin : {"bottom", "center"}
        Whether the z of a ``"3d"`` box is its bottom face or its centre.
    bev : bool
        Compare ``"3d"`` boxes in bird's-eye view, ignoring z and height.
    threads : int, optional
        Number of CPU threads. Defaults to OpenMP's current maximum.

    Returns
    -------
    index : ndarray of int64, shape (N,)
        Index into ``boxes2``, or -1 where nothing overlaps. Ties go to the lowest index.
    value : ndarray, shape (N,)
        The overlap with that box, or 0.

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
    spec = spec_of("sparse_pairs", kind, clockwise, z_origin, bev)
    search, count, dtype = _search(
        boxes1, boxes2, spec, measure_of(spec, mode, SPARSE_MODES), labels1, labels2, threads
    )
    index, value = np.full(count, -1, np.int64), np.zeros(count, dtype)
    if search is not None:
        search.fill_best(index, value)
    return index, value


def _search(
    boxes1: ArrayLike,
    boxes2: ArrayLike | None,
    spec: BoxSpec,
    measure: Measure,
    labels1: ArrayLike | None,
    labels2: ArrayLike | None,
    threads: int | None,
) -> tuple[OverlapSearch | None, int, np.dtype[Any]]:
    """Validate and index both sets. Return the search (None if a set is empty), ``len(boxes1)`` and the dtype."""
    first = read_set("boxes1", boxes1, spec, threads)
    second = None if boxes2 is None else read_set("boxes2", boxes2, spec, threads)
    other = first if second is None else second
    codes1, codes2 = labels_of_sets(labels1, len(first), labels2, None if second is None else len(second))
    pair_count = len(first) * len(other)
    work = pair_count * max(first.pair_cost, other.pair_cost, 1)
    team = team_for(threads, work >= _SMALLEST_SPLIT, work < _BRIEF)
    search = OverlapSearch(first, codes1, second, codes2, measure, team) if pair_count else None
    return search, len(first), result_dtype(first.numbers, other.numbers)
