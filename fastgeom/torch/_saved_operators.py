"""The operators that only saved models call. Each is a wrapper around those in ``_ops``."""

from typing import Any, Final

from torch import Tensor

from fastgeom._inputs.kinds import spec_of
from fastgeom.torch._detections import nms_of_shapes, nms_of_xyxy, sort_by_score
from fastgeom.torch._lenient import ANTICLOCKWISE, CENTRED, FOOTPRINT, QUADRI, ROTATED, lenient_rows
from fastgeom.torch._library import define_composite
from fastgeom.torch._tolerant_overlap import iou_with_gradients, overlap, overlap_xyxy

_SPECS: Final = {
    "rotated": ROTATED,
    "anticlockwise": ANTICLOCKWISE,
    "quadri": QUADRI,
    "bottom": spec_of("iou", "3d"),
    "center": CENTRED,
    "bev": FOOTPRINT,
}


def _overlap(first: Tensor, second: Tensor, name1: str, name2: str, rows: str, mode: str, aligned: bool) -> Tensor:
    if rows == "quadri":
        first, second = lenient_rows(name1, first, 8), lenient_rows(name2, second, 8)
    return overlap(first, second, (name1, name2), _SPECS[rows], mode, aligned)


def _overlap_grad(first: Tensor, second: Tensor, name1: str, name2: str, rows: str, mode: str) -> Any:
    return iou_with_gradients(first, second, (name1, name2), _SPECS[rows], mode)


def _nms(
    boxes: Tensor, scores: Tensor, labels: list[Tensor], threshold: float, name: str, rows: str, *options: Any
) -> Any:
    return nms_of_shapes(name, boxes, scores, threshold, tuple(labels), _SPECS[rows], *options)


def _nms_xyxy(boxes: Tensor, scores: Tensor, labels: list[Tensor], *options: Any) -> Any:
    return nms_of_xyxy(boxes, scores, tuple(labels), *options)


def _sort_by_score(boxes: Tensor, scores: Tensor, most: int | None = None, columns: int = 0) -> Any:
    return sort_by_score(boxes, scores, most)


define_composite(
    "overlap(Tensor first, Tensor second, str name1, str name2, str rows, str mode, bool aligned) -> Tensor", _overlap
)
define_composite(
    "overlap_grad(Tensor first, Tensor second, str name1, str name2, str rows, str mode) -> (Tensor, Tensor, Tensor)",
    _overlap_grad,
)
define_composite(
    "overlap_xyxy(Tensor first, Tensor second, int columns, str mode, bool aligned, int offset) -> Tensor", overlap_xyxy
)
define_composite(
    "nms(Tensor boxes, Tensor scores, Tensor[] labels, float threshold, str name, str rows, int? max_keep,"
    " str labels_name='labels') -> (Tensor, Tensor)",
    _nms,
)
define_composite(
    "nms_xyxy(Tensor boxes, Tensor scores, Tensor[] labels, int columns, float threshold, int offset,"
    " float score_threshold, int? max_keep) -> (Tensor, Tensor)",
    _nms_xyxy,
)
define_composite(
    "sort_by_score(Tensor boxes, Tensor scores, int? most=None, int columns=0) -> (Tensor, Tensor)", _sort_by_score
)
