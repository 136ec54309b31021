"""Boxes given as ``x1, y1, x2, y2``. They are the kind "xyxy", or with an angle they become quadrilaterals."""

from typing import Any, Final

import numpy as np
import torch
from torch import Tensor

import fastgeom
from fastgeom._inputs.detections import as_flat_column
from fastgeom._inputs.kinds import Reading, RowShape, measure_of, reading_of
from fastgeom._inputs.rows import as_rows, as_valid_rows
from fastgeom._suppression.nms import nms_of
from fastgeom._suppression.soft_nms import check_not_negative
from fastgeom._typing import Array
from fastgeom.torch._mmcv_operators.overlap import overlap_dtype
from fastgeom.torch._mmcv_operators.rows import exact_rows
from fastgeom.torch._mmcv_operators.sorting import fake_results, with_scores
from fastgeom.torch._registry import define
from fastgeom.torch._route import stays_on_gpu
from fastgeom.torch._tensors import beside, dtype_on, label_codes, to_array, to_tensor
from fastgeom.torch._values import overlap_values

_READINGS: Final[dict[int, Reading]] = {4: reading_of("IoU", "xyxy"), 5: reading_of("IoU", "quadri")}  # by columns
_IF_ROTATED: Final = "; other shapes need nms_rotated or nms_quadri, which batched_nms takes as nms_cfg['type']"


def _as_ours(boxes: Any, offset: int) -> Any:
    """It takes a tensor, for a GPU, or an array. A centre and a size would be rounded, so the ends stay as they are."""
    library: Any = torch if isinstance(boxes, Tensor) else np
    rows = library.asarray(boxes, dtype=library.float64)
    start = rows[:, :2]
    stop = library.maximum(rows[:, 2:4] + offset, start)  # ends in the wrong order stay empty
    if rows.shape[1] == 4:
        return library.concatenate([start, stop], axis=1)
    corners = library.concatenate([start, stop[:, :1], start[:, 1:], stop, start[:, :1], stop[:, 1:]], axis=1)
    # Add how far each corner moves, which at an angle of 0 is exactly nothing.
    centre, versine, sine = (start + stop) / 2, 1 - library.cos(rows[:, 4:]), library.sin(rows[:, 4:])
    x, y = corners[:, 0::2] - centre[:, :1], corners[:, 1::2] - centre[:, 1:]
    corners[:, 0::2] -= x * versine + y * sine
    corners[:, 1::2] += x * sine - y * versine
    return corners


def _rows_for_nms(boxes: Tensor, offset: int) -> Array:
    rows, columns = to_array(boxes), boxes.shape[1]
    if columns == 5 or offset:  # checked first, so that an error shows the given numbers
        rows = _as_ours(as_valid_rows("boxes", rows, RowShape(columns)), offset)
    return rows


def _checked(first: Tensor, second: Tensor, columns: int, aligned: bool) -> dict[str, Tensor]:
    names = ("bboxes1", "bboxes2") if columns == 4 else ("boxes_a", "boxes_b")
    sets = {name: exact_rows(name, boxes, columns) for name, boxes in zip(names, (first, second), strict=True)}
    if aligned and first.shape[0] != second.shape[0]:
        raise ValueError(f"aligned pairs need as many {names[0]} as {names[1]}, got {len(first)} and {len(second)}")
    return sets


def _real_overlap(first: Tensor, second: Tensor, columns: int, mode: str, aligned: bool, offset: int) -> Tensor:
    sets, reading = _checked(first, second, columns, aligned), _READINGS[columns]
    (name1, ours1), (name2, ours2) = sets.items()
    if (columns == 5 or offset) and stays_on_gpu(first, second):
        ours1, ours2 = _as_ours(ours1.detach(), offset), _as_ours(ours2.detach(), offset)
    elif columns == 5 or offset:
        arrays = [as_rows(name, to_array(boxes), RowShape(columns)) for name, boxes in sets.items()]
        with np.errstate(all="ignore"):  # a non-finite box counts as empty
            ours1, ours2 = (torch.from_numpy(_as_ours(rows, offset)) for rows in arrays)
    measure_of(reading, mode)
    values = overlap_values(ours1, ours2, reading, mode, aligned, names=(name1, name2), is_tolerant=True)
    return beside(values, first, overlap_dtype(first, second, "xyxy", mode))


