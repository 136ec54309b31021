"""NMS of rotated boxes, quadrilaterals and 3D boxes."""

from typing import Any, Final

from torch import Tensor

from fastgeom._shapes.reader import read_set
from fastgeom._suppression.nms import nms_of
from fastgeom.torch._mmcv_operators.rows import ROWS, lenient_rows
from fastgeom.torch._mmcv_operators.sorting import fake_results, with_gradient, with_scores
from fastgeom.torch._registry import define
from fastgeom.torch._tensors import Labels, as_float, check_tensor, label_codes, label_parts, to_array, to_tensor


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
    dets, kept = _NMS(boxes, scores, parts, threshold, name, rows, max_keep, labels_name)
    return with_gradient(dets, kept, boxes, scores)


def _returned_columns(boxes: Tensor, rows: str) -> int:
    """As in mmcv, the 2D kinds ignore a trailing column, and give it back."""
    columns = ROWS[rows].kind.row.columns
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
    if rows == "rotated" and boxes.shape[1:] == (8,):  # mmrotate's Gliding Vertex sends its quadrilaterals here
        rows = "quadri"
    reading, width = ROWS[rows], _returned_columns(boxes, rows)
    columns = reading.kind.row.columns
    array = read_set(name, to_array(lenient_rows(name, boxes, columns, width > columns)), reading).rows
    groups = label_codes(labels_name, labels, len(array))
    kept: Any = nms_of(array, reading, to_array(scores), threshold, groups, "iou", max_keep, False, None)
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
