"""NMS and Soft-NMS of boxes given as ``x1, y1, x2, y2``, with or without an angle."""

import functools
from collections.abc import Callable
from typing import Any, Final, TypeVar, cast

import numpy as np
import torch
from torch import Tensor

import fastgeom
from fastgeom._inputs.boxes import as_boxes
from fastgeom._inputs.detections import as_flat_column
from fastgeom._inputs.options import choice, integer
from fastgeom._typing import Array
from fastgeom.torch._detections import (
    Labels,
    among_best,
    as_float,
    fake_results,
    label_codes,
    label_parts,
    most_kept,
    unturned,
    with_scores,
)
from fastgeom.torch._registry import define
from fastgeom.torch._tensors import check_tensor, dtype_on, exact_rows, from_array, to_array, to_tensor
from fastgeom.torch._xyxy import corners_of

_Function = TypeVar("_Function", bound=Callable[..., Any])
_METHODS: Final = dict.fromkeys(["naive", "linear", "gaussian"])
_IF_ROTATED: Final = "; other shapes need nms_rotated or nms_quadri, which batched_nms takes as nms_cfg['type']"


def _also_for_arrays(function: _Function) -> _Function:
    """As in mmcv, take and give NumPy arrays too, and take the threshold by its old name, ``iou_thr``."""

    @functools.wraps(function)
    def wrapper(boxes: Any, scores: Any, *arguments: Any, **options: Any) -> Any:
        tensors = from_array("boxes", boxes), from_array("scores", scores)
        dets, kept = function(*tensors, *arguments, **with_new_names(options))
        return (dets.numpy(), kept.numpy()) if isinstance(boxes, np.ndarray) else (dets, kept)

    return cast(_Function, wrapper)


def with_new_names(options: dict[str, Any]) -> dict[str, Any]:
    if "iou_thr" in options and "iou_threshold" not in options:
        return {"iou_threshold" if name == "iou_thr" else name: value for name, value in options.items()}
    return options


@_also_for_arrays
def nms(
    boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int = 0, score_threshold: float = 0, max_num: int = -1
) -> tuple[Tensor, Tensor]:
    """Give the kept (N, 4) upright boxes ``x1, y1, x2, y2`` with their score as a last column, and their int64 indices.

    ``offset`` is as in :func:`bbox_overlaps`. If ``score_threshold`` is positive, only scores above it count. If
    ``max_num`` is positive, at most so many are kept. NumPy arrays give NumPy arrays.
    """
    return suppress_xyxy(boxes, scores, None, iou_threshold, offset, score_threshold, max_num)


@_also_for_arrays
def soft_nms(
    boxes: Tensor,
    scores: Tensor,
    iou_threshold: float = 0.3,
    sigma: float = 0.5,
    min_score: float = 1e-3,
    method: str = "linear",
    offset: int = 0,
) -> tuple[Tensor, Tensor]:
    """Do as :func:`fastgeom.soft_nms` does, for the boxes of :func:`nms`. The result's last column is the new score.

    ``method`` may also be ``"naive"``, which sets a score to 0. As in mmcv, the best box is kept whatever its score.
    """
    return decay_xyxy(boxes, scores, None, iou_threshold, sigma, min_score, method, offset)


def nms_bev(
    boxes: Tensor, scores: Tensor, thresh: float, pre_max_size: int | None = None, post_max_size: int | None = None
) -> Tensor:
    """Give the int64 indices that NMS keeps of the (N, 5) boxes of :func:`boxes_iou_bev`.

    Only the ``pre_max_size`` best boxes take part, and at most ``post_max_size`` are kept.
    """
    check_tensor("boxes", boxes)
    check_tensor("scores", scores)
    options: tuple[Any, ...] = [], 5, as_float("thresh", thresh), 0, 0.0, None
    kept = among_best(lambda *best: _NMS_XYXY(*best, *options)[1], boxes, 5, scores, "pre_max_size", pre_max_size)
    return kept[:post_max_size]


def nms_normal_bev(boxes: Tensor, scores: Tensor, thresh: float) -> Tensor:
    """Do as :func:`nms_bev` does, with every angle taken as 0."""
    return nms_bev(unturned(boxes, 4), scores, thresh)


