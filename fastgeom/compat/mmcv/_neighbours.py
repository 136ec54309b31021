"""PointNet++'s searches: samples of a cloud, and their neighbours. Indices are int32, and nothing has a gradient."""

from typing import Final

import torch
from torch import Tensor

from fastgeom._inputs.options import flag, integer
from fastgeom.compat.mmcv._arguments import check_floats, check_shape
from fastgeom.torch._clouds.nearest import nearest
from fastgeom.torch._ops.ball_points import BALL_POINTS
from fastgeom.torch._ops.farthest_by_distances import FARTHEST_BY_DISTANCES
from fastgeom.torch._ops.farthest_points import FARTHEST_POINTS
from fastgeom.torch._tensors import as_float

_MOST_COORDINATES: Final = 4  # SA-SSD puts the index of the frame before x, y and z


def furthest_point_sample(points_xyz: Tensor, num_points: int) -> Tensor:
    """Give (B, ``num_points``) farthest points of (B, N, 3), from point 0. That repeats once the places run out."""
    check_shape("points_xyz", points_xyz, "b", "n", 3)
    samples: Tensor = FARTHEST_POINTS(points_xyz, integer("num_points", num_points, 0))
    return samples


def furthest_point_sample_with_dist(points_dist: Tensor, num_points: int) -> Tensor:
    """Give :func:`furthest_point_sample`'s result from (B, N, N) distances, which stay on their device."""
    check_floats("points_dist", points_dist, "b", "n", "n")
    check_shape("points_dist", points_dist, "b", "n", points_dist.shape[1])
    samples: Tensor = FARTHEST_BY_DISTANCES(points_dist, integer("num_points", num_points, 0))
    return samples


def ball_query(
    min_radius: float,
    max_radius: float,
    sample_num: int,
    xyz: Tensor,
    center_xyz: Tensor,
    xyz_batch_cnt: Tensor | None = None,
    center_xyz_batch_cnt: Tensor | None = None,
) -> Tensor:
    """Give the (B, M, ``sample_num``) first of (B, N, 3) points round each of (B, M, 3) centres.

    A point counts from ``min_radius`` to below ``max_radius``, or if it is at the centre. A ball is padded with its
    first point, and an empty one is all 0.

    With each frame's counts, the frames are stacked as (N, 3) and (M, 3), and an index counts within its frame. As in
    mmcv, ``min_radius`` then has no effect, and an empty ball starts with -1.
    """
    inner, radius = as_float("min_radius", min_radius), as_float("max_radius", max_radius)
    if not 0 <= inner < radius:
        raise ValueError(f"min_radius must be from 0 to below max_radius, got {inner} and {radius}")
    counts, k = (xyz_batch_cnt, center_xyz_batch_cnt), integer("sample_num", sample_num, 1)
    is_stacked = check_frames(("xyz", xyz), ("center_xyz", center_xyz), *counts)
    found: Tensor = BALL_POINTS(xyz, center_xyz, 0.0 if is_stacked else inner, radius, k, *counts)
    return torch.cat([found[:, :1], found[:, 1:].clamp(min=0)], 1) if is_stacked else found.clamp(min=0)


def check_frames(
    points: tuple[str, Tensor], queries: tuple[str, Tensor], point_counts: Tensor | None, query_counts: Tensor | None
) -> bool:
    """Tell whether the frames are stacked."""
    if point_counts is None and query_counts is None:
        check_shape(*points, "b", "n", 3)
        check_shape(*queries, points[1].shape[0], "m", 3)
        return False
    if point_counts is None or query_counts is None:
        raise ValueError(f"stacked frames need the counts of both {points[0]} and {queries[0]}")
    check_shape(*points, "n", 3)
    check_shape(*queries, "m", 3)
    check_shape(f"the counts of {points[0]}", point_counts, "b")
    check_shape(f"the counts of {queries[0]}", query_counts, point_counts.shape[0])
    return True


def knn(k: int, xyz: Tensor, center_xyz: Tensor | None = None, transposed: bool = False) -> Tensor:
    """Give the **(B, k, M)** nearest of (B, N, C) points to each of (B, M, C) centres, padded with 0.

    If ``transposed``, the inputs are (B, C, N) and (B, C, M).

    Up to four columns are coordinates. **Wider rows are read as mmcv's kernel reads them**: it takes the tensor's first
    B x N x 3 numbers for the points. DGCNN's published weights were trained on that graph. For the true neighbours of
    features, use ``torch.cdist`` and ``topk``.
    """
    k, centres = integer("k", k, 1), xyz if center_xyz is None else center_xyz
    check_shape("xyz", xyz, "b", "n", "c")
    check_shape("center_xyz", centres, xyz.shape[0], "m", "c")
    points, centres = (xyz.mT, centres.mT) if flag("transposed", transposed) else (xyz, centres)
    check_shape("center_xyz", centres, "b", "m", points.shape[2])
    if points.shape[2] > _MOST_COORDINATES:
        points, centres = (
            one.flatten()[: one.shape[0] * one.shape[1] * 3].view(*one.shape[:2], 3) for one in (points, centres)
        )
    return nearest(points, centres, k)[1].mT.contiguous()


def three_nn(target: Tensor, source: Tensor) -> tuple[Tensor, Tensor]:
    """Give the (B, N, 3) distances and indices of the three nearest (B, M, C) sources to each of (B, N, C) targets."""
    check_shape("source", source, "b", "m", "c")
    check_shape("target", target, source.shape[0], "n", source.shape[2])
    return nearest(source, target, 3)
