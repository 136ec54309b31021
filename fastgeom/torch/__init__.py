"""fastgeom's overlap, NMS and losses on tensors, under the same :doc:`conventions` as on arrays.

CPU tensors are read without a copy. Tensors on another device go through the CPU, unless ``FASTGEOM_GPU=1`` turns on
the :doc:`GPU kernels <gpu>`. Results have the device of the first argument.

Every function is a registered operator, so :func:`torch.jit.trace`, :func:`torch.compile` and ``torch.export`` work,
from PyTorch 2.4 on. Import this module before you load a model that was saved with one of them.
"""

import importlib
from typing import TYPE_CHECKING, Any

from fastgeom.torch import _clouds, _features, _mmcv_operators  # noqa: F401  they register what a saved model may hold
from fastgeom.torch._aliases import box_giou_3d, box_giou_rotated
from fastgeom.torch._cuboids import box3d_overlap
from fastgeom.torch._nms import box_nms
from fastgeom.torch._overlap import box_iou, iou_loss

# mmcv's names stay importable from here. They live a layer above, so they are fetched on first use.
if TYPE_CHECKING:
    from fastgeom.compat.mmcv import (
        batched_nms,
        bbox_overlaps,
        box_iou_quadri,
        box_iou_rotated,
        boxes_iou3d,
        boxes_iou_bev,
        boxes_overlap_bev,
        diff_iou_rotated_2d,
        diff_iou_rotated_3d,
        min_area_polygons,
        nms,
        nms3d,
        nms3d_normal,
        nms_bev,
        nms_normal_bev,
        nms_quadri,
        nms_rotated,
        points_in_boxes_all,
        points_in_boxes_cpu,
        points_in_boxes_part,
        points_in_polygons,
        soft_nms,
    )

__all__ = [
    "batched_nms",
    "bbox_overlaps",
    "box3d_overlap",
    "box_giou_3d",
    "box_giou_rotated",
    "box_iou",
    "box_iou_quadri",
    "box_iou_rotated",
    "box_nms",
    "boxes_iou3d",
    "boxes_iou_bev",
    "boxes_overlap_bev",
    "diff_iou_rotated_2d",
    "diff_iou_rotated_3d",
    "iou_loss",
    "min_area_polygons",
    "nms",
    "nms3d",
    "nms3d_normal",
    "nms_bev",
    "nms_normal_bev",
    "nms_quadri",
    "nms_rotated",
    "points_in_boxes_all",
    "points_in_boxes_cpu",
    "points_in_boxes_part",
    "points_in_polygons",
    "soft_nms",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals().setdefault(name, getattr(importlib.import_module("fastgeom.compat.mmcv"), name))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
