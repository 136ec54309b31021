"""Overlaps, NMS and points in boxes, under OpenPCDet's names."""

from typing import Any, Final

import numpy as np
from torch import Tensor

import fastgeom
from fastgeom._inputs.arrays import length_of
from fastgeom.compat.mmcv._nms import limit_of, nms3d, nms3d_normal
from fastgeom.compat.mmcv._points import search
from fastgeom.torch._detections import among_best
from fastgeom.torch._lenient import CENTRED, FOOTPRINT
from fastgeom.torch._tensors import finite_3d_boxes, from_array, on_device_of, to_array, to_tensor
from fastgeom.torch._tolerant_overlap import iou_of_3d_boxes
from fastgeom.torch._tracing import may_skip_dispatch

# What OpenPCDet adds to each side face, in metres.
_CPU_MARGIN: Final = 1e-2
GPU_MARGIN: Final = 1e-5


def boxes_bev_iou_cpu(boxes_a: Any, boxes_b: Any) -> Any:
    """Do as :func:`boxes_iou_bev` does. If ``boxes_b`` is a NumPy array, the result is one, of float32."""
    result = boxes_iou_bev(from_array("boxes_a", boxes_a), from_array("boxes_b", boxes_b))
    return to_array(result.float()) if isinstance(boxes_b, np.ndarray) else result


def boxes_iou_bev(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """Give the (N, M) IoU of the footprints of (N, 7) and (M, 7) boxes."""
    return iou_of_3d_boxes(boxes_a, boxes_b, FOOTPRINT, False)


def boxes_iou3d_gpu(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """Give the (N, M) IoU of (N, 7) and (M, 7) boxes."""
    return iou_of_3d_boxes(boxes_a, boxes_b, CENTRED, False)


def paired_boxes_iou3d_gpu(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """Give the (N,) IoU of box i with box i."""
    return iou_of_3d_boxes(boxes_a, boxes_b, CENTRED, True)


def boxes_aligned_iou3d_gpu(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """Give the IoU of box i with box i, with OpenPCDet's shape of (N, 1)."""
    return iou_of_3d_boxes(boxes_a, boxes_b, CENTRED, True)[..., None]


def nms_gpu(
    boxes: Tensor, scores: Tensor, thresh: float, pre_maxsize: int | None = None, **kwargs: Any
) -> tuple[Tensor, None]:
    """Give the int64 indices that NMS on the footprints keeps, and None. Only the ``pre_maxsize`` best take part."""
    most = limit_of("pre_maxsize", pre_maxsize)
    return among_best(lambda rows, best: nms3d(rows, best, thresh), boxes, 7, scores, most), None


def nms_normal_gpu(boxes: Tensor, scores: Tensor, thresh: float, **kwargs: Any) -> tuple[Tensor, None]:
    """Do as :func:`nms_gpu` does, with every heading taken as 0."""
    return nms3d_normal(boxes, scores, thresh), None


def points_in_boxes_cpu(points: Any, boxes: Any) -> Any:
    """Give the int32 **(T, P)** mask of (P, 3) points in (T, 7) boxes, with each side face moved out by 1 cm.

    If ``boxes`` is a NumPy array, the result is one.
    """
    if (
        isinstance(points, Tensor)
        and isinstance(boxes, Tensor)
        and points.ndim < 3
        and not may_skip_dispatch(points, boxes)
    ):
        return on_device_of(search(points, boxes, first_only=False, z_is_centre=True, side_margin=_CPU_MARGIN).T, boxes)
    cloud, rows = (to_array(one) if isinstance(one, Tensor) else one for one in (points, boxes))
    cloud, rows = (one if length_of(one) != 0 else [] for one in (cloud, rows))  # an empty set may have any width
    if np.ndim(cloud) > 2:
        raise ValueError(f"points must have shape (p, 3), got {np.shape(cloud)}")
    margin = _CPU_MARGIN, _CPU_MARGIN, 0
    offsets, indices = fastgeom.points_in_boxes_indices(cloud, finite_3d_boxes(rows), z_origin="center", margin=margin)
    mask = np.zeros((len(rows), len(cloud)), np.int32)
    mask[np.repeat(np.arange(len(rows)), np.diff(offsets)), indices] = 1
    return to_tensor(mask, boxes) if isinstance(boxes, Tensor) else mask


def points_in_boxes_gpu(points: Tensor, boxes: Tensor) -> Tensor:
    """Give the int32 (B, P) first box, or -1, of (B, P, 3) points in (B, T, 7) boxes, with side faces 0.01 mm out."""
    return search(points, boxes, first_only=True, z_is_centre=True, side_margin=GPU_MARGIN)
