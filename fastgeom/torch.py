"""Twelve rotated-box and LiDAR functions of ``mmcv.ops``, with mmcv 2.2's arguments, shapes and dtypes.

CPU tensors are read without a copy. Tensors that require grad are detached, and bfloat16 is widened to compute.
Tensors on another device go through the CPU. Results have the device of the first argument, and ratios its dtype too.
An area of half tensors is float32, as it may overflow half.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

import fastgeom
from fastgeom._inputs.boxes import as_boxes
from fastgeom._inputs.detections import check_one_per_box
from fastgeom._inputs.kinds import COLUMNS
from fastgeom._inputs.options import choice
from fastgeom._typing import Array, Kind, Mode

__all__ = [
    "batched_nms",
    "box_iou_quadri",
    "box_iou_rotated",
    "boxes_iou3d",
    "boxes_overlap_bev",
    "nms3d",
    "nms3d_normal",
    "nms_quadri",
    "nms_rotated",
    "points_in_boxes_all",
    "points_in_boxes_cpu",
    "points_in_boxes_part",
]


def box_iou_rotated(
    bboxes1: Tensor, bboxes2: Tensor, mode: Mode = "iou", aligned: bool = False, clockwise: bool = True
) -> Tensor:
    """Give the overlap of (N, 5) and (M, 5) boxes, as (N, M), or (N,) when aligned."""
    result = fastgeom.box_iou_rotated(*_two_sets("rotated", bboxes1=bboxes1, bboxes2=bboxes2), mode, aligned, clockwise)
    return _overlap_like(bboxes1, result, mode)


def box_iou_quadri(bboxes1: Tensor, bboxes2: Tensor, mode: Mode = "iou", aligned: bool = False) -> Tensor:
    """Give the overlap of (N, 8) and (M, 8) quadrilaterals, as (N, M), or (N,) when aligned."""
    return _overlap_like(
        bboxes1, fastgeom.box_iou_quadri(*_two_sets("quadri", bboxes1=bboxes1, bboxes2=bboxes2), mode, aligned), mode
    )


def boxes_iou3d(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """Give the (N, M) IoU of (N, 7) and (M, 7) boxes whose z is at the **centre**."""
    return _overlap_like(
        boxes_a, fastgeom.box_iou_3d(*_two_sets("3d", boxes_a=boxes_a, boxes_b=boxes_b), z_origin="center")
    )


def boxes_overlap_bev(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """Give the (N, M) areas that the footprints of (N, 7) and (M, 7) boxes share."""
    result = fastgeom.box_iou_3d(*_two_sets("3d", boxes_a=boxes_a, boxes_b=boxes_b), mode="intersection", bev=True)
    return _tensor_on(boxes_a, result)  # not half, in which an area may overflow


def nms_rotated(
    dets: Tensor, scores: Tensor, iou_threshold: float, labels: Tensor | None = None, clockwise: bool = True
) -> tuple[Tensor, Tensor]:
    """Give the kept (N, 5) boxes with their score as a last column, and their int64 indices."""
    kept = fastgeom.nms_rotated(
        _boxes("rotated", "dets", dets), _array("scores", scores), iou_threshold, _labels(labels), clockwise
    )
    return _with_scores(dets.reshape(-1, COLUMNS["rotated"]), scores, torch.from_numpy(kept))


def nms_quadri(
    dets: Tensor, scores: Tensor, iou_threshold: float, labels: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Give the kept (N, 8) quadrilaterals with their score as a last column, and their int64 indices."""
    kept = fastgeom.nms_quadri(_boxes("quadri", "dets", dets), _array("scores", scores), iou_threshold, _labels(labels))
    return _with_scores(_quad_rows(dets), scores, torch.from_numpy(kept))


