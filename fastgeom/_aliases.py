"""Per-kind aliases of ``box_iou`` and ``box_nms``, kept for backward compatibility. Do not add new ones."""

from typing import Any

from fastgeom._inputs.kinds import spec_of
from fastgeom._overlap.dense import box_iou
from fastgeom._suppression.nms import Threshold, nms_of
from fastgeom._typing import Array, ArrayLike, Mode, NmsMode, ZOrigin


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
    """Compute the pairwise IoU of rotated boxes, given as (N, 5) and (M, 5) rows of ``cx, cy, w, h, angle``.

    Angles are in radians. The result is (N, M), or (N,) if ``aligned``. This is :func:`box_iou` with
    ``kind="rotated"``, which describes the other arguments.
    """
    return box_iou(boxes1, boxes2, mode=mode, aligned=aligned, clockwise=clockwise, out=out, threads=threads)


def box_iou_quadri(
    boxes1: ArrayLike,
    boxes2: ArrayLike,
    mode: Mode = "iou",
    aligned: bool = False,
    *,
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Compute the pairwise IoU of quadrilaterals, given as (N, 8) and (M, 8) rows of ``x1, y1, ..., x4, y4``.

    The result is (N, M), or (N,) if ``aligned``. This is :func:`box_iou` with ``kind="quadri"``, which describes the
    other arguments.
    """
    return box_iou(boxes1, boxes2, kind="quadri", mode=mode, aligned=aligned, out=out, threads=threads)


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
    """Compute the pairwise IoU of yaw-only 3D boxes, given as (N, 7) and (M, 7) rows of ``x, y, z, dx, dy, dz, yaw``.

    Yaw is in radians. The result is (N, M), or (N,) if ``aligned``. This is :func:`box_iou` with ``kind="3d"``, which
    describes the other arguments.
    """
    return box_iou(
        boxes1, boxes2, kind="3d", mode=mode, aligned=aligned, z_origin=z_origin, bev=bev, out=out, threads=threads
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
    """Compute the pairwise IoU of freely rotated 3D boxes, given as (N, 10) and (M, 10) arrays.

    Rows are ``x, y, z, dx, dy, dz, qw, qx, qy, qz``. The result is (N, M), or (N,) if ``aligned``. This is
    :func:`box_iou` with ``kind="cuboid"``, which describes the other arguments.
    """
    return box_iou(boxes1, boxes2, kind="cuboid", mode=mode, aligned=aligned, out=out, threads=threads)


def box_giou_rotated(
    boxes1: ArrayLike,
    boxes2: ArrayLike,
    aligned: bool = False,
    clockwise: bool = True,
    *,
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Compute the pairwise GIoU of rotated boxes, given as (N, 5) and (M, 5) rows of ``cx, cy, w, h, angle``.

    Angles are in radians. The result is (N, M), or (N,) if ``aligned``. This is :func:`box_iou` with ``kind="rotated",
    mode="giou"``, which describes the other arguments.
    """
    return box_iou(boxes1, boxes2, mode="giou", aligned=aligned, clockwise=clockwise, out=out, threads=threads)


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
    """Compute the pairwise GIoU of yaw-only 3D boxes, given as (N, 7) and (M, 7) rows of ``x, y, z, dx, dy, dz, yaw``.

    Yaw is in radians. The result is (N, M), or (N,) if ``aligned``. This is :func:`box_iou` with ``kind="3d",
    mode="giou"``, which describes the other arguments.
    """
    return box_iou(
        boxes1, boxes2, kind="3d", mode="giou", aligned=aligned, z_origin=z_origin, bev=bev, out=out, threads=threads
    )


def nms_rotated(
    boxes: ArrayLike,
    scores: ArrayLike,
    iou_threshold: Threshold,
    labels: ArrayLike | None = None,
    clockwise: bool = True,
    *,
    mode: NmsMode = "iou",
    max_keep: int | None = None,
    return_owner: bool = False,
    threads: int | None = None,
) -> Any:
    """Run NMS on rotated boxes, given as (N, 5) rows of ``cx, cy, w, h, angle`` with (N,) scores.

    Angles are in radians. Returns the int64 indices of the kept boxes, by descending score. This is :func:`box_nms`
    with ``kind="rotated"``, which describes the other arguments.
    """
    spec = spec_of("nms", "rotated", clockwise)
    return nms_of(boxes, spec, scores, iou_threshold, labels, mode, max_keep, return_owner, threads)


def nms_quadri(
    boxes: ArrayLike,
    scores: ArrayLike,
    iou_threshold: Threshold,
    labels: ArrayLike | None = None,
    *,
    mode: NmsMode = "iou",
    max_keep: int | None = None,
    return_owner: bool = False,
    threads: int | None = None,
) -> Any:
    """Run NMS on quadrilaterals, given as (N, 8) rows of ``x1, y1, ..., x4, y4`` with (N,) scores.

    Returns the int64 indices of the kept boxes, by descending score. This is :func:`box_nms` with ``kind="quadri"``,
    which describes the other arguments.
    """
    spec = spec_of("nms", "quadri")
    return nms_of(boxes, spec, scores, iou_threshold, labels, mode, max_keep, return_owner, threads)


def nms_3d(
    boxes: ArrayLike,
    scores: ArrayLike,
    iou_threshold: Threshold,
    labels: ArrayLike | None = None,
    *,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    mode: NmsMode = "iou",
    max_keep: int | None = None,
    return_owner: bool = False,
    threads: int | None = None,
) -> Any:
    """Run NMS on yaw-only 3D boxes, given as (N, 7) rows of ``x, y, z, dx, dy, dz, yaw`` with (N,) scores.

    Yaw is in radians. Returns the int64 indices of the kept boxes, by descending score. This is :func:`box_nms` with
    ``kind="3d"``, which describes the other arguments.
    """
    spec = spec_of("nms", "3d", z_origin=z_origin, bev=bev)
    return nms_of(boxes, spec, scores, iou_threshold, labels, mode, max_keep, return_owner, threads)


def nms_cuboid(
    boxes: ArrayLike,
    scores: ArrayLike,
    iou_threshold: Threshold,
    labels: ArrayLike | None = None,
    *,
    mode: NmsMode = "iou",
    max_keep: int | None = None,
    return_owner: bool = False,
    threads: int | None = None,
) -> Any:
    """Run NMS on freely rotated 3D boxes, given as (N, 10) rows of ``x, y, z, dx, dy, dz, qw, qx, qy, qz``.

    ``scores`` is (N,). Returns the int64 indices of the kept boxes, by descending score. This is :func:`box_nms` with
    ``kind="cuboid"``, which describes the other arguments.
    """
    spec = spec_of("nms", "cuboid")
    return nms_of(boxes, spec, scores, iou_threshold, labels, mode, max_keep, return_owner, threads)
