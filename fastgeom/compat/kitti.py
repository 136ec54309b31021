"""The one CUDA function of the KITTI evaluator that OpenPCDet and MMDetection3D share. It needs only NumPy."""

import numpy as np

from fastgeom._inputs.kinds import reading_of
from fastgeom._overlap.dense import box_iou
from fastgeom._shapes.reader import read_set
from fastgeom._typing import Array, ArrayLike, Mode

__all__ = ["rotate_iou_gpu_eval"]


def rotate_iou_gpu_eval(boxes: ArrayLike, query_boxes: ArrayLike, criterion: int = -1, device_id: int = 0) -> Array:
    """Give the float32 (N, K) overlap of (N, 5) boxes and (K, 5) query boxes, with the angle of ``clockwise=False``.

    ``criterion`` -1 gives the IoU, 0 divides the shared area by the **query** box's, 1 divides it by the box's, and any
    other gives the area itself. ``device_id`` has no effect.

    Examples
    --------
    >>> fastgeom.compat.kitti.rotate_iou_gpu_eval([[0, 0, 4, 2, 0]], [[0, 0, 2, 1, 0]], criterion=0)
    array([[1.]], dtype=float32)
    """
    reading = reading_of("IoU", "rotated", clockwise=False)
    first, second = read_set("boxes", boxes, reading).rows, read_set("query_boxes", query_boxes, reading).rows
    if criterion == 0:
        return np.ascontiguousarray(rotate_iou_gpu_eval(second, first, 1).T)
    mode: Mode = "iou" if criterion == -1 else "iof" if criterion == 1 else "intersection"
    return box_iou(first, second, mode=mode, clockwise=False, out=np.empty((len(first), len(second)), np.float32))
