"""Non-maximum suppression of rotated boxes, quadrilaterals and 3D boxes."""

from typing import Any, Final

from torch import Tensor

from fastgeom._inputs.detections import as_set
from fastgeom._inputs.kinds import COLUMNS
from fastgeom._nms import nms_of
from fastgeom.torch._detections import Labels, as_float, fake_results, label_codes, label_parts, unturned, with_scores
from fastgeom.torch._registry import define
from fastgeom.torch._tensors import (
    ROWS,
    check_tensor,
    lenient_rows,
    rotated_rows,
    to_array,
    to_tensor,
    warn_if_polygons,
)


def nms_rotated(
    dets: Tensor, scores: Tensor, iou_threshold: float, labels: Labels = None, clockwise: bool = True
) -> tuple[Tensor, Tensor]:
    """Give the kept (N, 5) boxes with their score as a last column, and their int64 indices."""
    return suppress("dets", dets, scores, iou_threshold, labels, rotated_rows(clockwise))


def nms_quadri(dets: Tensor, scores: Tensor, iou_threshold: float, labels: Labels = None) -> tuple[Tensor, Tensor]:
    """Give the kept (N, 8) quadrilaterals with their score as a last column, and their int64 indices."""
    return suppress("dets", dets, scores, iou_threshold, labels, "quadri")


def nms3d(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """Give the int64 indices of the (N, 7) boxes that NMS on their footprints keeps."""
    return suppress("boxes", boxes, scores, iou_threshold, None, "bev")[1]


def nms3d_normal(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """Do as :func:`nms3d` does, with every yaw taken as 0."""
    return nms3d(unturned(boxes, 6), scores, iou_threshold)


def suppress(
    name: str,
    boxes: Tensor,
    scores: Tensor,
    threshold: Any,
    labels: Labels,
    rows: str,
    max_keep: int | None = None,
    labels_name: str = "labels",
) -> tuple[Tensor, Tensor]:
    check_tensor(name, boxes)
    check_tensor("scores", scores)
    threshold, parts = as_float("iou_threshold", threshold), label_parts(labels_name, labels)
    result: tuple[Tensor, Tensor] = _NMS(boxes, scores, parts, threshold, name, rows, max_keep, labels_name)
    return result


def _returned_columns(boxes: Tensor, rows: str) -> int:
    """As in mmcv, the 2D kinds ignore trailing columns, and give them back."""
    columns = COLUMNS[ROWS[rows][0]]
    return max(boxes.shape[1], columns) if boxes.ndim == 2 and rows != "bev" else columns


def _real(
    boxes: Tensor,
    scores: Tensor,
    labels: list[Tensor],
    threshold: float,
    name: str,
    rows: str,
    max_keep: int | None,
    labels_name: str = "labels",
) -> tuple[Tensor, Tensor]:
    (kind, layout), width = ROWS[rows], _returned_columns(boxes, rows)
    columns = COLUMNS[kind]
    if kind == "quadri":
        warn_if_polygons(name, boxes)
    array = as_set(name, to_array(lenient_rows(name, boxes, columns, width > columns)), columns)
    groups = label_codes(labels_name, labels, len(array))
    kept: Any = nms_of(array, columns, layout, to_array(scores), threshold, groups, "iou", max_keep, False, None)
    flat = boxes.flatten(1)[:, :width] if len(array) else boxes.reshape(0, width)  # less a ring's fifth corner
    return with_scores(flat, scores, to_tensor(kept, boxes))


def _fake(
    boxes: Tensor, scores: Tensor, labels: list[Tensor], threshold: float, name: str, rows: str, *_: Any
) -> tuple[Tensor, Tensor]:
    return fake_results(boxes, scores, _returned_columns(boxes, rows))


_NMS: Final = define(
    "nms(Tensor boxes, Tensor scores, Tensor[] labels, float threshold, str name, str rows, int? max_keep,"
    " str labels_name='labels') -> (Tensor, Tensor)",
    _real,
    _fake,
)
