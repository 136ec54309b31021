"""NMS with mmcv's form of result: the kept boxes with their score as a last column, and their indices."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from fastgeom._inputs.detections import as_scores, one_per_box
from fastgeom._inputs.kinds import BoxSpec
from fastgeom.torch._lenient import FOOTPRINT, QUADRI, ROTATED, lenient_rows, options_of, plain_rows, renamed, width_of
from fastgeom.torch._ops.box_nms import suppress
from fastgeom.torch._tensors import (
    Labels,
    as_float,
    check_tensor,
    convert_and_move,
    label_parts,
    on_device_of,
    to_array,
)
from fastgeom.torch._tracing import is_compiling, is_tracing, may_skip_dispatch
from fastgeom.torch._xyxy import IF_ROTATED, SPECS, as_shapes, check_finite


def kept_by_nms(
    name: str,
    boxes: Tensor,
    scores: Tensor,
    threshold: Any,
    labels: Labels,
    spec: BoxSpec,
    max_keep: int | None = None,
    labels_name: str = "labels",
    min_score: float | None = None,
) -> Tensor:
    """Return the indices that NMS keeps. The 2D kinds ignore a trailing column."""
    check_tensor(name, boxes)
    check_tensor("scores", scores)
    rows = lenient_rows(name, boxes, spec.kind.row.columns, spec is not FOOTPRINT and boxes.ndim == 2)
    thresholds, parts = [as_float("iou_threshold", threshold)], label_parts(labels_name, labels)
    options = spec.kind.name, "iou", max_keep, False, *options_of(spec), None, min_score
    try:
        return suppress(rows, scores, thresholds, None, parts, *options)[0]
    except (TypeError, ValueError) as error:
        raise renamed(error, boxes=name, labels=labels_name) from None


def nms_of_shapes(
    name: str,
    boxes: Tensor,
    scores: Tensor,
    threshold: Any,
    labels: Labels,
    spec: BoxSpec,
    max_keep: int | None = None,
    labels_name: str = "labels",
) -> tuple[Tensor, Tensor]:
    check_tensor(name, boxes)
    if spec is ROTATED and boxes.ndim == 2 and width_of(boxes) == 8:  # as mmrotate's Gliding Vertex sends them
        spec = QUADRI
    kept = kept_by_nms(name, boxes, scores, threshold, labels, spec, max_keep, labels_name)
    columns = spec.kind.row.columns
    if boxes.ndim > 2:
        boxes = boxes.flatten(1)[:, :columns]  # drop a closed ring's fifth corner
    if boxes.ndim < 2 or width_of(boxes) < columns:
        boxes = boxes.reshape(0, columns)
    return with_scores(boxes, scores, kept)


def nms_of_xyxy(
    boxes: Tensor,
    scores: Tensor,
    labels: Labels,
    columns: int,
    threshold: float,
    offset: int,
    score_threshold: float,
    max_keep: int | None,
) -> tuple[Tensor, Tensor]:
    """Run mmcv's NMS on ``x1, y1, x2, y2`` boxes. ``score_threshold`` applies only if it is positive."""
    boxes = plain_rows("boxes", boxes, columns, IF_ROTATED if columns == 4 else "")
    shapes, min_score = as_shapes("boxes", boxes, columns, offset), score_threshold if score_threshold > 0 else None
    try:
        kept = kept_by_nms("boxes", shapes, scores, threshold, labels, SPECS[columns], max_keep, "idxs", min_score)
    except ValueError:
        check_finite(boxes, columns)
        raise
    return with_scores(boxes, scores, on_device_of(kept, boxes))


def with_scores(boxes: Tensor, scores: Tensor, kept: Tensor) -> tuple[Tensor, Tensor]:
    scores = scores if scores.device == boxes.device else convert_and_move(scores, boxes)
    return joined(boxes.index_select(0, kept), scores.reshape(-1, 1).index_select(0, kept)), kept


def joined(rows: Tensor, column: Tensor) -> Tensor:
    if rows.element_size() > 2 and column.element_size() > 2:
        return torch.cat([rows, column], 1)
    # Under autocast, `cat` refuses the other half dtype.
    dtype = torch.promote_types(rows.dtype, column.dtype)
    wide = torch.promote_types(dtype, torch.float32)
    return torch.cat([rows.to(wide), column.to(wide)], 1).to(dtype)


def _best_rows(boxes: Tensor, scores: Tensor, max_count: int | None) -> Tensor:
    check_tensor("boxes", boxes)
    check_tensor("scores", scores)
    if not is_tracing():
        one_per_box("scores", scores, boxes.shape[0])
    order = on_device_of(scores.flatten().argsort(descending=True, stable=True), boxes)
    if max_count is not None and is_compiling():  # a slice would tie the graph to one side of the limit
        return order[torch.arange(order.shape[0], device=order.device) < max_count]
    return order[:max_count]


def sort_by_score(boxes: Tensor, scores: Tensor, max_count: int | None = None) -> tuple[Tensor, Tensor]:
    """Return the ``max_count`` top-scoring boxes, or all of them, in the form of an NMS result."""
    rows = _best_rows(boxes, scores, max_count)
    return with_scores(boxes if boxes.ndim > 1 else boxes.reshape(0, 0), scores, rows)


def nms_of_top_k(
    nms: Callable[[Tensor, Tensor], Tensor], boxes: Tensor, columns: int, scores: Tensor, max_count: int | None
) -> Tensor:
    """Run ``nms`` on the ``max_count`` top-scoring boxes, and return the kept indices into ``boxes``."""
    if max_count is None:
        return nms(boxes, scores)
    rows = _best_rows(boxes, scores, max_count)
    best = plain_rows("boxes", boxes, columns)[rows]
    if may_skip_dispatch(boxes, scores):
        check_finite(boxes.reshape(-1, columns), columns)
    elif boxes.is_floating_point():  # so that NMS raises for a bad row among the others too, with no extra device sync
        best = torch.where(boxes.isfinite().all(), best, torch.nan)
    try:
        return rows[nms(best, scores[on_device_of(rows, scores)])]
    except ValueError:
        check_finite(boxes.reshape(-1, columns), columns)
        as_scores(to_array(scores), len(boxes))
        raise
