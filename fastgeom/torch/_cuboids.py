"""pytorch3d's overlap of fully rotated boxes."""

from typing import Final

import numpy as np
import torch
from torch import Tensor

import fastgeom
from fastgeom._conversion.convert import cuboids_from_corners
from fastgeom._inputs.kinds import EIGHT_CORNERS
from fastgeom._inputs.rows import as_rows
from fastgeom._typing import Array
from fastgeom.torch._no_gradient import without_gradient
from fastgeom.torch._registry import define
from fastgeom.torch._tensors import check_tensor, computed_dtype, has_no_shape, to_array, to_tensor, zeroed_if_invalid


def box3d_overlap(boxes1: Tensor, boxes2: Tensor, eps: float = 1e-4) -> tuple[Tensor, Tensor]:
    """Give the (N, M) shared volumes and IoU of (N, 8, 3) and (M, 8, 3) corners, as pytorch3d's function does.

    Each box becomes the nearest cuboid, as in the format ``"corners"``. ``eps`` has no effect: no tolerance is needed.
    As there, the backward pass raises.
    """
    for name, boxes in [("boxes1", boxes1), ("boxes2", boxes2)]:
        check_tensor(name, boxes)
    volume, iou = (without_gradient(one, boxes1, boxes2, "cuboid") for one in _BOX3D_OVERLAP(boxes1, boxes2))
    return volume, iou


def _dtypes(first: Tensor, second: Tensor) -> tuple[torch.dtype, torch.dtype]:
    ratio = first.dtype if first.is_floating_point() else computed_dtype(first, second)
    return torch.promote_types(ratio, torch.float32), ratio


def _cuboids(name: str, corners: Tensor) -> Array:
    if corners.shape[1:] != (8, 3) and not has_no_shape(corners):
        raise ValueError(f"{name} must have shape (n, 8, 3), got {tuple(corners.shape)}")
    return cuboids_from_corners(name, zeroed_if_invalid(as_rows(name, to_array(corners), EIGHT_CORNERS))[0])


def _real(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    sets, (volume_dtype, ratio_dtype) = (_cuboids("boxes1", first), _cuboids("boxes2", second)), _dtypes(first, second)
    shared = fastgeom.box_iou(*sets, kind="cuboid", mode="intersection")
    union = np.add.outer(*(fastgeom.box_area(boxes, kind="cuboid") for boxes in sets))
    union -= shared
    iou = np.divide(shared, union, out=union, where=union > 0)
    return to_tensor(shared, first, volume_dtype), to_tensor(iou, first, ratio_dtype)


def _fake(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    volume, iou = (first.new_empty((first.shape[0], second.shape[0]), dtype=dtype) for dtype in _dtypes(first, second))
    return volume, iou


_BOX3D_OVERLAP: Final = define("box3d_overlap(Tensor first, Tensor second) -> (Tensor, Tensor)", _real, _fake)