def batched_nms(
    boxes: Tensor, scores: Tensor, idxs: Tensor, nms_cfg: Mapping[str, Any] | None, class_agnostic: bool = False
) -> tuple[Tensor, Tensor]:
    """Run :func:`nms_rotated` or :func:`nms_quadri` within each class of ``idxs``.

    ``nms_cfg`` holds the function's name as ``type``, and its arguments. It may also hold ``class_agnostic``,
    ``max_num``, and ``split_thr``, which has no effect. With None the boxes are only sorted by score.
    """
    if nms_cfg is None:
        check_one_per_box("scores", tuple(scores.shape), len(boxes))
        return _with_scores(boxes, scores, scores.argsort(descending=True, stable=True))
    options = dict(nms_cfg)
    functions: dict[str, Any] = {"nms_rotated": nms_rotated, "nms_quadri": nms_quadri}
    name = options.pop("type", "nms")
    function = choice("nms_cfg['type']", getattr(name, "__name__", name), functions)
    labels = None if options.pop("class_agnostic", class_agnostic) else idxs
    max_num = options.pop("max_num", None) or -1
    options.pop("split_thr", None)
    if not {"iou_threshold"} <= set(options) <= {"iou_threshold", "clockwise"}:
        raise ValueError(f"nms_cfg must hold iou_threshold, and no key that {name} lacks, got {sorted(nms_cfg)}")
    dets, kept = function(boxes, scores, labels=labels, **options)
    return (dets[:max_num], kept[:max_num]) if max_num > 0 else (dets, kept)


def nms3d(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """Give the int64 indices of the (N, 7) boxes that NMS on their footprints keeps."""
    return _tensor_on(boxes, fastgeom.nms_3d(*_arrays(boxes=boxes, scores=scores), iou_threshold, bev=True))


def nms3d_normal(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """Do as :func:`nms3d` does, with every yaw taken as 0."""
    rows, ranking = _arrays(boxes=boxes, scores=scores)
    upright = rows.copy()
    upright[..., 6:] = 0
    return _tensor_on(boxes, fastgeom.nms_3d(upright, ranking, iou_threshold, bev=True))


def points_in_boxes_part(points: Tensor, boxes: Tensor) -> Tensor:
    """Give the int32 (B, P) first box, or -1, of (B, P, 3) points in (B, T, 7) boxes whose z is at the **bottom**."""
    return _tensor_on(points, fastgeom.points_in_boxes_part(*_arrays(points=points, boxes=boxes)))


def points_in_boxes_all(points: Tensor, boxes: Tensor) -> Tensor:
    """Give the int32 (B, P, T) mask of (B, P, 3) points in (B, T, 7) boxes whose z is at the **bottom**."""
    return _tensor_on(points, fastgeom.points_in_boxes_all(*_arrays(points=points, boxes=boxes), dtype=np.int32))


def points_in_boxes_cpu(points: Tensor, boxes: Tensor) -> Tensor:
    """Do as :func:`points_in_boxes_all` does."""
    return points_in_boxes_all(points, boxes)


def _array(name: str, tensor: Tensor) -> Array:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name} must be a tensor, got {type(tensor).__name__}; fastgeom itself takes arrays")
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)


def _arrays(**two_tensors: Tensor) -> tuple[Array, Array]:
    first, second = map(_array, two_tensors, two_tensors.values())
    return first, second


def _boxes(kind: Kind, name: str, tensor: Tensor) -> Array:
    """Check boxes here, so that a message has mmcv's name for them."""
    return as_boxes(name, _array(name, tensor), COLUMNS[kind])


def _two_sets(kind: Kind, **two_tensors: Tensor) -> tuple[Array, Array]:
    first, second = (_boxes(kind, *named) for named in two_tensors.items())
    return first, second


def _quad_rows(dets: Tensor) -> Tensor:
    columns = COLUMNS["quadri"]
    return dets.flatten(1)[:, :columns] if dets.numel() else dets.reshape(0, columns)  # less a ring's fifth corner


def _labels(labels: Tensor | tuple[Tensor, ...] | None) -> Any:
    if isinstance(labels, tuple):
        return tuple(_array("labels", part) for part in labels)
    return None if labels is None else _array("labels", labels)


def _tensor_on(given: Tensor, result: Array) -> Tensor:
    return torch.as_tensor(result, device=given.device)


def _overlap_like(given: Tensor, result: Array, mode: Mode = "iou") -> Tensor:
    if mode == "intersection" and given.element_size() < 4:  # an area may overflow half
        return _tensor_on(given, result)
    return torch.as_tensor(result, dtype=given.dtype if given.is_floating_point() else None, device=given.device)


def _with_scores(dets: Tensor, scores: Tensor, kept: Tensor) -> tuple[Tensor, Tensor]:
    kept = kept.to(dets.device)
    return torch.cat([dets.detach()[kept], scores.detach().to(dets.device)[kept, None]], dim=1), kept
