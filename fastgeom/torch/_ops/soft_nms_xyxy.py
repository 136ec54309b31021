"""Soft-NMS of axis-aligned boxes, by mmcv's rules. It returns the boxes with their new scores, and their indices."""

from typing import Any, Final

import numpy as np
import torch
from torch import Tensor

import fastgeom
from fastgeom._inputs.detections import as_flat_column
from fastgeom._suppression.soft_nms import check_not_negative
from fastgeom.torch._library import define
from fastgeom.torch._tensors import (
    dtype_on,
    exact_rows,
    label_codes,
    to_array,
    to_tensor,
)
from fastgeom.torch._xyxy import IF_ROTATED, as_shapes, check_finite


def _default(
    boxes: Tensor,
    scores: Tensor,
    labels: list[Tensor],
    threshold: float,
    sigma: float,
    min_score: float,
    method: Any,
    offset: int,
) -> tuple[Tensor, Tensor]:
    boxes, scores = exact_rows("boxes", boxes, 4, IF_ROTATED), as_flat_column(scores)
    if offset:
        check_finite(boxes, 4)
    rows, given = to_array(as_shapes("boxes", boxes, 4, offset)), to_array(scores)
    groups = label_codes("idxs", labels, len(boxes))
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


def _fake(boxes: Tensor, scores: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    count = torch.library.get_ctx().new_dynamic_size()
    dtype = torch.promote_types(boxes.dtype, dtype_on(_new_dtype(scores), boxes))
    return boxes.new_empty((count, 5), dtype=dtype), boxes.new_empty((count,), dtype=torch.int64)


SOFT_NMS_XYXY: Final = define(
    "soft_nms_xyxy(Tensor boxes, Tensor scores, Tensor[] labels, float threshold, float sigma, float min_score,"
    " str method, int offset) -> (Tensor, Tensor)",
    _fake,
    _default,
)
