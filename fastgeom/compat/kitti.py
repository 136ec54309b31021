"""A NumPy replacement for the CUDA function in the KITTI evaluator of OpenPCDet and MMDetection3D."""

import numpy as np

from fastgeom._inputs.kinds import spec_of
from fastgeom._overlap.dense import box_iou
from fastgeom._shapes.reader import read_set
from fastgeom._typing import Array, ArrayLike, Mode

__all__ = ["rotate_iou_gpu_eval"]


def rotate_iou_gpu_eval(boxes: ArrayLike, query_boxes: ArrayLike, criterion: int = -1, device_id: int = 0) -> Array:
    """Compute the pairwise overlap of rotated boxes for the KITTI evaluator, on the CPU.

    Parameters
    ----------
    boxes, query_boxes : array_like, shapes (N, 5) and (K, 5)
        Rows of ``cx, cy, w, h, angle``. Angles are in radians, with the sign of ``clockwise=False``.
    criterion : int
        -1 for the IoU, 0 for the intersection over the **query** box's area, 1 for the intersection over the box's
        area, and anything else for the intersection area.
    device_id : int
        Ignored.

    Returns
    -------
    ndarray of float32, shape (N, K)

    Examples
    --------
    >>> fastgeom.compat.kitti.rotate_iou_gpu_eval([[0, 0, 4, 2, 0]], [[0, 0, 2, 1, 0]], criterion=0)
    array([[1.]], dtype=float32)
    """
    spec = spec_of("iou", "rotated", clockwise=False)
    first, second = read_set("boxes", boxes, spec).rows, read_set("query_boxes", query_boxes, spec).rows
    if criterion == 0:
        return np.ascontiguousarray(rotate_iou_gpu_eval(second, first, 1).T)
    mode: Mode = "iou" if criterion == -1 else "iof" if criterion == 1 else "intersection"
    return box_iou(first, second, mode=mode, clockwise=False, out=np.empty((len(first), len(second)), np.float32))
