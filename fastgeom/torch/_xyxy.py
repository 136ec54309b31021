"""The overlap of boxes given as ``x1, y1, x2, y2``, with or without an angle.

They become quadrilaterals, whose corners are the given numbers. A centre and a size would be rounded, and boxes that
only touch could then overlap.
"""

from typing import Any, Final, TypeVar

import numpy as np
import torch
from torch import Tensor

from fastgeom._inputs.boxes import as_rows
from fastgeom._inputs.options import MODES, choice, flag, integer
from fastgeom._typing import Array, Mode
from fastgeom.torch._overlap import overlap_dtype, real_overlap, warn_if_training
from fastgeom.torch._registry import define, is_compiling
from fastgeom.torch._route import stays_on_gpu
from fastgeom.torch._tensors import beside, check_tensor, exact_rows, lenient_rows, to_array

_Rows = TypeVar("_Rows", Tensor, Array)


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


def corners_of(boxes: _Rows, offset: int) -> _Rows:
    """Turn (N, 4) or (N, 5) boxes into (N, 8). One whose ends are in the wrong order stays empty.

    It takes a tensor, for a GPU, or an array, which is quicker for a few boxes.
    """
    library: Any = torch if isinstance(boxes, Tensor) else np
    is_turned = boxes.shape[1] == 5
    rows = library.asarray(boxes, dtype=library.float64) if offset or is_turned else boxes
    start = rows[:, :2]
    stop = library.maximum(rows[:, 2:4] + offset, start)
    corners: _Rows = library.concatenate([start, stop[:, :1], start[:, 1:], stop, start[:, :1], stop[:, 1:]], axis=1)
    if is_turned:  # add how far each corner moves, which at an angle of 0 is exactly nothing
        centre, versine, sine = (start + stop) / 2, 1 - library.cos(rows[:, 4:]), library.sin(rows[:, 4:])
        x, y = corners[:, 0::2] - centre[:, :1], corners[:, 1::2] - centre[:, 1:]
        corners[:, 0::2] -= x * versine + y * sine
        corners[:, 1::2] += x * sine - y * versine
    return corners


def _checked(first: Tensor, second: Tensor, columns: int, aligned: bool) -> dict[str, Tensor]:
    names = ("bboxes1", "bboxes2") if columns == 4 else ("boxes_a", "boxes_b")
    sets = {name: exact_rows(name, boxes, columns) for name, boxes in zip(names, (first, second), strict=True)}
    if aligned and first.shape[0] != second.shape[0]:
        raise ValueError(f"aligned pairs need as many {names[0]} as {names[1]}, got {len(first)} and {len(second)}")
    return sets


def _real(first: Tensor, second: Tensor, columns: int, mode: str, aligned: bool, offset: int) -> Tensor:
    sets = _checked(first, second, columns, aligned)
    if stays_on_gpu(first, second):
        quads = [corners_of(boxes.detach(), offset) for boxes in sets.values()]
    else:
        arrays = [as_rows(name, to_array(boxes), columns) for name, boxes in sets.items()]
        with np.errstate(all="ignore"):  # a non-finite box counts as empty
            quads = [torch.from_numpy(corners_of(rows, offset)) for rows in arrays]
    values = real_overlap(quads[0], quads[1], "bboxes1", "bboxes2", "quadri", mode, aligned)
    return beside(values, first, overlap_dtype(first, second, "quadri", mode))


def _fake(first: Tensor, second: Tensor, columns: int, mode: str, aligned: bool, offset: int) -> Tensor:
    shape = [boxes.shape[0] for boxes in _checked(first, second, columns, aligned).values()]
    if aligned:
        warn_if_training(first, second)
    return first.new_empty(shape[:1] if aligned else shape, dtype=overlap_dtype(first, second, "quadri", mode))


_OVERLAP_XYXY: Final = define(
    "overlap_xyxy(Tensor first, Tensor second, int columns, str mode, bool aligned, int offset) -> Tensor", _real, _fake
)
