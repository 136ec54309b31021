"""PointNet++'s sampling and neighbour search. Indices are int32, and nothing is differentiable."""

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

_MAX_COORDINATES: Final = 4  # SA-SSD puts the index of the frame before x, y and z


def furthest_point_sample(points_xyz: Tensor, num_points: int) -> Tensor:
    """Run farthest point sampling, starting from point 0.

    Parameters
    ----------
    points_xyz : Tensor, shape (B, N, 3)
    num_points : int
        The number of samples per frame.

    Returns
    -------
    Tensor of int32, shape (B, num_points)
        The indices of the samples. Index 0 is repeated once the distinct points run out.
    """
    check_shape("points_xyz", points_xyz, "b", "n", 3)
    samples: Tensor = FARTHEST_POINTS(points_xyz, integer("num_points", num_points, 0))
    return samples


def furthest_point_sample_with_dist(points_dist: Tensor, num_points: int) -> Tensor:
    """Run farthest point sampling on precomputed distances, starting from point 0.

    Parameters
    ----------
    points_dist : Tensor, shape (B, N, N)
        The pairwise distances. They stay on their device.
    num_points : int
        The number of samples per frame.

    Returns
    -------
    Tensor of int32, shape (B, num_points)
        The indices of the samples.
    """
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
    """Return the indices of the first ``sample_num`` points within a radius of each centre.

    Parameters
    ----------
    min_radius, max_radius : float
        A point matches if ``min_radius <= distance < max_radius``, or if it is exactly at the centre.
    sample_num : int
        The number of indices per ball.
    xyz : Tensor, shape (B, N, 3), or (N, 3) if stacked
        The points.
    center_xyz : Tensor, shape (B, M, 3), or (M, 3) if stacked
        The centres.
    xyz_batch_cnt, center_xyz_batch_cnt : Tensor, shape (B,), optional
        The number of points and of centres in each frame, for stacked input. As in mmcv, ``min_radius`` is then
        ignored.

    Returns
    -------
    Tensor of int32, shape (B, M, sample_num), or (M, sample_num) if stacked
        Indices relative to the frame, padded with the ball's first index. An empty ball is all 0, except that it starts
        with -1 for stacked input.
    """
    inner, radius = as_float("min_radius", min_radius), as_float("max_radius", max_radius)
    if not 0 <= inner < radius:
        raise ValueError(f"min_radius must be at least 0 and less than max_radius, got {inner} and {radius}")
    counts, k = (xyz_batch_cnt, center_xyz_batch_cnt), integer("sample_num", sample_num, 1)
    is_stacked = check_frames(("xyz", xyz), ("center_xyz", center_xyz), *counts)
    found: Tensor = BALL_POINTS(xyz, center_xyz, 0.0 if is_stacked else inner, radius, k, *counts)
    return torch.cat([found[:, :1], found[:, 1:].clamp(min=0)], 1) if is_stacked else found.clamp(min=0)


def check_frames(
    points: tuple[str, Tensor], queries: tuple[str, Tensor], point_counts: Tensor | None, query_counts: Tensor | None
) -> bool:
    """Validate the shapes, and return whether the frames are stacked."""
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
    """Return the indices of the k nearest neighbours of each centre.

    Up to four columns are treated as coordinates. **Wider rows are read as mmcv's kernel reads them**: it takes the
    tensor's first B x N x 3 numbers as the points. DGCNN's published weights were trained on that graph. For true
    nearest neighbours in feature space, use ``torch.cdist`` and ``topk``.

    Parameters
    ----------
    k : int
        The number of neighbours.
    xyz : Tensor, shape (B, N, C)
        The points to search.
    center_xyz : Tensor, shape (B, M, C), optional
        The query points. Defaults to ``xyz``.
    transposed : bool
        If True, the inputs are (B, C, N) and (B, C, M).

    Returns
    -------
    Tensor of int32, shape (B, k, M)
        Note that k comes **before** M. Padded with 0 if there are fewer than k points.
    """
    k, centres = integer("k", k, 1), xyz if center_xyz is None else center_xyz
    check_shape("xyz", xyz, "b", "n", "c")
    check_shape("center_xyz", centres, xyz.shape[0], "m", "c")
    points, centres = (xyz.mT, centres.mT) if flag("transposed", transposed) else (xyz, centres)
    check_shape("center_xyz", centres, "b", "m", points.shape[2])
    if points.shape[2] > _MAX_COORDINATES:
        points, centres = (
            one.flatten()[: one.shape[0] * one.shape[1] * 3].view(*one.shape[:2], 3) for one in (points, centres)
        )
    return nearest(points, centres, k)[1].mT.contiguous()


def three_nn(target: Tensor, source: Tensor) -> tuple[Tensor, Tensor]:
    """Find the three nearest source points to each target point.

    Parameters
    ----------
    target : Tensor, shape (B, N, C)
        The query points.
    source : Tensor, shape (B, M, C)
        The points to search.

    Returns
    -------
    distances : Tensor, shape (B, N, 3)
        Euclidean distances, not squared.
    indices : Tensor of int32, shape (B, N, 3)
        Indices into ``source``.
    """
    check_shape("source", source, "b", "m", "c")
    check_shape("target", target, source.shape[0], "n", source.shape[2])
    return nearest(source, target, 3)
