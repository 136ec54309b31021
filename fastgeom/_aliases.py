"""The functions that are named by kind. They stay for the programs that use them, and no new one joins them."""

from typing import Any

from fastgeom._inputs.kinds import reading_of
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
    """:func:`box_iou` with ``kind="rotated"``."""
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
    """:func:`box_iou` with ``kind="quadri"``."""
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
    """:func:`box_iou` with ``kind="3d"``."""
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
    """:func:`box_iou` with ``kind="cuboid"``."""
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
    """:func:`box_iou` with ``kind="rotated", mode="giou"``."""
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
    """:func:`box_iou` with ``kind="3d", mode="giou"``."""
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
    """:func:`box_nms` with ``kind="rotated"``."""
    reading = reading_of("NMS", "rotated", clockwise)
    return nms_of(boxes, reading, scores, iou_threshold, labels, mode, max_keep, return_owner, threads)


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
    """:func:`box_nms` with ``kind="quadri"``."""
    reading = reading_of("NMS", "quadri")
    return nms_of(boxes, reading, scores, iou_threshold, labels, mode, max_keep, return_owner, threads)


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
    """:func:`box_nms` with ``kind="3d"``."""
    reading = reading_of("NMS", "3d", z_origin=z_origin, bev=bev)
    return nms_of(boxes, reading, scores, iou_threshold, labels, mode, max_keep, return_owner, threads)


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
    """:func:`box_nms` with ``kind="cuboid"``."""
    reading = reading_of("NMS", "cuboid")
    return nms_of(boxes, reading, scores, iou_threshold, labels, mode, max_keep, return_owner, threads)