def _fake_overlap(first: Tensor, second: Tensor, columns: int, mode: str, aligned: bool, offset: int) -> Tensor:
    shape = [boxes.shape[0] for boxes in _checked(first, second, columns, aligned).values()]
    return first.new_empty(shape[:1] if aligned else shape, dtype=overlap_dtype(first, second, "xyxy", mode))


def _real_nms(
    boxes: Tensor,
    scores: Tensor,
    labels: list[Tensor],
    columns: int,
    threshold: float,
    offset: int,
    score_threshold: float,
    max_keep: int | None,
) -> tuple[Tensor, Tensor]:
    boxes = exact_rows("boxes", boxes, columns, _IF_ROTATED if columns == 4 else "")
    rows, groups = _rows_for_nms(boxes, offset), label_codes("idxs", labels, len(boxes))
    kept: Any = nms_of(rows, _READINGS[columns], to_array(scores), threshold, groups, "iou", max_keep, False, None)
    if score_threshold > 0:  # no box depends on a worse one, so the filter may come last
        kept = kept[to_array(as_flat_column(scores) > score_threshold)[kept]]
    return with_scores(boxes, scores, to_tensor(kept, boxes))


def _fake_nms(boxes: Tensor, scores: Tensor, labels: list[Tensor], columns: int, *_: Any) -> tuple[Tensor, Tensor]:
    return fake_results(boxes, scores, columns)


def _real_soft(
    boxes: Tensor,
    scores: Tensor,
    labels: list[Tensor],
    threshold: float,
    sigma: float,
    min_score: float,
    method: Any,
    offset: int,
) -> tuple[Tensor, Tensor]:
    boxes, scores = exact_rows("boxes", boxes, 4, _IF_ROTATED), as_flat_column(scores)
    rows, given, groups = _rows_for_nms(boxes, offset), to_array(scores), label_codes("idxs", labels, len(boxes))
    if method == "naive":  # plain NMS sets the scores, and a threshold of 1 then lowers no more of them
        check_not_negative(given)
        winners = fastgeom.box_nms(rows, given, threshold, labels=groups, kind="xyxy")
        given, method, threshold = np.zeros_like(given), "linear", 1
        given[winners] = to_array(scores)[winners]
    kept, new_scores = fastgeom.soft_nms(
        rows,
        given,
        kind="xyxy",
        method=method,
        sigma=sigma,
        iou_threshold=threshold,
        min_score=min_score,
        labels=groups,
    )
    if len(given) and not len(kept):
        kept = np.argmax(to_array(scores), keepdims=True).astype(np.int64)
        new_scores = to_array(scores)[kept]
    indices, last_column = to_tensor(kept, boxes), to_tensor(new_scores, boxes, _new_dtype(scores))
    return torch.cat([boxes.detach()[indices], last_column[:, None]], dim=1), indices


def _new_dtype(scores: Tensor) -> torch.dtype:
    return scores.dtype if scores.is_floating_point() else dtype_on(torch.float64, scores)


def _fake_soft(boxes: Tensor, scores: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    return fake_results(boxes, scores.new_empty(0, dtype=_new_dtype(scores)), 4)


OVERLAP_XYXY: Final = define(
    "overlap_xyxy(Tensor first, Tensor second, int columns, str mode, bool aligned, int offset) -> Tensor",
    _real_overlap,
    _fake_overlap,
)
NMS_XYXY: Final = define(
    "nms_xyxy(Tensor boxes, Tensor scores, Tensor[] labels, int columns, float threshold, int offset,"
    " float score_threshold, int? max_keep) -> (Tensor, Tensor)",
    _real_nms,
    _fake_nms,
)
SOFT_NMS_XYXY: Final = define(
    "soft_nms_xyxy(Tensor boxes, Tensor scores, Tensor[] labels, float threshold, float sigma, float min_score,"
    " str method, int offset) -> (Tensor, Tensor)",
    _real_soft,
    _fake_soft,
)
