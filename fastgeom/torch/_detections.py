"""What the kinds of NMS share: their arguments, the sort by score, and mmcv's form of result."""

from collections.abc import Callable
from typing import Any, Final, TypeAlias

import torch
from torch import Tensor

from fastgeom._inputs.boxes import as_boxes
from fastgeom._inputs.detections import as_flat_column, as_scores, one_per_box, threshold_number
from fastgeom._inputs.labels import as_labels
from fastgeom._inputs.options import integer
from fastgeom._typing import Array
from fastgeom.torch._registry import define
from fastgeom.torch._tensors import beside, check_tensor, dtype_on, to_array

Labels: TypeAlias = Tensor | tuple[Tensor, ...] | None


def label_parts(name: str, labels: Labels) -> list[Tensor]:
    parts = [] if labels is None else list(labels) if isinstance(labels, tuple) else [labels]
    for part in parts:
        check_tensor(name, part)
    return parts


def label_codes(name: str, parts: list[Tensor], count: int) -> Array | None:
    arrays = tuple(map(to_array, parts))
    return as_labels((name, arrays[0] if len(arrays) == 1 else arrays, count))[0] if arrays else None


def as_float(name: str, value: Any) -> float:
    return value if isinstance(value, float) else threshold_number(name, value)


def most_kept(max_num: Any) -> int | None:
    """In mmcv, a ``max_num`` of 0 or less means no limit."""
    return integer("max_num", max_num, 1) if max_num is not None and max_num > 0 else None


def sort_by_score(boxes: Tensor, scores: Tensor, most: int | None = None, columns: int = 0) -> tuple[Tensor, Tensor]:
    """Give the best boxes, or with None all, as NMS would if it suppressed none."""
    check_tensor("boxes", boxes)
    check_tensor("scores", scores)
    result: tuple[Tensor, Tensor] = _SORT(boxes, scores, most, columns)
    return result


def among_best(
    suppress: Callable[[Tensor, Tensor], Tensor],
    boxes: Tensor,
    columns: int,
    scores: Tensor,
    name: str,
    most: int | None,
) -> Tensor:
    """Give the rows that an NMS keeps, if only the ``most`` best boxes take part."""
    if most is None:
        return suppress(boxes, scores)
    rows = sort_by_score(boxes, scores, integer(name, most, 0), columns)[1]
    return rows[suppress(boxes[rows], scores[rows.to(scores.device)])]


def unturned(boxes: Tensor, angle_column: int) -> Tensor:
    check_tensor("boxes", boxes)
    upright = boxes.detach().clone()
    upright[..., angle_column:] = 0
    return upright


def with_scores(boxes: Tensor, scores: Tensor, kept: Tensor) -> tuple[Tensor, Tensor]:
    return torch.cat([boxes.detach()[kept], beside(as_flat_column(scores.detach()), boxes)[kept, None]], dim=1), kept


def fake_results(boxes: Tensor, scores: Tensor, columns: int, count: Any = None) -> tuple[Tensor, Tensor]:
    count = torch.library.get_ctx().new_dynamic_size() if count is None else count
    dtype = torch.promote_types(boxes.dtype, dtype_on(scores.dtype, boxes))
    return boxes.new_empty((count, columns + 1), dtype=dtype), boxes.new_empty((count,), dtype=torch.int64)


def _real_sort(boxes: Tensor, scores: Tensor, most: int | None = None, columns: int = 0) -> tuple[Tensor, Tensor]:
    scores = one_per_box("scores", scores, len(boxes))
    rows = boxes if boxes.ndim > 1 or len(boxes) else boxes.reshape(0, 0)
    if most is not None and len(rows):  # here an error can still name the row and the shape as they were given
        as_scores(to_array(scores), len(as_boxes("boxes", to_array(rows), columns or rows.shape[-1])))
    return with_scores(rows, scores, scores.argsort(descending=True, stable=True)[:most].to(boxes.device))


def _fake_sort(boxes: Tensor, scores: Tensor, most: int | None = None, columns: int = 0) -> tuple[Tensor, Tensor]:
    return fake_results(boxes, scores, boxes.shape[-1], boxes.shape[0] if most is None else None)


_SORT: Final = define(
    "sort_by_score(Tensor boxes, Tensor scores, int? most=None, int columns=0) -> (Tensor, Tensor)",
    _real_sort,
    _fake_sort,
)
