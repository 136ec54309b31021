"""Non-maximum suppression."""

from collections.abc import Mapping
from typing import Any, Final

import torch
from torch import Tensor

from fastgeom._inputs.boxes import as_boxes
from fastgeom._inputs.detections import check_one_per_box, threshold_number
from fastgeom._inputs.kinds import COLUMNS
from fastgeom._inputs.options import choice, integer
from fastgeom._nms import nms_of
from fastgeom.torch._registry import define
from fastgeom.torch._tensors import ROWS, check_tensor, rotated_rows, to_array, to_tensor

Labels = Tensor | tuple[Tensor, ...] | None


def nms_rotated(
    dets: Tensor, scores: Tensor, iou_threshold: float, labels: Labels = None, clockwise: bool = True
) -> tuple[Tensor, Tensor]:
    """Give the kept (N, 5) boxes with their score as a last column, and their int64 indices."""
    return _nms("dets", dets, scores, iou_threshold, labels, rotated_rows(clockwise))


def nms_quadri(dets: Tensor, scores: Tensor, iou_threshold: float, labels: Labels = None) -> tuple[Tensor, Tensor]:
    """Give the kept (N, 8) quadrilaterals with their score as a last column, and their int64 indices."""
    return _nms("dets", dets, scores, iou_threshold, labels, "quadri")


def batched_nms(
    boxes: Tensor, scores: Tensor, idxs: Tensor, nms_cfg: Mapping[str, Any] | None, class_agnostic: bool = False
) -> tuple[Tensor, Tensor]:
    """Run :func:`nms_rotated` or :func:`nms_quadri` within each class of ``idxs``.

    ``nms_cfg`` holds the function's name as ``type``, and its arguments. It may also hold ``class_agnostic``,
    ``max_num``, and ``split_thr``, which has no effect. With None the boxes are only sorted by score.
    """
    if nms_cfg is None:
        check_tensor("boxes", boxes)
        check_tensor("scores", scores)
        result: tuple[Tensor, Tensor] = _SORT(boxes, scores)
        return result
    options = dict(nms_cfg)
    name = options.pop("type", "nms")
    name = name if isinstance(name, str) else getattr(name, "__name__", name)
    rows = choice("nms_cfg['type']", name, {"nms_rotated": "rotated", "nms_quadri": "quadri"})
    labels = None if options.pop("class_agnostic", class_agnostic) else idxs
    max_num = options.pop("max_num", None) or -1
    options.pop("split_thr", None)
    if rows == "rotated":
        rows = rotated_rows(options.pop("clockwise", True))
    if list(options) != ["iou_threshold"]:
        raise ValueError(f"nms_cfg must hold iou_threshold, and no key that {name} lacks, got {sorted(nms_cfg)}")
    max_keep = integer("nms_cfg['max_num']", max_num, 1) if max_num > 0 else None
    return _nms("boxes", boxes, scores, options["iou_threshold"], labels, rows, max_keep)


def nms3d(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """Give the int64 indices of the (N, 7) boxes that NMS on their footprints keeps."""
    return _nms("boxes", boxes, scores, iou_threshold, None, "bev")[1]


def nms3d_normal(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """Do as :func:`nms3d` does, with every yaw taken as 0."""
    check_tensor("boxes", boxes)
    return nms3d(torch.cat([boxes[..., :6], torch.zeros_like(boxes[..., 6:])], -1), scores, iou_threshold)


def _nms(
    name: str, boxes: Tensor, scores: Tensor, threshold: Any, labels: Labels, rows: str, max_keep: int | None = None
) -> tuple[Tensor, Tensor]:
    check_tensor(name, boxes)
    check_tensor("scores", scores)
    parts = [] if labels is None else list(labels) if isinstance(labels, tuple) else [labels]
    for part in parts:
        check_tensor("labels", part)
    if not isinstance(threshold, float):
        threshold = threshold_number("iou_threshold", threshold)
    result: tuple[Tensor, Tensor] = _NMS(boxes, scores, parts, threshold, name, rows, max_keep)
    return result


def _real(
    boxes: Tensor, scores: Tensor, labels: list[Tensor], threshold: float, name: str, rows: str, max_keep: int | None
) -> tuple[Tensor, Tensor]:
    kind, layout = ROWS[rows]
    columns, parts = COLUMNS[kind], tuple(map(to_array, labels))
    array, groups = as_boxes(name, to_array(boxes), columns), parts[0] if len(parts) == 1 else parts or None
    kept: Any = nms_of(array, columns, layout, to_array(scores), threshold, groups, "iou", max_keep, False, None)
    flat = boxes.flatten(1)[:, :columns] if len(array) else boxes.reshape(0, columns)  # less a ring's fifth corner
    return _with_scores(flat, scores, to_tensor(kept, boxes))


def _fake(
    boxes: Tensor, scores: Tensor, labels: list[Tensor], threshold: float, name: str, rows: str, max_keep: int | None
) -> tuple[Tensor, Tensor]:
    return _fake_results(boxes, scores, torch.library.get_ctx().new_dynamic_size(), COLUMNS[ROWS[rows][0]])


def _real_sort(boxes: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
    check_one_per_box("scores", tuple(scores.shape), len(boxes))
    return _with_scores(boxes, scores, scores.argsort(descending=True, stable=True).to(boxes.device))


def _fake_sort(boxes: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
    return _fake_results(boxes, scores, boxes.shape[0], boxes.shape[-1])


def _with_scores(boxes: Tensor, scores: Tensor, kept: Tensor) -> tuple[Tensor, Tensor]:
    return torch.cat([boxes.detach()[kept], scores.detach().to(boxes.device)[kept, None]], dim=1), kept


def _fake_results(boxes: Tensor, scores: Tensor, count: Any, columns: int) -> tuple[Tensor, Tensor]:
    dtype = torch.promote_types(boxes.dtype, scores.dtype)
    return boxes.new_empty((count, columns + 1), dtype=dtype), boxes.new_empty((count,), dtype=torch.int64)


_NMS: Final = define(
    "nms(Tensor boxes, Tensor scores, Tensor[] labels, float threshold, str name, str rows, int? max_keep)"
    " -> (Tensor, Tensor)",
    _real,
    _fake,
)
_SORT: Final = define("sort_by_score(Tensor boxes, Tensor scores) -> (Tensor, Tensor)", _real_sort, _fake_sort)
