"""The operators behind the signatures in ``fastgeom.compat.mmcv``.

They live here, as importing ``fastgeom.torch`` must register every operator that a saved model may hold.
"""

from fastgeom.torch._mmcv_operators import hulls, nms, overlap, points, polygons, sorting, xyxy

__all__ = ["hulls", "nms", "overlap", "points", "polygons", "sorting", "xyxy"]
