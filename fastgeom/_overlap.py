"""The overlap of two sets of shapes, as a matrix or pair by pair."""

import math
from typing import Final

from fastgeom._drivers.common.team import Team
from fastgeom._drivers.overlap.dense import overlap
from fastgeom._inputs.arrays import FLOAT32, FLOAT64, allocate, check_out
from fastgeom._inputs.boxes import PAIR_NAMES, as_boxes, pair_up, result_dtype
from fastgeom._inputs.kinds import COLUMNS, layout_of, rotated_layout
from fastgeom._inputs.options import MODES, choice, flag
from fastgeom._kernels.enums import Layout, Measure
from fastgeom._runtime import team_for
from fastgeom._typing import Array, ArrayLike, Kind, Mode, ZOrigin
from fastgeom.tiling._iou import PAIR_COSTS, SMALLEST_SPLIT, IouSchedule, schedule_iou

# From 32 MiB, malloc always maps fresh pages, which come zeroed for free.
_ZEROED_FOR_FREE: Final = 2**23  # elements
_BRIEF: Final = 2**19  # results


def box_iou_rotated(
    boxes1: ArrayLike,
    boxes2: ArrayLike,
    mode: Mode = "iou",
    aligned: bool = False,
    clockwise: bool = True,
    *,
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Compute the overlap of rotated rectangles.

    Parameters
    ----------
    boxes1, boxes2 : array_like, shapes (..., N, 5) and (..., M, 5)
        Rows of ``cx, cy, w, h, angle``, with the angle in radians. Batch axes broadcast, and the axis of a
        single row of shape (5,) is dropped from the result, both as in :func:`numpy.matmul`.
    mode : {"iou", "iof", "ios", "intersection"}
        Divide the shared area by the union, by the first box, by the smaller box, or by nothing.
    aligned : bool
        Compare box i with box i only.
    clockwise : bool
        Whether a positive angle turns clockwise on an image whose y points down.
    out : ndarray, optional
        A C-contiguous float32 or float64 array to fill.
    threads : int, optional
        By default, OpenMP's current maximum.

    Returns
    -------
    ndarray, shape (..., N, M), or (..., N) when aligned
        float32 if both inputs are float32 or float16, and otherwise float64.

    Examples
    --------
    >>> boxes = [[0, 0, 4, 2, 0], [0, 0, 4, 2, np.pi / 2], [9, 9, 1, 1, 0.3]]
    >>> fastgeom.box_iou_rotated(boxes[:2], boxes).round(3)
    array([[1.   , 0.333, 0.   ],
           [0.333, 1.   , 0.   ]])
    >>> fastgeom.box_iou_rotated([], boxes).shape
    (0, 3)
    """
    return _overlap(
        boxes1, boxes2, "rotated", rotated_layout(clockwise), choice("mode", mode, MODES), aligned, out, threads
    )


def box_iou_quadri(
    boxes1: ArrayLike,
    boxes2: ArrayLike,
    mode: Mode = "iou",
    aligned: bool = False,
    *,
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Compute the overlap of quadrilaterals.

    Parameters
    ----------
    boxes1, boxes2 : array_like, shapes (..., N, 8) and (..., M, 8), or with (4, 2) in place of 8
        Rows of ``x1, y1, ..., x4, y4``, in either winding. A concave shape counts with its true area, and
        a self-crossing one as the convex shape with the same corners.
    mode, aligned, out, threads
        As in :func:`box_iou_rotated`.

    Returns
    -------
    ndarray, shape (..., N, M), or (..., N) when aligned

    Examples
    --------
    >>> square, trapezoid = [0, 0, 2, 0, 2, 2, 0, 2], [0, 0, 2, 0, 1, 2, 0, 2]
    >>> fastgeom.box_iou_quadri(square, [square, trapezoid])
    array([1.  , 0.75])
    >>> fastgeom.box_iou_quadri([square], []).shape
    (1, 0)
    """
    return _overlap(boxes1, boxes2, "quadri", Layout.QUADRI, choice("mode", mode, MODES), aligned, out, threads)


def box_iou_3d(
    boxes1: ArrayLike,
    boxes2: ArrayLike,
    mode: Mode = "iou",
    aligned: bool = False,
    *,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Compute the overlap of upright 3D boxes.

    Parameters
    ----------
    boxes1, boxes2 : array_like, shapes (..., N, 7) and (..., M, 7)
        Rows of ``x, y, z, dx, dy, dz, yaw``.
    z_origin : {"bottom", "center"}
        Where in the box z lies. mmcv's 3D IoU and OpenPCDet have it at the centre.
    bev : bool
        Compare the footprints only, from a bird's-eye view.
    mode, aligned, out, threads
        As in :func:`box_iou_rotated`.

    Returns
    -------
    ndarray, shape (..., N, M), or (..., N) when aligned

    Examples
    --------
    >>> car, raised = [0, 0, 0, 4, 2, 1.5, 0.3], [0, 0, 0.5, 4, 2, 1.5, 0.3]
    >>> fastgeom.box_iou_3d([car], [raised]), fastgeom.box_iou_3d([car], [raised], bev=True)
    (array([[0.5]]), array([[1.]]))
    >>> fastgeom.box_iou_3d([car], []).shape
    (1, 0)
    """
    return _overlap(
        boxes1, boxes2, "3d", layout_of("3d", z_origin, bev), choice("mode", mode, MODES), aligned, out, threads
    )


def box_iou_cuboid(
    boxes1: ArrayLike,
    boxes2: ArrayLike,
    mode: Mode = "iou",
    aligned: bool = False,
    *,
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Compute the overlap of fully rotated 3D boxes.

    Parameters
    ----------
    boxes1, boxes2 : array_like, shapes (..., N, 10) and (..., M, 10)
        Rows of ``x, y, z, dx, dy, dz, qw, qx, qy, qz``: the centre, the size, and a quaternion of any length, scalar
        first. :func:`box_convert` makes them from corners or Euler angles.
    mode, aligned, out, threads
        As in :func:`box_iou_rotated`.

    Returns
    -------
    ndarray, shape (..., N, M), or (..., N) when aligned

    Examples
    --------
    >>> bar, on_end = [0, 0, 0, 4, 2, 2, 1, 0, 0, 0], [0, 0, 0, 4, 2, 2, 1, 0, 1, 0]
    >>> fastgeom.box_iou_cuboid(bar, [bar, on_end]).round(3)
    array([1.   , 0.333])
    >>> fastgeom.box_iou_cuboid([bar], []).shape
    (1, 0)
    """
    return _overlap(boxes1, boxes2, "cuboid", Layout.ROTATED_3D, choice("mode", mode, MODES), aligned, out, threads)


def box_giou_rotated(
    boxes1: ArrayLike,
    boxes2: ArrayLike,
    aligned: bool = False,
    clockwise: bool = True,
    *,
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Compute the generalised IoU of rotated rectangles.

    That is the IoU, less the share of the two boxes' convex hull that they leave empty. It lies in [-1, 1], and keeps
    falling as boxes move apart. A pair with an empty box gives -1. The rest is as in :func:`box_iou_rotated`.

    Examples
    --------
    >>> fastgeom.box_giou_rotated([0, 0, 2, 2, 0], [[0, 0, 2, 2, 0], [6, 0, 2, 2, 0], [0, 0, 0, 0, 0]])
    array([ 1. , -0.5, -1. ])
    """
    return _overlap(boxes1, boxes2, "rotated", rotated_layout(clockwise), Measure.GIOU, aligned, out, threads)


def box_giou_3d(
    boxes1: ArrayLike,
    boxes2: ArrayLike,
    aligned: bool = False,
    *,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Compute the generalised IoU of upright 3D boxes.

    The enclosing shape is the footprints' convex hull, from the lower bottom to the higher top. The rest is as in
    :func:`box_giou_rotated` and :func:`box_iou_3d`.

    Examples
    --------
    >>> fastgeom.box_giou_3d([[0, 0, 0, 2, 2, 1, 0]], [[0, 0, 3, 2, 2, 1, 0]])
    array([[-0.5]])
    """
    return _overlap(boxes1, boxes2, "3d", layout_of("3d", z_origin, bev), Measure.GIOU, aligned, out, threads)


def _overlap(
    boxes1: ArrayLike,
    boxes2: ArrayLike,
    kind: Kind,
    layout: Layout,
    measure: Measure,
    aligned: bool,
    out: Array | None,
    threads: int | None,
) -> Array:
    columns, aligned = COLUMNS[kind], flag("aligned", aligned)
    first, second = as_boxes("boxes1", boxes1, columns), as_boxes("boxes2", boxes2, columns)
    given = None if out is None else {"boxes1": boxes1, "boxes2": boxes2}
    result = overlap_of_rows(first, second, PAIR_NAMES, kind, layout, measure, aligned, threads, out, given)
    return result if result.ndim or out is not None else result[()]


def overlap_of_rows(
    first: Array,
    second: Array,
    names: tuple[str, str],
    kind: Kind,
    layout: Layout,
    measure: Measure,
    aligned: bool,
    threads: int | None = None,
    out: Array | None = None,
    given: dict[str, ArrayLike] | None = None,
) -> Array:
    """Measure rows that have been checked. ``given`` holds the user's arrays, which ``out`` must not overlap."""
    dtype = result_dtype(first, second)
    first, second, shape = pair_up(first, second, aligned, names)
    size = math.prod(shape)
    zeroed = size >= _ZEROED_FOR_FREE and out is None and not aligned
    if out is None:
        out = allocate(shape, dtype, "overlapping_pairs gives only the pairs that overlap", zeroed)
    else:
        check_out(out, shape, (FLOAT32, FLOAT64), given or {})
    schedule, team = share_out(first, second, size, kind, measure, aligned, threads)
    if size:
        overlap(first, second, layout, measure, aligned, out, zeroed, schedule, team)
    return out


def share_out(
    first: Array, second: Array, size: int, kind: Kind, measure: Measure, aligned: bool, threads: int | None
) -> tuple[IouSchedule | None, Team]:
    """Plan a call with ``size`` results. A small one has no schedule."""
    work = size * PAIR_COSTS[kind]
    if work < SMALLEST_SPLIT:
        return None, team_for(threads, False)
    team = team_for(threads, is_brief=work < _BRIEF)
    frames, n, m = math.prod(first.shape[:-2]), first.shape[-2], second.shape[-2]
    return schedule_iou(frames, n, m, kind, measure, aligned, team.size), team
