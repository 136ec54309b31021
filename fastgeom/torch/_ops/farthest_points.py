"""Farthest points by the plain recurrence, which repeats point 0 once every point lies on a sample."""

from typing import Final

import torch
from torch import Tensor

from fastgeom._clouds.sampling import sample_frames
from fastgeom._inputs.clouds import read_cloud
from fastgeom.torch._library import define
from fastgeom.torch._tensors import to_array, to_tensor


def _default(points: Tensor, count: int) -> Tensor:
    return to_tensor(
        sample_frames(read_cloud("points", to_array(points)), count, 0, True, None)[0], points, torch.int32
    )


def _fake(points: Tensor, count: int) -> Tensor:
    return points.new_empty((points.shape[0], count), dtype=torch.int32)


FARTHEST_POINTS: Final = define("farthest_points(Tensor points, int count) -> Tensor", _fake, _default)
