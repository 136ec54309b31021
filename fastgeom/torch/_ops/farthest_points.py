"""Farthest points by the plain recurrence, which repeats point 0 once every point lies on a sample."""

from typing import Any, Final

import numpy as np
import torch
from torch import Tensor

from fastgeom._clouds.sampling import sample_frames
from fastgeom._inputs.clouds import read_cloud
from fastgeom.torch._clouds.frames import frame_ends
from fastgeom.torch._cuda.clouds import as_cloud, as_frames, cloud_program, coordinate_dtype, example_frames
from fastgeom.torch._cuda.route import Cuda
from fastgeom.torch._cuda.runtime import WARP, launch, tiles_for, wide_block_for
from fastgeom.torch._library import define
from fastgeom.torch._tensors import to_array, to_tensor


def _default(
    points: Tensor, count: int, point_counts: Tensor | None = None, sample_counts: Tensor | None = None
) -> Tensor:
    cloud = read_cloud("points", to_array(points))
    if point_counts is None or sample_counts is None:
        return to_tensor(sample_frames(cloud, count, 0, True, None)[0], points, torch.int32)
    ends, counts = (
        frame_ends("xyz", point_counts, len(cloud)),
        np.diff(frame_ends("the samples", sample_counts, count), prepend=0),
    )
    frames = zip([0, *ends], ends, counts, strict=False)
    parts = [
        sample_frames(cloud[None, start:end], wanted, 0, True, None)[0][0] + start for start, end, wanted in frames
    ]
    return to_tensor(np.concatenate([np.zeros(0, np.int64), *parts]), points, torch.int32)


def _fake(points: Tensor, count: int, *_: Any) -> Tensor:
    return points.new_empty((*points.shape[:-2], count), dtype=torch.int32)


def _cuda(
    points: Tensor, count: int, point_counts: Tensor | None = None, sample_counts: Tensor | None = None
) -> Tensor:
    out, dtype = _fake(points, count).zero_(), coordinate_dtype(points)
    if not (out.numel() and points.numel()):
        return out
    program, (frames, planes) = cloud_program("farthest_points.cu", dtype), as_cloud(points, point_counts, dtype)
    total = planes.shape[1]
    keys, bounds = out.new_empty(total, dtype=torch.int64), tuple(planes.nan_to_num(0, 0, 0).aminmax(dim=1))
    launch(program, "morton_keys", out, tiles_for(total), frames, planes, bounds, keys)
    scratch = frames, torch.empty_like(planes), out.new_empty(total), out.new_empty(total, dtype=torch.float64)
    samples, is_stacked = as_frames(sample_counts, len(points), out.numel()), point_counts is not None
    arguments = frames, planes, keys.argsort(), scratch, samples, is_stacked, out
    launch(
        program,
        "sample_farthest",
        out,
        frames[1],
        *arguments,
        threads=wide_block_for(tiles_for(points.shape[-2], WARP)),
    )
    return out


def _example(points: Tensor, count: int, point_counts: Tensor | None = None, *others: Any) -> tuple[Any, ...]:
    cloud, _, *counts = example_frames(points, points, point_counts is not None)
    return cloud, 10, *counts


#: Stacked frames have ``count`` samples in all, and their indices count from the start of the stack.
FARTHEST_POINTS: Final = define(
    "farthest_points(Tensor points, int count, Tensor? point_counts=None, Tensor? sample_counts=None) -> Tensor",
    _fake,
    _default,
    Cuda(_cuda, _example, variant=lambda points, *_: points.dtype),
)
