"""mmcv's IoU operators that are not meant for losses."""

from torch import Tensor

from fastgeom._inputs.kinds import MODES
from fastgeom._inputs.options import choice, flag, integer
from fastgeom._typing import Mode
from fastgeom.torch._lenient import CENTRED, FOOTPRINT, QUADRI, lenient_rows, rotated_spec
from fastgeom.torch._tolerant_overlap import iou_of_3d_boxes, overlap, overlap_xyxy


def box_iou_rotated(
    bboxes1: Tensor, bboxes2: Tensor, mode: Mode = "iou", aligned: bool = False, clockwise: bool = True
) -> Tensor:
    """Compute the pairwise IoU of rotated boxes. It is not differentiable.

    Parameters
    ----------
    bboxes1, bboxes2 : Tensor, shapes (N, 5) and (M, 5)
        Rows of ``cx, cy, w, h, angle``, with the angle in radians.
    mode : str
        ``"iou"``, or ``"iof"`` for the intersection over the area of the first box.
    aligned : bool
        If True, compare ``bboxes1[i]`` with ``bboxes2[i]`` only, instead of all pairs.
    clockwise : bool
        Whether a positive angle is clockwise, in an image whose y axis points down.

    Returns
    -------
    Tensor, shape (N, M), or (N,) if aligned
    """
    first, second = lenient_rows("bboxes1", bboxes1, 5), lenient_rows("bboxes2", bboxes2, 5)
    return overlap(first, second, ("bboxes1", "bboxes2"), rotated_spec(clockwise), mode, aligned)


def box_iou_quadri(bboxes1: Tensor, bboxes2: Tensor, mode: Mode = "iou", aligned: bool = False) -> Tensor:
    """Compute the pairwise IoU of quadrilaterals. It is not differentiable.

    Parameters
    ----------
    bboxes1, bboxes2 : Tensor, shapes (N, 8) and (M, 8)
        Rows of ``x1, y1, ..., x4, y4``.
    mode : str
        ``"iou"``, or ``"iof"`` for the intersection over the area of the first box.
    aligned : bool
        If True, compare ``bboxes1[i]`` with ``bboxes2[i]`` only, instead of all pairs.

    Returns
    -------
    Tensor, shape (N, M), or (N,) if aligned
    """
    first, second = lenient_rows("bboxes1", bboxes1, 8), lenient_rows("bboxes2", bboxes2, 8)
    return overlap(first, second, ("bboxes1", "bboxes2"), QUADRI, mode, aligned)


def boxes_iou3d(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """Compute the pairwise 3D IoU of yaw-only boxes.

    As in mmcv, gradients flow through the heights and volumes, but not through the bird's-eye-view intersection.

    Parameters
    ----------
    boxes_a, boxes_b : Tensor, shapes (N, 7) and (M, 7)
        Rows of ``x, y, z, dx, dy, dz, yaw``, with z at the **centre** and the yaw in radians.

    Returns
    -------
    Tensor, shape (N, M)
    """
    return iou_of_3d_boxes(boxes_a, boxes_b, CENTRED, False)


def boxes_overlap_bev(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """Compute the pairwise intersection area of 3D boxes in bird's-eye view.

    Parameters
    ----------
    boxes_a, boxes_b : Tensor, shapes (N, 7) and (M, 7)
        Rows of ``x, y, z, dx, dy, dz, yaw``, with the yaw in radians.

    Returns
    -------
    Tensor, shape (N, M)
    """
    first, second = lenient_rows("boxes_a", boxes_a, 7), lenient_rows("boxes_b", boxes_b, 7)
    return overlap(first, second, ("boxes_a", "boxes_b"), FOOTPRINT, "intersection", False)


def bbox_overlaps(
    bboxes1: Tensor, bboxes2: Tensor, mode: Mode = "iou", aligned: bool = False, offset: int = 0
) -> Tensor:
    """Compute the pairwise IoU of axis-aligned boxes.

    Parameters
    ----------
    bboxes1, bboxes2 : Tensor, shapes (N, 4) and (M, 4)
        Rows of ``x1, y1, x2, y2``.
    mode : str
        ``"iou"``, or ``"iof"`` for the intersection over the area of the first box.
    aligned : bool
        If True, compare ``bboxes1[i]`` with ``bboxes2[i]`` only, instead of all pairs.
    offset : {0, 1}
        Added to each width and height, as in ``x2 - x1 + offset``.

    Returns
    -------
    Tensor, shape (N, M), or (N,) if aligned
    """
    choice("mode", mode, MODES)
    return overlap_xyxy(bboxes1, bboxes2, 4, mode, flag("aligned", aligned), integer("offset", offset, 0, 1))


def boxes_iou_bev(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """Compute the pairwise IoU of rotated boxes in bird's-eye view.

    Parameters
    ----------
    boxes_a, boxes_b : Tensor, shapes (N, 5) and (M, 5)
        Rows of ``x1, y1, x2, y2, angle``. Each box is rotated about its centre, in radians.

    Returns
    -------
    Tensor, shape (N, M)
    """
    first, second = lenient_rows("boxes_a", boxes_a, 5), lenient_rows("boxes_b", boxes_b, 5)
    return overlap_xyxy(first, second, 5, "iou", False, 0)
