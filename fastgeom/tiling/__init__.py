"""Plans that split work over cores, as Huawei's Ascend operators do. The drivers run these same plans."""

from fastgeom.tiling._iou import IouPlan, plan_iou

__all__ = ["IouPlan", "plan_iou"]
