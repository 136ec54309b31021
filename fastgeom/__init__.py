"""Fast, exact IoU, NMS and mAP for rotated boxes, polygons and 3D boxes.

A map of the package, from the top down. Each part imports only from those below it.

- ``compat``: drop-in operators for mmcv, OpenPCDet and spconv. It imports PyTorch on first use.
- ``torch``, ``dask``: optional adapters, which this file does not import.
- ``metrics``: mAP and H-mean. ``_tiles``: merging the detections of tiles.
- ``_overlap``, ``_suppression``, ``_points``, ``_clouds``, ``_conversion``: the public functions, by job. Each checks
  its arguments, makes a plan, allocates the result and calls one driver. ``_aliases`` has the per-kind aliases.
- ``_shapes``: the reader of every kind, and ``Polygons``.
- ``tiling``: the plans. ``_runtime``: the instruction set and the thread count. ``_inputs``: the checks.
- ``_drivers``: they turn a plan into tasks, and run those on threads.
- ``_kernels``: the arithmetic of one task, compiled once for each instruction set.
"""

from importlib.util import find_spec as _find_spec

if _find_spec("fastgeom._drivers.common.team") is None:
    raise ImportError(
        f"fastgeom was imported from {__path__[0]}, a source folder whose extensions are not built for this "
        "Python. Run `pip install -e .` in the checkout to build them in place, or run `pip install .` and "
        "then start Python in another folder."
    )

from fastgeom import compat, fp16, metrics, tiling
from fastgeom._aliases import (
    box_giou_3d,
    box_giou_rotated,
    box_iou_3d,
    box_iou_cuboid,
    box_iou_quadri,
    box_iou_rotated,
    nms_3d,
    nms_cuboid,
    nms_quadri,
    nms_rotated,
)
from fastgeom._clouds.neighbours import nearest_points, points_in_balls
from fastgeom._clouds.sampling import farthest_points
from fastgeom._clouds.voxels import Voxels, voxelize
from fastgeom._config import show_config
from fastgeom._conversion.convert import box_convert, box_corners_3d
from fastgeom._overlap.areas import box_area
from fastgeom._overlap.dense import box_iou
from fastgeom._overlap.gradients import OverlapGrad, box_iou_grad
from fastgeom._overlap.sparse import Pairs, best_overlap, overlapping_pairs
from fastgeom._pickling import keep_old_name as _keep_old_name
from fastgeom._points.in_boxes import (
    points_in_boxes_all,
    points_in_boxes_count,
    points_in_boxes_indices,
    points_in_boxes_part,
)
from fastgeom._points.min_area_rectangles import min_area_rect
from fastgeom._shapes.polygons import Polygons
from fastgeom._suppression.merging import merge_boxes
from fastgeom._suppression.nms import box_nms
from fastgeom._suppression.soft_nms import soft_nms
from fastgeom._tiles import merge_tiles
from fastgeom._transpose import confusion_transpose, transpose
from fastgeom._version import __version__

__all__ = [
    "OverlapGrad",
    "Pairs",
    "Polygons",
    "Voxels",
    "__version__",
    "best_overlap",
    "box_area",
    "box_convert",
    "box_corners_3d",
    "box_giou_3d",
    "box_giou_rotated",
    "box_iou",
    "box_iou_3d",
    "box_iou_cuboid",
    "box_iou_grad",
    "box_iou_quadri",
    "box_iou_rotated",
    "box_nms",
    "compat",
    "confusion_transpose",
    "farthest_points",
    "fp16",
    "merge_boxes",
    "merge_tiles",
    "metrics",
    "min_area_rect",
    "nearest_points",
    "nms_3d",
    "nms_cuboid",
    "nms_quadri",
    "nms_rotated",
    "overlapping_pairs",
    "points_in_balls",
    "points_in_boxes_all",
    "points_in_boxes_count",
    "points_in_boxes_indices",
    "points_in_boxes_part",
    "show_config",
    "soft_nms",
    "tiling",
    "transpose",
    "voxelize",
]

_keep_old_name(Pairs, "fastgeom._sparse")
_keep_old_name(OverlapGrad, "fastgeom._gradients")
