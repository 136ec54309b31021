"""The overlap of two sets of shapes, as a matrix or pair by pair."""

import math
from typing import Final

from fastgeom._drivers.common.boxes import Boxes, clean_boxes
from fastgeom._drivers.common.team import ALONE, Team
from fastgeom._drivers.overlap.dense import overlap
from fastgeom._inputs.arrays import FLOAT32, FLOAT64, allocate, check_out
from fastgeom._inputs.kinds import measure_of, spec_of
from fastgeom._inputs.options import flag
from fastgeom._inputs.pairing import PAIR_NAMES, pair_up
from fastgeom._inputs.rows import result_dtype
from fastgeom._kernels.enums import Measure
from fastgeom._runtime.threads import team_for
from fastgeom._shapes.reader import read_boxes
from fastgeom._typing import Array, ArrayLike, Kind, Mode, ZOrigin
from fastgeom.tiling._iou import SMALLEST_SPLIT, IouSchedule, schedule_iou

# From 32 MiB, malloc always maps fresh pages, which come zeroed for free.
_ZEROED_FOR_FREE: Final = 2**23  # elements
_BRIEF: Final = 2**19  # results


def box_iou(
    boxes1: ArrayLike,
    boxes2: ArrayLike,
    *,
    kind: Kind = "rotated",
    mode: Mode = "iou",
    aligned: bool = False,
    clockwise: bool = True,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Compute the pairwise IoU between two sets of boxes or polygons.

    Parameters
    ----------
    boxes1, boxes2 : array_like, shapes (..., N, columns) and (..., M, columns)
        By default, rows of ``cx, cy, w, h, angle``, with the angle in radians. Batch axes broadcast, and the axis of a
        single row is dropped from the result, both as in :func:`numpy.matmul`. Polygons are always one set; see
        :doc:`polygons`.
    kind : {"rotated", "xyxy", "quadri", "polygon", "3d", "cuboid"}
        The box format; see :doc:`conventions`.
    mode : {"iou", "iof", "ios", "intersection", "giou"}
        The intersection over the union, over the first shape, over the smaller shape, or as an area or volume.
        ``"giou"`` is IoU - (C - U) / C, where U is the union and C is an enclosing shape. It lies in [-1, 1], and is -1
        if a shape is empty. C is the **axis-aligned box** around two ``"xyxy"`` boxes, and the **convex hull** of two
        ``"rotated"`` boxes or ``"3d"`` footprints. The other kinds have no GIoU.
    aligned : bool
        If True, compare ``boxes1[i]`` with ``boxes2[i]`` only, instead of all pairs.
    clockwise : bool
        Whether a positive angle rotates a ``"rotated"`` box clockwise, in an image whose y axis points down.
    z_origin : {"bottom", "center"}
        Whether the z of a ``"3d"`` box is its bottom face or its centre.
    bev : bool
        Compare ``"3d"`` boxes in bird's-eye view, ignoring z and height.
    out : ndarray, optional
        A C-contiguous float32 or float64 array to fill.
    threads : int, optional
        Number of CPU threads. Defaults to OpenMP's current maximum.

    Returns
    -------
    ndarray, shape (..., N, M), or (..., N) when aligned
        float32 if both inputs are float32 or float16, and otherwise float64.

    See Also
    --------
    overlapping_pairs : Only the pairs that overlap, for sets too large for a matrix.
    box_iou_grad : Aligned pairs, with gradients.

    Examples
    --------
    >>> boxes = [[0, 0, 4, 2, 0], [0, 0, 4, 2, np.pi / 2], [9, 9, 1, 1, 0.3]]
    >>> fastgeom.box_iou(boxes[:2], boxes).round(3)
    array([[1.   , 0.333, 0.   ],
           [0.333, 1.   , 0.   ]])
    >>> fastgeom.box_iou([0, 0, 2, 2], [[0, 0, 2, 1], [6, 0, 8, 2]], kind="xyxy", mode="giou")
    array([ 0.5, -0.5])
    >>> fastgeom.box_iou([], boxes).shape
    (0, 3)
    """
    spec = spec_of("iou", kind, clockwise, z_origin, bev)
    measure, aligned = measure_of(spec, mode), aligned is not False and flag("aligned", aligned)
    first, second = clean_boxes(boxes1, spec), clean_boxes(boxes2, spec)  # fast path for small calls
    if first is None or second is None:
        first, second = read_boxes("boxes1", boxes1, spec, threads), read_boxes("boxes2", boxes2, spec, threads)
    given = None if out is None else {"boxes1": boxes1, "boxes2": boxes2}
    result = overlap_of(first, second, measure, aligned, threads, PAIR_NAMES, out, given)
    return result if result.ndim or out is not None else result[()]


def overlap_of(
    first: Boxes,
    second: Boxes,
    measure: Measure,
    aligned: bool,
    threads: int | None = None,
    names: tuple[str, str] = PAIR_NAMES,
    out: Array | None = None,
    given: dict[str, ArrayLike] | None = None,
) -> Array:
    """Compute the overlap of validated sets. ``given`` holds the user's arrays, which ``out`` must not alias."""
    dtype = result_dtype(first.numbers, second.numbers)
    first, second, shape = pair_up(first, second, aligned, names)
    size = math.prod(shape)
    zeroed = size >= _ZEROED_FOR_FREE and out is None and not aligned
    if out is None:
        out = allocate(shape, dtype, "overlapping_pairs gives only the pairs that overlap", zeroed)
    else:
        check_out(out, shape, (FLOAT32, FLOAT64), given or {})
    schedule, team = plan_call(first, second, size, measure, aligned, threads)
    if size:
        overlap(first, second, measure, aligned, out, zeroed, schedule, team)
    return out


def plan_call(
    first: Boxes, second: Boxes, size: int, measure: Measure, aligned: bool, threads: int | None
) -> tuple[IouSchedule | None, Team]:
    """Plan a call with ``size`` results. A small one has no schedule."""
    cost = max(first.pair_cost, second.pair_cost)
    work = size * cost
    if work < SMALLEST_SPLIT:
        return None, ALONE if threads is None else team_for(threads, False)
    team = team_for(threads, is_brief=work < _BRIEF)
    *batch, n, _ = first.rows.shape
    frames, m = math.prod(batch), second.rows.shape[-2]
    return schedule_iou(frames, n, m, first.spec.kind, cost, measure, aligned, team.size), team
