"""IoU, IoU losses, NMS and box conversion for PyTorch tensors, with the same :doc:`conventions` as for arrays.

CPU tensors are read without a copy, and CUDA tensors stay :doc:`on their GPU <gpu>`. Tensors on another device go
through the CPU. Results have the device of the first argument.

Every function is a registered operator, so :func:`torch.jit.trace`, :func:`torch.compile` and ``torch.export`` work,
from PyTorch 2.4 on. Import this module before you load a model that was saved with one of them.
"""

from fastgeom._pickling import publish as _publish
from fastgeom.torch import _ops, _saved_operators  # noqa: F401  they register what a saved model may hold
from fastgeom.torch._aliases import box_giou_3d, box_giou_rotated
from fastgeom.torch._convert import box_convert
from fastgeom.torch._cuboids import box3d_overlap
from fastgeom.torch._nms import box_nms
from fastgeom.torch._overlap import best_overlap, box_iou, iou_loss

__all__ = [
    "best_overlap",
    "box3d_overlap",
    "box_convert",
    "box_giou_3d",
    "box_giou_rotated",
    "box_iou",
    "box_nms",
    "iou_loss",
]

_publish(__name__)
