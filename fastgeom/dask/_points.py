"""Points in boxes."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed

import fastgeom
from fastgeom._inputs.kinds import KINDS, spec_of
from fastgeom._inputs.max_pairs import MAX_PAIRS
from fastgeom._inputs.points import frame_shapes
from fastgeom._inputs.rows import NO_SHAPE
from fastgeom._points.in_boxes import too_many_points
from fastgeom._typing import Array, ArrayLike, Kind, ZOrigin
from fastgeom.dask._blocks import blockwise
from fastgeom.dask._chunks import ROWS, chunked, lazy_boxes, lazy_points


def points_in_boxes_part(
    points: ArrayLike,
    boxes: ArrayLike,
    *,
    kind: Kind = "3d",
    clockwise: bool = True,
    z_origin: ZOrigin = "bottom",
    margin: ArrayLike = 0.0,
    threads: int | None = 1,
) -> da.Array:
    """Return the index of the first box that contains each point, or -1, as a Dask array.

    ``points`` is (P, 3 or more) and ``boxes`` is (T, 7) by default, both with an optional batch axis. The result is
    int32, with shape (..., P). See :func:`fastgeom.points_in_boxes_part` for the other arguments.
    """
    function = partial(
        fastgeom.points_in_boxes_part, kind=kind, clockwise=clockwise, z_origin=z_origin, margin=margin, threads=threads
    )
    cloud, rows, batch = _points_and_boxes(function, points, boxes, kind)
    indices = da.arange(rows.shape[-2], chunks=rows.chunks[-2:-1])
    firsts = blockwise(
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
    kind: Kind = "3d",
    clockwise: bool = True,
    z_origin: ZOrigin = "bottom",
    margin: ArrayLike = 0.0,
    threads: int | None = 1,
) -> da.Array:
    """Count the points in each box, as a Dask array.

    ``points`` is (P, 3 or more) and ``boxes`` is (T, 7) by default, both with an optional batch axis. The result is
    int64, with shape (..., T). See :func:`fastgeom.points_in_boxes_count` for the other arguments.
    """
    function = partial(
        fastgeom.points_in_boxes_count,
        kind=kind,
        clockwise=clockwise,
        z_origin=z_origin,
        margin=margin,
        threads=threads,
    )
    cloud, rows, batch = _points_and_boxes(function, points, boxes, kind)
    inputs = [(cloud, batch + "px"), (rows, batch + "ty")]
    counts = blockwise(partial(_counts, function), batch + "tp", inputs, np.int64, adjust_chunks={"p": 1})
    total: da.Array = counts.sum(axis=-1)
    return total


def points_in_boxes_indices(
    points: ArrayLike,
    boxes: ArrayLike,
    *,
    kind: Kind = "3d",
    clockwise: bool = True,
    z_origin: ZOrigin = "bottom",
    margin: ArrayLike = 0.0,
    max_pairs: int = MAX_PAIRS,
    threads: int | None = 1,
) -> Delayed:
    """Return the indices of the points in each box, as a ``Delayed`` that unpacks into ``offsets, indices``.

    Box k contains the points ``indices[offsets[k]:offsets[k + 1]]``. See :func:`fastgeom.points_in_boxes_indices` for
    the arguments. There is one task per chunk of points, which reads all the boxes of its frames.
    """
    function = partial(
        fastgeom.points_in_boxes_indices,
        kind=kind,
        clockwise=clockwise,
        z_origin=z_origin,
        margin=margin,
        max_pairs=max_pairs,
        threads=threads,
    )
    cloud, rows, batch = _points_and_boxes(function, points, boxes, kind)
    if not batch:
        cloud, rows = cloud[np.newaxis], rows[np.newaxis]
    frames = zip(cloud.to_delayed()[..., 0], rows.rechunk((cloud.chunks[0], -1, -1)).to_delayed().ravel(), strict=True)
    groups = [[dask.delayed(_lists)(function, chunk, all_boxes) for chunk in chunks] for chunks, all_boxes in frames]
    result: Delayed = dask.delayed(_joined, nout=2)(groups, max_pairs)
    return result


def _points_and_boxes(
    function: Callable[..., Any], points: ArrayLike, boxes: ArrayLike, kind: Kind
) -> tuple[da.Array, da.Array, str]:
    """Return both as Dask arrays, and the name of the batch axis if there is one."""
    function((), ())  # bad options fail now, not on a worker
    axes = spec_of("dask", kind).kind.axes
    cloud, rows = lazy_points(points, axes), lazy_boxes("boxes", boxes, KINDS[kind].row, ROWS)
    cloud_shape, boxes_shape = frame_shapes(cloud.shape, rows.shape, axes)
    if boxes_shape != rows.shape:
        rows = da.empty(boxes_shape)
    if cloud.shape in NO_SHAPE:
        cloud = cloud.reshape(cloud_shape)
    return chunked(cloud[..., :axes], ROWS), rows, "b" * (len(cloud_shape) - 2)


def _first_boxes(function: Callable[..., Array], points: Array, boxes: Array, indices: Array) -> Array:
    """Return each point's first box as uint32, so that -1 is largest and the minimum over chunks is correct."""
    first: Array = np.append(indices, -1).astype(np.uint32)[function(points, boxes)]
    return first[..., np.newaxis]


def _counts(function: Callable[..., Array], points: Array, boxes: Array) -> Array:
    return function(points, boxes)[..., np.newaxis]


class _Lists(NamedTuple):
    offsets: Array
    indices: Array
    point_count: int


def _lists(function: Callable[..., tuple[Array, Array]], points: Array, boxes: Array) -> _Lists:
    return _Lists(*function(points, boxes), points.shape[1])


def _joined(groups: list[list[_Lists]], max_pairs: int) -> tuple[Array, Array]:
    """Concatenate the per-chunk results. Each group holds the point chunks of the same frames, in order."""
    counts = [sum(np.diff(chunk.offsets) for chunk in group) for group in groups]
    offsets = np.cumsum(np.concatenate([[0], *counts]), dtype=np.int64)
    if offsets[-1] > max_pairs:
        raise too_many_points(max_pairs)
    indices, first_box = np.empty(offsets[-1], np.int64), 0
    for group in groups:
        box_count, first_point = len(group[0].offsets) - 1, 0
        places = offsets[first_box : first_box + box_count].copy()
        for chunk in group:
            lengths = np.diff(chunk.offsets)
            indices[np.repeat(places - chunk.offsets[:-1], lengths) + np.arange(len(chunk.indices))] = (
                chunk.indices + first_point
            )
            places, first_point = places + lengths, first_point + chunk.point_count
        first_box += box_count
    return offsets, indices
