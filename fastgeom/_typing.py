"""Type aliases."""

from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike
else:  # importing numpy.typing would double the time that importing fastgeom takes
    ArrayLike = DTypeLike = Any

__all__ = ["Array", "ArrayLike", "DTypeLike", "GradientMode", "Kind", "Mode", "Ranges", "ZOrigin"]

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Kind: TypeAlias = Literal["rotated", "quadri", "3d", "cuboid"]
Mode: TypeAlias = Literal["iou", "iof", "ios", "intersection"]
GradientMode: TypeAlias = Literal[Mode, "giou"]
ZOrigin: TypeAlias = Literal["bottom", "center"]
Ranges: TypeAlias = tuple[tuple[int, int], ...]
