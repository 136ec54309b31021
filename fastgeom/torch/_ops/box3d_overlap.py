"""The shared volumes and IoU of cuboids that are given by their corners. A non-finite one is empty."""

from typing import Final

import numpy as np
import torch
from torch import Tensor

import fastgeom
from fastgeom._conversion.convert import cuboids_from_corners
from fastgeom._inputs import rows
from fastgeom._inputs.kinds import (
    EIGHT_CORNERS,
)
from fastgeom._typing import Array
from fastgeom.torch._cuda.examples import example_boxes
from fastgeom.torch._cuda.route import Cuda
from fastgeom.torch._library import define
from fastgeom.torch._ops.box_convert import BOX_CONVERT
from fastgeom.torch._ops.box_iou import BOX_IOU
from fastgeom.torch._tensors import computed_dtype, has_no_shape, to_array, to_tensor, zeroed_if_invalid


def _dtypes(first: Tensor, second: Tensor) -> tuple[torch.dtype, torch.dtype]:
    ratio = first.dtype if first.is_floating_point() else computed_dtype(first, second)
    return torch.promote_types(ratio, torch.float32), ratio


def _fake(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    volume, iou = (first.new_empty((first.shape[0], second.shape[0]), dtype=dtype) for dtype in _dtypes(first, second))
    return volume, iou


def _checked(name: str, corners: Tensor) -> Tensor:
    if corners.shape[1:] != (8, 3) and not has_no_shape(corners):
        raise ValueError(f"{name} must have shape (n, 8, 3), got {tuple(corners.shape)}")
    return corners.reshape(-1, 8, 3)


def _cuboids(name: str, corners: Tensor) -> Array:
    return cuboids_from_corners(
        name, zeroed_if_invalid(rows.as_rows(name, to_array(_checked(name, corners)), EIGHT_CORNERS))[0]
    )


def _default(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    sets, (volume_dtype, ratio_dtype) = (_cuboids("boxes1", first), _cuboids("boxes2", second)), _dtypes(first, second)
    shared = fastgeom.box_iou(*sets, kind="cuboid", mode="intersection")
    union = np.add.outer(*(fastgeom.box_area(boxes, kind="cuboid") for boxes in sets))
    union -= shared
    iou = np.divide(shared, union, out=union, where=union > 0)
    return to_tensor(shared, first, volume_dtype), to_tensor(iou, first, ratio_dtype)


def _cuda(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    corners = torch.cat([_checked("boxes1", first).double(), _checked("boxes2", second).double()]).detach()
    is_finite = (corners.abs() <= 1e100).flatten(1).all(1)
    cuboids = BOX_CONVERT(torch.where(is_finite[:, None, None], corners, 0), "corners", "cuboid")
    counts, (volume_dtype, ratio_dtype) = [len(first), len(second)], _dtypes(first, second)
    shared = BOX_IOU(*cuboids.split(counts), "cuboid", "intersection", False, True, "bottom", False, None, False)
    volumes1, volumes2 = cuboids[:, 3:6].prod(1).split(counts)
    union = volumes1[:, None] + volumes2 - shared
    return shared.to(volume_dtype), torch.where(union <= 0, 0, shared / union).to(ratio_dtype)


def _example(*_: Tensor) -> tuple[Tensor, Tensor]:
    return example_boxes("corners", 5, 1), example_boxes("corners", 5, 2)


BOX3D_OVERLAP: Final = define(
    "box3d_overlap(Tensor first, Tensor second) -> (Tensor, Tensor)", _fake, _default, Cuda(_cuda, _example)
)
