"""Plans that split work over processor cores, as Huawei's Ascend operators do.

"Tiling" is Ascend's word for that. It has nothing to do with cutting a large image into tiles; for merging the
detections of such tiles, see :doc:`detections`.
"""

from fastgeom.tiling._hash import murmur_hash
from fastgeom.tiling._iou import IouPlan, plan_iou
from fastgeom.tiling._transpose import Strategy, TransposePlan, cache_clear, cache_info, plan_transpose

__all__ = [
    "IouPlan",
    "Strategy",
    "TransposePlan",
    "cache_clear",
    "cache_info",
    "murmur_hash",
    "plan_iou",
    "plan_transpose",
]
