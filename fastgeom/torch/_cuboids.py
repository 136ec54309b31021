"""pytorch3d's overlap of fully rotated boxes."""

from torch import Tensor

from fastgeom.torch._ops.box3d_overlap import BOX3D_OVERLAP
from fastgeom.torch._ops.without_gradient import without_gradient
from fastgeom.torch._tensors import check_tensor


def box3d_overlap(boxes1: Tensor, boxes2: Tensor, eps: float = 1e-4) -> tuple[Tensor, Tensor]:
    """Compute the intersection volume and IoU of 3D boxes given by their corners, like pytorch3d's ``box3d_overlap``.

    As in pytorch3d, the backward pass raises.

    Parameters
    ----------
    boxes1, boxes2 : Tensor, shapes (N, 8, 3) and (M, 8, 3)
        Each box is fitted with the nearest cuboid, as in the format ``"corners"``. Corners that do not form a cuboid
        are an error, or give NaN on a GPU.
    eps : float
        Ignored, as no tolerance is needed.

    Returns
    -------
    volume, iou : Tensor, shape (N, M)
    """
    for name, boxes in [("boxes1", boxes1), ("boxes2", boxes2)]:
        check_tensor(name, boxes)
    volume, iou = (without_gradient(one, boxes1, boxes2, "cuboid") for one in BOX3D_OVERLAP(boxes1, boxes2))
    return volume, iou
