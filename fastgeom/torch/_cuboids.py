"""pytorch3d's overlap of fully rotated boxes."""

from torch import Tensor

from fastgeom.torch._ops.box3d_overlap import BOX3D_OVERLAP
from fastgeom.torch._ops.without_gradient import without_gradient
from fastgeom.torch._tensors import check_tensor


def box3d_overlap(boxes1: Tensor, boxes2: Tensor, eps: float = 1e-4) -> tuple[Tensor, Tensor]:
    """Give the (N, M) shared volumes and IoU of (N, 8, 3) and (M, 8, 3) corners, as pytorch3d's function does.

    Each box becomes the nearest cuboid, as in the format ``"corners"``. ``eps`` has no effect: no tolerance is needed.
    As there, the backward pass raises. Corners that are no cuboid's are an error, or on a GPU give NaN.
    """
    for name, boxes in [("boxes1", boxes1), ("boxes2", boxes2)]:
        check_tensor(name, boxes)
    volume, iou = (without_gradient(one, boxes1, boxes2, "cuboid") for one in BOX3D_OVERLAP(boxes1, boxes2))
    return volume, iou
