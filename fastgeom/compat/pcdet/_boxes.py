"""Overlaps, NMS and points in boxes, under OpenPCDet's names."""

from typing import Any, Final

import numpy as np
from torch import Tensor

import fastgeom
from fastgeom._inputs.arrays import length_of
from fastgeom.compat.mmcv._nms import limit_of, nms3d, nms3d_normal
from fastgeom.compat.mmcv._points import search
from fastgeom.torch._detections import nms_of_top_k
from fastgeom.torch._lenient import CENTRED, FOOTPRINT
from fastgeom.torch._tensors import finite_3d_boxes, from_array, on_device_of, to_array, to_tensor
from fastgeom.torch._tolerant_overlap import iou_of_3d_boxes
from fastgeom.torch._tracing import may_skip_dispatch

# What OpenPCDet adds to each side face, in metres.
_CPU_MARGIN: Final = 1e-2
GPU_MARGIN: Final = 1e-5


def boxes_bev_iou_cpu(boxes_a: Any, boxes_b: Any) -> Any:
    """Compute the pairwise IoU of 3D boxes in bird's-eye view, from tensors or NumPy arrays.

    Parameters
    ----------
    boxes_a, boxes_b : Tensor or ndarray, shapes (N, 7) and (M, 7)
        Rows of ``x, y, z, dx, dy, dz, heading``, with z at the centre and the heading in radians.

    Returns
    -------
    Tensor or ndarray, shape (N, M)
        A float32 NumPy array if ``boxes_b`` is a NumPy array.
    """
    result = boxes_iou_bev(from_array("boxes_a", boxes_a), from_array("boxes_b", boxes_b))
    return to_array(result.float()) if isinstance(boxes_b, np.ndarray) else result


def boxes_iou_bev(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """Compute the pairwise IoU of 3D boxes in bird's-eye view.

    Parameters
    ----------
    boxes_a, boxes_b : Tensor, shapes (N, 7) and (M, 7)
        Rows of ``x, y, z, dx, dy, dz, heading``, with z at the centre and the heading in radians.

    Returns
    -------
    Tensor, shape (N, M)
    """
    return iou_of_3d_boxes(boxes_a, boxes_b, FOOTPRINT, False)


def boxes_iou3d_gpu(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """Compute the pairwise 3D IoU of yaw-only boxes.

    Parameters
    ----------
    boxes_a, boxes_b : Tensor, shapes (N, 7) and (M, 7)
        Rows of ``x, y, z, dx, dy, dz, heading``, with z at the centre and the heading in radians.

    Returns
    -------
    Tensor, shape (N, M)
    """
    return iou_of_3d_boxes(boxes_a, boxes_b, CENTRED, False)


def paired_boxes_iou3d_gpu(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """Compute the 3D IoU of each pair ``boxes_a[i]``, ``boxes_b[i]``.

    Parameters
    ----------
    boxes_a, boxes_b : Tensor, shape (N, 7)
        Rows of ``x, y, z, dx, dy, dz, heading``, with z at the centre and the heading in radians.

    Returns
    -------
    Tensor, shape (N,)
    """
    return iou_of_3d_boxes(boxes_a, boxes_b, CENTRED, True)


def boxes_aligned_iou3d_gpu(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """Compute the 3D IoU of each pair ``boxes_a[i]``, ``boxes_b[i]``, as a column.

    Parameters
    ----------
    boxes_a, boxes_b : Tensor, shape (N, 7)
        Rows of ``x, y, z, dx, dy, dz, heading``, with z at the centre and the heading in radians.

    Returns
    -------
    Tensor, shape (N, 1)
    """
    return iou_of_3d_boxes(boxes_a, boxes_b, CENTRED, True)[..., None]


def nms_gpu(
    boxes: Tensor, scores: Tensor, thresh: float, pre_maxsize: int | None = None, **kwargs: Any
) -> tuple[Tensor, None]:
    """Run NMS on 3D boxes in bird's-eye view.

    Parameters
    ----------
    boxes : Tensor, shape (N, 7)
        Rows of ``x, y, z, dx, dy, dz, heading``, with z at the centre and the heading in radians.
    scores : Tensor, shape (N,)
    thresh : float
        The IoU above which a box is suppressed.
    pre_maxsize : int, optional
        Only consider this many top-scoring boxes.
    **kwargs
        Ignored.

    Returns
    -------
    tuple
        The int64 indices of the kept boxes by descending score, and None, as in OpenPCDet.
    """
    max_count = limit_of("pre_maxsize", pre_maxsize)
    return nms_of_top_k(lambda rows, best: nms3d(rows, best, thresh), boxes, 7, scores, max_count), None


def nms_normal_gpu(boxes: Tensor, scores: Tensor, thresh: float, **kwargs: Any) -> tuple[Tensor, None]:
    """Run NMS on 3D boxes in bird's-eye view, treating them as axis-aligned.

    ``boxes`` is (N, 7), and its heading is ignored, as are ``kwargs``. ``scores`` is (N,), and ``thresh`` is the IoU
    threshold. Returns the int64 indices of the kept boxes by descending score, and None, as in OpenPCDet.
    """
    return nms3d_normal(boxes, scores, thresh), None


def points_in_boxes_cpu(points: Any, boxes: Any) -> Any:
    """Return a mask of which points lie in each 3D box. As in OpenPCDet, the side faces are moved out by 1 cm.

    Parameters
    ----------
    points : Tensor or ndarray, shape (P, 3)
        In metres.
    boxes : Tensor or ndarray, shape (T, 7)
        Rows of ``x, y, z, dx, dy, dz, heading``, with z at the centre and the heading in radians.

    Returns
    -------
    Tensor or ndarray of int32, shape (T, P)
        Note that **boxes come first**. It is a NumPy array if ``boxes`` is one.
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
    """Return the index of the first 3D box that contains each point, or -1.

    As in OpenPCDet, the side faces are moved out by 0.01 mm.

    Parameters
    ----------
    points : Tensor, shape (B, P, 3)
        In metres.
    boxes : Tensor, shape (B, T, 7)
        Rows of ``x, y, z, dx, dy, dz, heading``, with z at the centre and the heading in radians.

    Returns
    -------
    Tensor of int32, shape (B, P)
    """
    return search(points, boxes, first_only=True, z_is_centre=True, side_margin=GPU_MARGIN)
