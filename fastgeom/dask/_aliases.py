"""Per-kind aliases of ``box_iou``."""

import dask.array as da

from fastgeom._typing import ArrayLike, Mode, ZOrigin
from fastgeom.dask._overlap import box_iou


def box_iou_rotated(
    boxes1: ArrayLike,
    boxes2: ArrayLike,
    mode: Mode = "iou",
    aligned: bool = False,
    clockwise: bool = True,
    *,
    threads: int | None = 1,
) -> da.Array:
    """Compute the pairwise IoU of rotated boxes, given as (N, 5) and (M, 5) rows of ``cx, cy, w, h, angle``.

    Angles are in radians. The result is (N, M), or (N,) if ``aligned``. This is :func:`box_iou` with
    ``kind="rotated"``, which describes the other arguments.
    """
    return box_iou(boxes1, boxes2, kind="rotated", mode=mode, aligned=aligned, clockwise=clockwise, threads=threads)


def box_iou_quadri(
    boxes1: ArrayLike, boxes2: ArrayLike, mode: Mode = "iou", aligned: bool = False, *, threads: int | None = 1
) -> da.Array:
    """Compute the pairwise IoU of quadrilaterals, given as (N, 8) and (M, 8) rows of ``x1, y1, ..., x4, y4``.

    The result is (N, M), or (N,) if ``aligned``. This is :func:`box_iou` with ``kind="quadri"``, which describes the
    other arguments.
    """
    return box_iou(boxes1, boxes2, kind="quadri", mode=mode, aligned=aligned, threads=threads)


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
    """Compute the pairwise IoU of yaw-only 3D boxes, given as (N, 7) and (M, 7) rows of ``x, y, z, dx, dy, dz, yaw``.

    Yaw is in radians. The result is (N, M), or (N,) if ``aligned``. This is :func:`box_iou` with ``kind="3d"``, which
    describes the other arguments.
    """
    return box_iou(boxes1, boxes2, kind="3d", mode=mode, aligned=aligned, z_origin=z_origin, bev=bev, threads=threads)


def box_iou_cuboid(
    boxes1: ArrayLike, boxes2: ArrayLike, mode: Mode = "iou", aligned: bool = False, *, threads: int | None = 1
) -> da.Array:
    """Compute the pairwise IoU of freely rotated 3D boxes, given as (N, 10) and (M, 10) arrays.

    Rows are ``x, y, z, dx, dy, dz, qw, qx, qy, qz``. The result is (N, M), or (N,) if ``aligned``. This is
    :func:`box_iou` with ``kind="cuboid"``, which describes the other arguments.
    """
    return box_iou(boxes1, boxes2, kind="cuboid", mode=mode, aligned=aligned, threads=threads)
