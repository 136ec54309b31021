"""The points round each centre, in rows of one length."""

import sys
from typing import Any, Final

import numpy as np
import torch
from torch import Tensor

from fastgeom._clouds.neighbours import search_shells
from fastgeom._inputs.clouds import square_of_radius
from fastgeom.torch._clouds.frames import frames_of
from fastgeom.torch._library import define
from fastgeom.torch._tensors import to_tensor


def _default(points: Tensor, centres: Tensor, inner: float, radius: float, k: int, *counts: Tensor | None) -> Tensor:
    inner, radius = torch.tensor([inner, radius], dtype=torch.float32, device="cpu").tolist()  # as mmcv takes them
    squares, parts = (square_of_radius("min_radius", inner), square_of_radius("max_radius", radius)), []
    for cloud, places in frames_of(points, centres, *counts):
        offsets, indices = search_shells(cloud, places, *squares, k, sys.maxsize, None)
        sizes, turns = np.diff(offsets)[:, None], np.arange(k)
        listed = np.append(indices, -1).astype(np.int32)
        parts.append(listed[np.where(sizes > 0, offsets[:-1, None], -1) + turns * (turns < sizes)])
    return to_tensor(np.concatenate(parts).reshape(*centres.shape[:-1], k), centres)


def _fake(points: Tensor, centres: Tensor, inner: float, radius: float, k: int, *_: Any) -> Tensor:
    return centres.new_empty((*centres.shape[:-1], k), dtype=torch.int32)


#: Gives each ball's first points, padded with the first of them. An empty ball has -1.
BALL_POINTS: Final = define(
    "ball_points(Tensor points, Tensor centres, float inner, float radius, int k, Tensor? point_counts,"
    " Tensor? centre_counts) -> Tensor",
    _fake,
    _default,
)
