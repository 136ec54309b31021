"""The pairs that overlap."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import dask
import numpy as np
from dask.delayed import Delayed

import fastgeom
from fastgeom._drivers.overlap.index import joint_bounds
from fastgeom._inputs.kinds import BoxSpec, spec_of
from fastgeom._inputs.max_pairs import MAX_PAIRS
from fastgeom._overlap.sparse import Pairs, too_many_overlaps
from fastgeom._shapes.reader import check_set, read_boxes
from fastgeom._typing import Array, ArrayLike, Kind, SparseMode, ZOrigin
from fastgeom.dask._chunks import ROWS, first_set, lazy_boxes, lazy_labels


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
    threads: int | None = 1,
) -> Delayed:
    """Find the pairs of boxes whose IoU is above a threshold, as a ``Delayed`` of ``row, col, value``.

    ``row`` and ``col`` index the whole sets, not their chunks. See :func:`fastgeom.overlapping_pairs` for the
    arguments.

    There is one task per pair of chunks, which returns at once if their bounding boxes are disjoint. So use few chunks,
    each with boxes that are close together.
    """
    options: dict[str, Any] = {"kind": kind, "mode": mode, "z_origin": z_origin, "bev": bev, "threads": threads}
    function: Callable[..., Pairs] = partial(
        fastgeom.overlapping_pairs, threshold=threshold, clockwise=clockwise, max_pairs=max_pairs, **options
    )
    no_boxes2, no_labels1, no_labels2 = (None if given is None else () for given in (boxes2, labels1, labels2))
    function((), no_boxes2, labels1=no_labels1, labels2=no_labels2)  # bad options fail now, not on a worker
    spec = spec_of("dask", kind, clockwise, z_origin, bev)
    first = _chunks("1", first_set(boxes1, boxes2, spec.kind.row.columns), labels1, spec)
    second = first if boxes2 is None else _chunks("2", boxes2, labels2, spec)
    bands = []
    for i, rows in enumerate(first):
        # For a single set, compare a chunk with earlier chunks only if the mode is asymmetric.
        start = i if boxes2 is None and mode != "iof" else 0
        parts = [dask.delayed(_pairs)(function, rows, None if other is rows else other) for other in second[start:]]
        bands.append(dask.delayed(_merged)(parts, max_pairs, True))
    result: Delayed = dask.delayed(_merged)(bands, max_pairs, False)
    return result


class _Chunk(NamedTuple):
    boxes: Array
    labels: tuple[Array, ...] | None
    start: int
    low: Array
    high: Array


def _chunks(number: str, value: ArrayLike, labels: ArrayLike | None, spec: BoxSpec) -> list[Delayed]:
    name = f"boxes{number}"
    boxes = lazy_boxes(name, value, spec.kind.row, ROWS)
    check_set(name, boxes.shape)
    label_blocks = [None] * boxes.numblocks[0] if labels is None else lazy_labels(f"labels{number}", labels, boxes)
    starts = itertools.accumulate(boxes.chunks[0][:-1], initial=0)
    blocks = zip(boxes.to_delayed().ravel(), label_blocks, starts, strict=True)
    return [dask.delayed(partial(_bounded, name, spec))(*block) for block in blocks]


def _bounded(name: str, spec: BoxSpec, block: Array, labels: tuple[Array, ...] | None, start: int) -> _Chunk:
    boxes = read_boxes(name, block, spec)
    return _Chunk(boxes.rows, labels, start, *joint_bounds(boxes))


def _pairs(function: Callable[..., Pairs], rows: _Chunk, columns: _Chunk | None) -> Pairs:
    if columns is None:
        columns, found = rows, function(rows.boxes, labels1=rows.labels)
    elif np.any(rows.low > columns.high) or np.any(columns.low > rows.high):
        found = function(rows.boxes[:0], columns.boxes[:0])
    else:
        found = function(rows.boxes, columns.boxes, labels1=rows.labels, labels2=columns.labels)
    return Pairs(found.row + rows.start, found.col + columns.start, found.value)


def _merged(parts: list[Pairs], max_pairs: int, share_rows: bool) -> Pairs:
    if sum(len(part.row) for part in parts) > max_pairs:
        raise too_many_overlaps(max_pairs)
    row, col, value = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(row, kind="stable") if share_rows else slice(None)
    return Pairs(row[order], col[order], value[order])
