"""The functions that are named by kind."""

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
    """:func:`box_iou` with ``kind="rotated"``."""
    return box_iou(boxes1, boxes2, kind="rotated", mode=mode, aligned=aligned, clockwise=clockwise, threads=threads)


def box_iou_quadri(
    boxes1: ArrayLike, boxes2: ArrayLike, mode: Mode = "iou", aligned: bool = False, *, threads: int | None = 1
) -> da.Array:
    """:func:`box_iou` with ``kind="quadri"``."""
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
    """:func:`box_iou` with ``kind="3d"``."""
    return box_iou(boxes1, boxes2, kind="3d", mode=mode, aligned=aligned, z_origin=z_origin, bev=bev, threads=threads)


def box_iou_cuboid(
    boxes1: ArrayLike, boxes2: ArrayLike, mode: Mode = "iou", aligned: bool = False, *, threads: int | None = 1
) -> da.Array:
    """:func:`box_iou` with ``kind="cuboid"``."""
    return box_iou(boxes1, boxes2, kind="cuboid", mode=mode, aligned=aligned, threads=threads)
