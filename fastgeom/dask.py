"""Lazy overlaps and points in boxes, for data that outgrows one machine.

Each function has the arguments of its namesake in :mod:`fastgeom`, less ``out``, and gives exactly the same results. It
takes Dask arrays, NumPy arrays, and stored ones (memory maps, h5py, Zarr), which it reads a chunk at a time. Each task
uses one thread, unless ``threads`` says otherwise.

Chunk sizes must be known, except for the number of points. A bad number in a lazy array is found when its chunk is
computed, and its row then counts within that chunk. Dask's option ``array.query-planning`` is not supported.
"""

import itertools
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Final, NamedTuple

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed

import fastgeom
from fastgeom._drivers.overlap.index import joint_bounds
from fastgeom._inputs.boxes import NO_SHAPE, as_boxes, pair_up
from fastgeom._inputs.chunks import ROWS, chunked, first_set, lazy_boxes, lazy_if_stored, lazy_labels, lazy_points
from fastgeom._inputs.detections import check_set
from fastgeom._inputs.kinds import COLUMNS, layout_of
from fastgeom._inputs.labels import label_parts
from fastgeom._inputs.options import flag
from fastgeom._inputs.points import frame_shapes, warn_if_transposed
from fastgeom._sparse import Pairs, too_many_pairs
from fastgeom._typing import Array, ArrayLike, Kind, Mode, ZOrigin

__all__ = [
    "box_iou_3d",
    "box_iou_quadri",
    "box_iou_rotated",
    "overlapping_pairs",
    "points_in_boxes_count",
    "points_in_boxes_part",
]

if dask.config.get("array.query-planning", None):
    raise ImportError("fastgeom.dask does not support Dask's experimental array.query-planning; turn that option off")

# A block of a float64 matrix with this many rows and columns is Dask's usual 128 MiB.
_MATRIX_ROWS: Final = 4096


def box_iou_rotated(
    boxes1: ArrayLike,
    boxes2: ArrayLike,
    mode: Mode = "iou",
    aligned: bool = False,
    clockwise: bool = True,
    *,
    threads: int | None = 1,
) -> da.Array:
    """Give :func:`fastgeom.box_iou_rotated` as a Dask array."""
    function = partial(fastgeom.box_iou_rotated, mode=mode, aligned=aligned, clockwise=clockwise, threads=threads)
    return _overlap(function, boxes1, boxes2, COLUMNS["rotated"], aligned)


def box_iou_quadri(
    boxes1: ArrayLike, boxes2: ArrayLike, mode: Mode = "iou", aligned: bool = False, *, threads: int | None = 1
) -> da.Array:
    """Give :func:`fastgeom.box_iou_quadri` as a Dask array."""
    function = partial(fastgeom.box_iou_quadri, mode=mode, aligned=aligned, threads=threads)
    return _overlap(function, boxes1, boxes2, COLUMNS["quadri"], aligned)


def box_iou_3d(
    boxes1: ArrayLike,
    boxes2: ArrayLike,
    mode: Mode = "iou",
    aligned: bool = False,
    *,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    threads: int | None = 1,
) -> da.Array:
    """Give :func:`fastgeom.box_iou_3d` as a Dask array."""
    function = partial(fastgeom.box_iou_3d, mode=mode, aligned=aligned, z_origin=z_origin, bev=bev, threads=threads)
    return _overlap(function, boxes1, boxes2, COLUMNS["3d"], aligned)


def points_in_boxes_part(
    points: ArrayLike,
    boxes: ArrayLike,
    *,
    z_origin: ZOrigin = "bottom",
    margin: ArrayLike = 0.0,
    threads: int | None = 1,
) -> da.Array:
    """Give :func:`fastgeom.points_in_boxes_part` as a Dask array."""
    function = partial(fastgeom.points_in_boxes_part, z_origin=z_origin, margin=margin, threads=threads)
    cloud, rows, batch = _points_and_boxes(function, points, boxes)
    indices = da.arange(rows.shape[-2], chunks=rows.chunks[-2:-1])
    firsts = _blocks(
        partial(_first_boxes, function),
        batch + "pt",
        [(cloud, batch + "px"), (rows, batch + "ty"), (indices, "t")],
        np.uint32,
        adjust_chunks={"t": 1},
    )
    # Not firsts.min(), which fails where there are no points.
    lowest: da.Array = da.reduction(firsts, np.min, np.min, axis=-1, dtype=np.uint32).astype(np.int32)
    return lowest