def suppress_xyxy(
    boxes: Tensor,
    scores: Tensor,
    labels: Labels,
    iou_threshold: float,
    offset: int,
    score_threshold: float,
    max_num: int | None,
) -> tuple[Tensor, Tensor]:
    check_tensor("boxes", boxes)
    check_tensor("scores", scores)
    threshold, least = as_float("iou_threshold", iou_threshold), as_float("score_threshold", score_threshold)
    options = threshold, integer("offset", offset, 0, 1), least, most_kept(max_num)
    result: tuple[Tensor, Tensor] = _NMS_XYXY(boxes, scores, label_parts("idxs", labels), 4, *options)
    return result


def decay_xyxy(
    boxes: Tensor,
    scores: Tensor,
    labels: Labels,
    iou_threshold: float,
    sigma: float,
    min_score: float,
    method: str,
    offset: int,
) -> tuple[Tensor, Tensor]:
    check_tensor("boxes", boxes)
    check_tensor("scores", scores)
    choice("method", method, _METHODS)
    numbers = as_float("iou_threshold", iou_threshold), as_float("sigma", sigma), as_float("min_score", min_score)
    options = *numbers, method, integer("offset", offset, 0, 1)
    result: tuple[Tensor, Tensor] = _SOFT_NMS_XYXY(boxes, scores, label_parts("idxs", labels), *options)
    return result


def _quadrilaterals(boxes: Tensor, offset: int) -> Array:
    return corners_of(as_boxes("boxes", to_array(boxes), boxes.shape[1]), offset)


def _real(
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
    quads, groups = _quadrilaterals(boxes, offset), label_codes("idxs", labels, len(boxes))
    kept = fastgeom.nms_quadri(quads, to_array(scores), threshold, groups, max_keep=max_keep)
    if score_threshold > 0:  # no box depends on a worse one, so the filter may come last
        kept = kept[to_array(as_flat_column(scores) > score_threshold)[kept]]
    return with_scores(boxes, scores, to_tensor(kept, boxes))


def _fake(boxes: Tensor, scores: Tensor, labels: list[Tensor], columns: int, *_: Any) -> tuple[Tensor, Tensor]:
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
    quads, given, groups = _quadrilaterals(boxes, offset), to_array(scores), label_codes("idxs", labels, len(boxes))
    if method == "naive":  # plain NMS sets the scores, and a threshold of 1 then lowers no more of them
        winners = fastgeom.nms_quadri(quads, given, threshold, groups)
        given, method, threshold = np.zeros_like(given), "linear", 1
        given[winners] = to_array(scores)[winners]
    kept, new_scores = fastgeom.soft_nms(
        quads,
        given,
        kind="quadri",
        method=method,
        sigma=sigma,
        iou_threshold=threshold,
        min_score=min_score,
        labels=groups,
    )
    if len(given) and not len(kept):
        kept = np.argmax(to_array(scores), keepdims=True).astype(np.int64)
        new_scores = to_array(scores)[kept]
    rows = to_tensor(kept, boxes)
    return torch.cat([boxes.detach()[rows], to_tensor(new_scores, boxes, _new_dtype(scores))[:, None]], dim=1), rows


def _new_dtype(scores: Tensor) -> torch.dtype:
    return scores.dtype if scores.is_floating_point() else dtype_on(torch.float64, scores)


def _fake_soft(boxes: Tensor, scores: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    return fake_results(boxes, scores.new_empty(0, dtype=_new_dtype(scores)), 4)


_NMS_XYXY: Final = define(
    "nms_xyxy(Tensor boxes, Tensor scores, Tensor[] labels, int columns, float threshold, int offset,"
    " float score_threshold, int? max_keep) -> (Tensor, Tensor)",
    _real,
    _fake,
)
_SOFT_NMS_XYXY: Final = define(
    "soft_nms_xyxy(Tensor boxes, Tensor scores, Tensor[] labels, float threshold, float sigma, float min_score,"
    " str method, int offset) -> (Tensor, Tensor)",
    _real_soft,
    _fake_soft,
)
