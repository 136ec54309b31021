"""Overlaps with no gradient."""

import functools
from typing import Final

import torch
from torch import Tensor

from fastgeom._inputs.kinds import COLUMNS
from fastgeom._inputs.options import MODES, MODES_WITH_GIOU, choice, flag
from fastgeom._inputs.warning import warn
from fastgeom._overlap import overlap_of_rows
from fastgeom._typing import Mode, ZOrigin
from fastgeom.torch._registry import define, is_compiling
from fastgeom.torch._route import gpu, stays_on_gpu
from fastgeom.torch._tensors import (
    ROWS,
    check_tensor,
    computed_dtype,
    leading_axes,
    lenient_rows,
    rotated_rows,
    rows_name,
    to_tensor,
    valid_boxes,
    warn_if_polygons,
)


def box_iou_rotated(
    bboxes1: Tensor, bboxes2: Tensor, mode: Mode = "iou", aligned: bool = False, clockwise: bool = True
) -> Tensor:
    """Give the overlap of (N, 5) and (M, 5) boxes, as (N, M), or (N,) when aligned."""
    choice("mode", mode, MODES)
    first, second = lenient_rows("bboxes1", bboxes1, 5), lenient_rows("bboxes2", bboxes2, 5)
    return overlap(first, second, "bboxes1", "bboxes2", rotated_rows(clockwise), mode, aligned)


def box_iou_quadri(bboxes1: Tensor, bboxes2: Tensor, mode: Mode = "iou", aligned: bool = False) -> Tensor:
    """Give the overlap of (N, 8) and (M, 8) quadrilaterals, as (N, M), or (N,) when aligned."""
    choice("mode", mode, MODES)
    return overlap(bboxes1, bboxes2, "bboxes1", "bboxes2", "quadri", mode, aligned)


def boxes_iou3d(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """Give the (N, M) IoU of (N, 7) and (M, 7) boxes whose z is at the **centre**."""
    return iou_of_3d_boxes(boxes_a, boxes_b, "center", False)


def iou_of_3d_boxes(boxes_a: Tensor, boxes_b: Tensor, rows: str, aligned: bool) -> Tensor:
    first, second = lenient_rows("boxes_a", boxes_a, 7, False), lenient_rows("boxes_b", boxes_b, 7, False)
    return overlap(first, second, "boxes_a", "boxes_b", rows, "iou", aligned)


def boxes_overlap_bev(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """Give the (N, M) areas that the footprints of (N, 7) and (M, 7) boxes share."""
    first, second = lenient_rows("boxes_a", boxes_a, 7), lenient_rows("boxes_b", boxes_b, 7)
    return overlap(first, second, "boxes_a", "boxes_b", "bev", "intersection", False)


def box_giou_rotated(bboxes1: Tensor, bboxes2: Tensor, aligned: bool = False, clockwise: bool = True) -> Tensor:
    """Give :func:`fastgeom.box_giou_rotated`, as a matching cost."""
    return overlap(bboxes1, bboxes2, "bboxes1", "bboxes2", rotated_rows(clockwise), "giou", aligned)


def box_giou_3d(
    boxes1: Tensor, boxes2: Tensor, aligned: bool = False, *, z_origin: ZOrigin = "bottom", bev: bool = False
) -> Tensor:
    """Give :func:`fastgeom.box_giou_3d`, as a matching cost."""
    return overlap(boxes1, boxes2, "boxes1", "boxes2", rows_name("3d", z_origin, bev), "giou", aligned)


def overlap(first: Tensor, second: Tensor, name1: str, name2: str, rows: str, mode: str, aligned: bool) -> Tensor:
    check_tensor(name1, first)
    check_tensor(name2, second)
    aligned = flag("aligned", aligned)
    if aligned and not is_compiling():  # the fake implementation warns then
        warn_if_training(first, second)
    result: Tensor = _OVERLAP(first, second, name1, name2, rows, mode, aligned)
    return result


def warn_if_training(first: Tensor, second: Tensor) -> None:
    if (first.requires_grad or second.requires_grad) and torch.is_grad_enabled():
        _warn_once()


@functools.cache
def _warn_once() -> None:
    warn(
        "this overlap has no gradient, so a loss made from it trains nothing; use fastgeom.torch.iou_loss for that, or "
        "detach the boxes"
    )


def overlap_dtype(first: Tensor, second: Tensor, rows: str, mode: str) -> torch.dtype:
    may_overflow = mode == "intersection" and (first.element_size() < 4 or rows == "bev")
    return first.dtype if first.is_floating_point() and not may_overflow else computed_dtype(first, second)


def _is_ring(quads: Tensor) -> bool:
    """Whether five corners are given. Checking that the last repeats the first needs the values on the host."""
    return quads.shape[-2:] == (5, 2) or quads.shape[-3:] == (5, 1, 2)


def real_overlap(first: Tensor, second: Tensor, name1: str, name2: str, rows: str, mode: str, aligned: bool) -> Tensor:
    kind, layout = ROWS[rows]
    if kind == "quadri":  # here and not in the caller, so that a compiled model warns too
        warn_if_polygons(name1, first)
        warn_if_polygons(name2, second)
        first, second = lenient_rows(name1, first, 8), lenient_rows(name2, second, 8)
    if (
        stays_on_gpu(first, second)
        and mode != "giou"
        and not (kind == "quadri" and (_is_ring(first) or _is_ring(second)))
    ):
        values: Tensor = gpu().overlap(first, second, (name1, name2), kind, layout, MODES[mode], aligned)
        return values.to(overlap_dtype(first, second, rows, mode))
    boxes1, boxes2 = valid_boxes(name1, first, COLUMNS[kind])[0], valid_boxes(name2, second, COLUMNS[kind])[0]
    result = overlap_of_rows(boxes1, boxes2, (name1, name2), kind, layout, MODES_WITH_GIOU[mode], aligned)
    return to_tensor(result, first, overlap_dtype(first, second, rows, mode))


def _fake(first: Tensor, second: Tensor, name1: str, name2: str, rows: str, mode: str, aligned: bool) -> Tensor:
    if rows == "quadri":
        first, second = lenient_rows(name1, first, 8), lenient_rows(name2, second, 8)
    axes1, axes2 = leading_axes(name1, first, ROWS[rows][0]), leading_axes(name2, second, ROWS[rows][0])
    if aligned:
        warn_if_training(first, second)
        shape = torch.broadcast_shapes(axes1, axes2)  # type: ignore[no-untyped-call]
    else:
        batch = torch.broadcast_shapes(axes1[:-1], axes2[:-1])  # type: ignore[no-untyped-call]
        shape = (*batch, *axes1[-1:], *axes2[-1:])
    return first.new_empty(shape, dtype=overlap_dtype(first, second, rows, mode))


_OVERLAP: Final = define(
    "overlap(Tensor first, Tensor second, str name1, str name2, str rows, str mode, bool aligned) -> Tensor",
    real_overlap,
    _fake,
)