def points_in_boxes_count(
    points: ArrayLike,
    boxes: ArrayLike,
    *,
    z_origin: ZOrigin = "bottom",
    margin: ArrayLike = 0.0,
    threads: int | None = 1,
) -> da.Array:
    """Give :func:`fastgeom.points_in_boxes_count` as a Dask array."""
    function = partial(fastgeom.points_in_boxes_count, z_origin=z_origin, margin=margin, threads=threads)
    cloud, rows, batch = _points_and_boxes(function, points, boxes)
    inputs = [(cloud, batch + "px"), (rows, batch + "ty")]
    counts = _blocks(partial(_counts, function), batch + "tp", inputs, np.int64, adjust_chunks={"p": 1})
    total: da.Array = counts.sum(axis=-1)
    return total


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
    max_pairs: int = 100_000_000,
    threads: int | None = 1,
) -> Delayed:
    """Give :func:`fastgeom.overlapping_pairs` as a ``Delayed``, with indices into the whole sets.

    There is a task for each pair of chunks, which does no pair work if their bounds are apart. So it pays to have few
    chunks, each of boxes that lie together.
    """
    options: dict[str, Any] = {"kind": kind, "mode": mode, "z_origin": z_origin, "bev": bev, "threads": threads}
    function: Callable[..., Pairs] = partial(
        fastgeom.overlapping_pairs, threshold=threshold, max_pairs=max_pairs, **options
    )
    no_boxes2, no_labels1, no_labels2 = (None if given is None else () for given in (boxes2, labels1, labels2))
    function((), no_boxes2, labels1=no_labels1, labels2=no_labels2)  # bad options fail now, not on a worker
    layout = int(layout_of(kind, z_origin, bev))
    first = _chunks("1", first_set(boxes1, boxes2, COLUMNS[kind]), labels1, kind, layout)
    second = first if boxes2 is None else _chunks("2", boxes2, labels2, kind, layout)
    bands = []
    for i, rows in enumerate(first):
        # Within one set a chunk meets itself as one set, and the earlier chunks only if the order matters.
        start = i if boxes2 is None and mode != "iof" else 0
        parts = [dask.delayed(_pairs)(function, rows, None if other is rows else other) for other in second[start:]]
        bands.append(dask.delayed(_merged)(parts, max_pairs, True))
    result: Delayed = dask.delayed(_merged)(bands, max_pairs, False)
    return result


def _blocks(function: Any, output: str, inputs: list[tuple[da.Array, str]], dtype: Any, **options: Any) -> da.Array:
    meta = np.empty((0,) * len(output), dtype)
    with warnings.catch_warnings():
        # A matrix has a block for each pair of chunks: that is no accident of alignment.
        warnings.filterwarnings("ignore", "Increasing number of chunks", da.PerformanceWarning)
        result: da.Array = da.blockwise(
            function, output, *itertools.chain(*inputs), concatenate=True, meta=meta, **options
        )
    return result


def _overlap(
    function: Callable[..., Array], boxes1: ArrayLike, boxes2: ArrayLike, columns: int, aligned: bool
) -> da.Array:
    rows = ROWS if flag("aligned", aligned) else _MATRIX_ROWS
    boxes1 = first_set(boxes1, boxes2, columns)
    first, second = lazy_boxes("boxes1", boxes1, columns, rows), lazy_boxes("boxes2", boxes2, columns, rows)
    pair_up(np.broadcast_to(0, first.shape), np.broadcast_to(0, second.shape), aligned)  # checks the shapes
    dtype = function(*(np.empty((0, columns), boxes.dtype) for boxes in (first, second))).dtype
    batch = "".join(chr(ord("A") + axis) for axis in range(max(first.ndim, second.ndim) - 2))
    axes1 = (batch + "ix")[-first.ndim :]
    axes2 = (batch + ("iy" if aligned else "jy"))[-second.ndim :]
    output = batch + "".join(axis for axis in "ij" if axis in axes1 + axes2)
    return _blocks(function, output, [(first, axes1), (second, axes2)], dtype)


def _points_and_boxes(
    function: Callable[..., Array], points: ArrayLike, boxes: ArrayLike
) -> tuple[da.Array, da.Array, str]:
    """Give both as Dask arrays, and the name of the batch axis if there is one."""
    function((), ())  # bad options fail now, not on a worker
    cloud, rows = lazy_points(points), lazy_boxes("boxes", boxes, COLUMNS["3d"], ROWS)
    cloud_shape, boxes_shape = frame_shapes(cloud.shape, rows.shape)
    warn_if_transposed(cloud_shape, stacklevel=3)
    if boxes_shape != rows.shape:
        rows = da.empty(boxes_shape)
    if cloud.shape in NO_SHAPE:
        cloud = cloud.reshape(cloud_shape)
    return chunked(cloud[..., :3], ROWS), rows, "b" * (len(cloud_shape) - 2)


def _first_boxes(function: Callable[..., Array], points: Array, boxes: Array, indices: Array) -> Array:
    """Unsigned, so that -1 is the largest, and the least over the chunks of boxes is the answer."""
    first: Array = np.append(indices, -1).astype(np.uint32)[function(points, boxes)]
    return first[..., np.newaxis]


def _counts(function: Callable[..., Array], points: Array, boxes: Array) -> Array:
    return function(points, boxes)[..., np.newaxis]


class _Chunk(NamedTuple):
    boxes: Array
    labels: tuple[Array, ...] | None
    start: int
    low: Array
    high: Array


def _chunks(number: str, value: ArrayLike, labels: ArrayLike | None, kind: Kind, layout: int) -> list[Delayed]:
    name = f"boxes{number}"
    boxes = lazy_boxes(name, value, COLUMNS[kind], ROWS)
    check_set(name, boxes.shape)
    label_blocks: list[Any] = [None] * boxes.numblocks[0]
    if labels is not None:
        parts = label_parts(f"labels{number}", lazy_if_stored(labels, 0, ROWS), len(boxes))
        label_blocks = list(zip(*(lazy_labels(f"labels{number}", part, boxes) for part in parts), strict=True))
    starts = itertools.accumulate(boxes.chunks[0][:-1], initial=0)
    blocks = zip(boxes.to_delayed().ravel(), label_blocks, starts, strict=True)
    return [dask.delayed(_bounded)(name, kind, layout, *block) for block in blocks]


def _bounded(name: str, kind: Kind, layout: int, block: Array, labels: tuple[Array, ...] | None, start: int) -> _Chunk:
    boxes = as_boxes(name, block, COLUMNS[kind])
    return _Chunk(boxes, labels, start, *joint_bounds(boxes, layout))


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
        raise too_many_pairs(max_pairs)
    row, col, value = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(row, kind="stable") if share_rows else slice(None)
    return Pairs(row[order], col[order], value[order])
