"""The points around each centre, in rows of one length."""

import sys
from typing import Any, Final

import numpy as np
import torch
from torch import Tensor

from fastgeom._clouds.neighbours import search_shells
from fastgeom._inputs.clouds import square_of_radius
from fastgeom.torch._clouds.frames import frames_of
from fastgeom.torch._cuda.clouds import as_cloud, cloud_program, coordinate_dtype, example_frames
from fastgeom.torch._cuda.route import Cuda
from fastgeom.torch._cuda.runtime import blocks_for_warps, launch
from fastgeom.torch._library import define
from fastgeom.torch._tensors import to_tensor


def _squares(inner: float, radius: float) -> tuple[float, float]:
    with np.errstate(over="ignore"):
        inner, radius = float(np.float32(inner)), float(np.float32(radius))  # as mmcv takes them
    return square_of_radius("min_radius", inner), square_of_radius("max_radius", radius)


def _default(points: Tensor, centres: Tensor, inner: float, radius: float, k: int, *counts: Tensor | None) -> Tensor:
    squares, parts = _squares(inner, radius), []
    for cloud, places in frames_of(points, centres, *counts):
        offsets, indices = search_shells(cloud, places, *squares, k, sys.maxsize, None)
        sizes, turns = np.diff(offsets)[:, None], np.arange(k)
        listed = np.append(indices, -1).astype(np.int32)
        parts.append(listed[np.where(sizes > 0, offsets[:-1, None], -1) + turns * (turns < sizes)])
    return to_tensor(np.concatenate(parts).reshape(*centres.shape[:-1], k), centres)


def _fake(points: Tensor, centres: Tensor, inner: float, radius: float, k: int, *_: Any) -> Tensor:
    return centres.new_empty((*centres.shape[:-1], k), dtype=torch.int32)


def _cuda(points: Tensor, centres: Tensor, inner: float, radius: float, k: int, *counts: Tensor | None) -> Tensor:
    out, dtype = _fake(points, centres, inner, radius, k), coordinate_dtype(points, centres)
    clouds = as_cloud(points, counts[0], dtype), as_cloud(centres, counts[1], dtype)
    program, blocks = cloud_program("ball_points.cu", dtype), blocks_for_warps(out.numel() // k)
    launch(program, "fill_balls", out, blocks, clouds, _squares(inner, radius), k, out)
    return out


def _example(points: Tensor, centres: Tensor, *options: Any) -> tuple[Any, ...]:
    frames = example_frames(points, centres, options[-1] is not None)
    return *frames[:2], 1.0, 2.5, 4, *frames[2:]


#: Returns each ball's first points, padded with the first of them. An empty ball has -1.
BALL_POINTS: Final = define(
    "ball_points(Tensor points, Tensor centres, float inner, float radius, int k, Tensor? point_counts,"
    " Tensor? centre_counts) -> Tensor",
    _fake,
    _default,
    Cuda(_cuda, _example, variant=lambda *arguments: coordinate_dtype(*arguments[:2])),
)
