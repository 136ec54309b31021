"""Type aliases."""

from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike
else:  # importing numpy.typing would double the time that importing fastgeom takes
    ArrayLike = DTypeLike = Any

__all__ = ["Array", "ArrayLike", "DTypeLike", "Kind", "Mode", "NmsMode", "Ranges", "SparseMode", "ZOrigin"]

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Kind: TypeAlias = Literal["rotated", "xyxy", "quadri", "polygon", "3d", "cuboid"]
SparseMode: TypeAlias = Literal["iou", "iof", "ios", "intersection"]
Mode: TypeAlias = Literal[SparseMode, "giou"]
NmsMode: TypeAlias = Literal["iou", "ios", "giou"]
ZOrigin: TypeAlias = Literal["bottom", "center"]
Ranges: TypeAlias = tuple[tuple[int, int], ...]
