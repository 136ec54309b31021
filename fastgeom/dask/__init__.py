"""Lazy IoU and points-in-boxes on Dask arrays, for data that does not fit on one machine.

Each function takes the arguments of the ``fastgeom`` function of the same name, except ``out``, and returns exactly the
same results. It takes Dask arrays, NumPy arrays, and stored ones (memory maps, h5py, Zarr), which it reads a chunk at a
time. Each task uses one thread, unless ``threads`` says otherwise. Turn a Dask data frame or a ``Delayed`` into a Dask
array first.

Chunk sizes must be known, except for the number of points. An invalid value in a lazy array raises when its chunk is
computed, and the row in the error is relative to that chunk. Dask's option ``array.query-planning`` is not supported.
"""

import dask as _dask

from fastgeom.dask._aliases import box_iou_3d, box_iou_cuboid, box_iou_quadri, box_iou_rotated
from fastgeom.dask._overlap import box_iou
from fastgeom.dask._points import points_in_boxes_count, points_in_boxes_indices, points_in_boxes_part
from fastgeom.dask._sparse import overlapping_pairs

__all__ = [
    "box_iou",
    "box_iou_3d",
    "box_iou_cuboid",
    "box_iou_quadri",
    "box_iou_rotated",
    "overlapping_pairs",
    "points_in_boxes_count",
    "points_in_boxes_indices",
    "points_in_boxes_part",
]

if _dask.config.get("array.query-planning", None):
    raise ImportError("fastgeom.dask does not support Dask's experimental array.query-planning; turn that option off")
