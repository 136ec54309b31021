"""The sort by score, and mmcv's form of result: boxes with their score as a last column, and their indices."""

from typing import Any, Final

import torch
from torch import Tensor

from fastgeom._inputs.detections import as_flat_column, as_scores, one_per_box
from fastgeom._inputs.kinds import RowShape
from fastgeom._inputs.rows import as_valid_rows
from fastgeom.torch._registry import define, may_need_gradient
from fastgeom.torch._tensors import beside, check_tensor, dtype_on, to_array


def sort_by_score(boxes: Tensor, scores: Tensor, most: int | None = None, columns: int = 0) -> tuple[Tensor, Tensor]:
    """Give the best boxes, or with None all, as NMS would if it suppressed none."""
    check_tensor("boxes", boxes)
    check_tensor("scores", scores)
    dets, kept = _SORT(boxes, scores, most, columns)
    return with_gradient(dets, kept, boxes, scores)


def with_scores(boxes: Tensor, scores: Tensor, kept: Tensor) -> tuple[Tensor, Tensor]:
    return torch.cat([boxes.detach()[kept], beside(as_flat_column(scores.detach()), boxes)[kept, None]], dim=1), kept


def with_gradient(dets: Tensor, kept: Tensor, boxes: Tensor, scores: Tensor | None) -> tuple[Tensor, Tensor]:
    """Gather an operator's result again where autograd sees it. With no ``scores``, its last column stays."""
    if boxes.ndim < 2 or not may_need_gradient(boxes, dets if scores is None else scores):
        return dets, kept
    last = dets[:, -1] if scores is None else beside(scores.flatten(), boxes)[kept]
    rows = boxes.flatten(1)[kept, : dets.shape[1] - 1]
    return torch.cat([rows.to(dets.dtype), last.to(dets.dtype)[:, None]], dim=1), kept


def fake_results(boxes: Tensor, scores: Tensor, columns: int, count: Any = None) -> tuple[Tensor, Tensor]:
    count = torch.library.get_ctx().new_dynamic_size() if count is None else count
    dtype = torch.promote_types(boxes.dtype, dtype_on(scores.dtype, boxes))
    return boxes.new_empty((count, columns + 1), dtype=dtype), boxes.new_empty((count,), dtype=torch.int64)


def _real_sort(boxes: Tensor, scores: Tensor, most: int | None = None, columns: int = 0) -> tuple[Tensor, Tensor]:
    scores = one_per_box("scores", scores, len(boxes))
    rows = boxes if boxes.ndim > 1 or len(boxes) else boxes.reshape(0, 0)
    if most is not None and len(rows):  # here an error can still name the row and the shape as they were given
        as_scores(to_array(scores), len(as_valid_rows("boxes", to_array(rows), RowShape(columns or rows.shape[-1]))))
    return with_scores(rows, scores, scores.argsort(descending=True, stable=True)[:most].to(boxes.device))


def _fake_sort(boxes: Tensor, scores: Tensor, most: int | None = None, columns: int = 0) -> tuple[Tensor, Tensor]:
    return fake_results(boxes, scores, boxes.shape[-1], boxes.shape[0] if most is None else None)


_SORT: Final = define(
    "sort_by_score(Tensor boxes, Tensor scores, int? most=None, int columns=0) -> (Tensor, Tensor)",
    _real_sort,
    _fake_sort,
)
