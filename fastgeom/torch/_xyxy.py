"""The overlap of boxes given as ``x1, y1, x2, y2``, with or without an angle.

They become quadrilaterals, whose corners are the given numbers. A centre and a size would be rounded, and boxes that
only touch could then overlap.
"""

from typing import Final

import torch
from torch import Tensor

from fastgeom._inputs.options import MODES, choice, flag, integer
from fastgeom._typing import Mode
from fastgeom.torch._overlap import overlap, overlap_dtype, warn_if_training
from fastgeom.torch._registry import define, is_compiling
from fastgeom.torch._route import stays_on_gpu
from fastgeom.torch._tensors import check_tensor, exact_rows, lenient_rows


def bbox_overlaps(
    bboxes1: Tensor, bboxes2: Tensor, mode: Mode = "iou", aligned: bool = False, offset: int = 0
) -> Tensor:
    """Give the overlap of (N, 4) and (M, 4) upright boxes ``x1, y1, x2, y2``, as (N, M), or (N,) when aligned.

    A width is ``x2 - x1 + offset``, where ``offset`` is 0 or 1, and a height likewise.
    """
    choice("mode", mode, MODES)
    return _overlap_xyxy(bboxes1, bboxes2, 4, mode, flag("aligned", aligned), integer("offset", offset, 0, 1))


def boxes_iou_bev(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """Give the (N, M) IoU of (N, 5) and (M, 5) boxes ``x1, y1, x2, y2, angle``, each turned about its centre."""
    first, second = lenient_rows("boxes_a", boxes_a, 5), lenient_rows("boxes_b", boxes_b, 5)
    return _overlap_xyxy(first, second, 5, "iou", False, 0)


def _overlap_xyxy(first: Tensor, second: Tensor, columns: int, mode: str, aligned: bool, offset: int) -> Tensor:
    check_tensor("bboxes1", first)
    check_tensor("bboxes2", second)
    if aligned and not is_compiling():  # the fake implementation warns then
        warn_if_training(first, second)
    result: Tensor = _OVERLAP_XYXY(first, second, columns, mode, aligned, offset)
    return result


def corners_of(boxes: Tensor, offset: int) -> Tensor:
    """Turn (N, 4) or (N, 5) boxes into (N, 8). One whose ends are in the wrong order stays empty."""
    is_turned = boxes.shape[1] == 5
    boxes = boxes.detach().double() if offset or is_turned else boxes.detach()
    x1, y1, x2, y2 = boxes[:, :4].unbind(1)
    x2, y2 = (torch.maximum(end + offset, start) for start, end in [(x1, x2), (y1, y2)])
    corners = torch.stack([x1, y1, x2, y1, x2, y2, x1, y2], dim=1)
    if is_turned:  # add how far each corner moves, which at an angle of 0 is exactly nothing
        points = torch.view_as_complex(corners.view(-1, 4, 2))
        points += (points - (points[:, :1] + points[:, 2:3]) / 2) * (torch.exp(1j * boxes[:, 4:]) - 1)
    return corners


def _checked(first: Tensor, second: Tensor, columns: int) -> tuple[Tensor, Tensor]:
    name1, name2 = ("bboxes1", "bboxes2") if columns == 4 else ("boxes_a", "boxes_b")
    return exact_rows(name1, first, columns), exact_rows(name2, second, columns)


def _real(first: Tensor, second: Tensor, columns: int, mode: str, aligned: bool, offset: int) -> Tensor:
    is_native = stays_on_gpu(first, second)
    quads1, quads2 = (corners_of(one if is_native else one.cpu(), offset) for one in _checked(first, second, columns))
    values = overlap(quads1, quads2, "bboxes1", "bboxes2", "quadri", mode, aligned)
    return values.to(first.device, overlap_dtype(first, second, "quadri", mode))


def _fake(first: Tensor, second: Tensor, columns: int, mode: str, aligned: bool, offset: int) -> Tensor:
    shape = [boxes.shape[0] for boxes in _checked(first, second, columns)]
    if aligned:
        warn_if_training(first, second)
    return first.new_empty(shape[:1] if aligned else shape, dtype=overlap_dtype(first, second, "quadri", mode))


_OVERLAP_XYXY: Final = define(
    "overlap_xyxy(Tensor first, Tensor second, int columns, str mode, bool aligned, int offset) -> Tensor", _real, _fake
)
