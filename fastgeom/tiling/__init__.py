"""Plans that split work over cores, as Huawei's Ascend operators do. The drivers run these same plans."""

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
