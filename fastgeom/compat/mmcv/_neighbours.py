"""PointNet++'s searches: samples of a cloud, and their neighbours. Indices are int32, and nothing has a gradient."""

from typing import Final

import torch
from torch import Tensor
from torch.nn.functional import pad

from fastgeom._inputs.options import flag, integer
from fastgeom.compat.mmcv._arguments import check_floats, check_shape
from fastgeom.torch._clouds.neighbours import BALL_POINTS, NEAREST_POINTS
from fastgeom.torch._clouds.sampling import FARTHEST_BY_DISTANCES, FARTHEST_POINTS
from fastgeom.torch._registry import is_compiling
from fastgeom.torch._tensors import as_float, dtype_on

_PAIRS_AT_ONCE: Final = 2**22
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
    return _nearest(points, centres, k)[1].mT.contiguous()


def _nearest(points: Tensor, centres: Tensor, k: int) -> tuple[Tensor, Tensor]:
    frames, count, columns = points.shape
    if columns <= 3:
        indices, distances = NEAREST_POINTS(
            *(pad(one, (0, 3 - columns)) if columns < 3 else one for one in (points, centres)), k, None, None
        )
        return distances, indices.clamp(min=0)
    points, places = (one.detach().to(dtype_on(torch.float64, centres)) for one in (points, centres))
    parts = [places] if is_compiling() else places.split(_PAIRS_AT_ONCE // max(frames * count, 1) + 1, 1)
    found = [_nearest_of_all(points, part, min(k, count)) for part in parts]
    distances, indices = (torch.cat(one, 1) for one in zip(*found, strict=True))
    padding, dtype = (0, max(k - count, 0)), centres.dtype if centres.is_floating_point() else torch.float32
    return pad(distances.to(dtype), padding, value=torch.inf), pad(indices.int(), padding)


def _nearest_of_all(points: Tensor, centres: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """By default ``cdist`` expands the square, which cancels the digits, and ``topk`` breaks ties in any order."""
    distances = torch.cdist(centres, points, compute_mode="donot_use_mm_for_euclid_dist").nan_to_num(
        torch.inf, torch.inf
    )
    last, count = distances.topk(k, largest=False).values[..., -1:], points.shape[1]
    number = torch.arange(count, dtype=torch.int32, device=points.device)
    turn = torch.where(distances < last, number - count, torch.where(distances == last, number, count))
    chosen = turn.topk(k, largest=False).indices if k else turn.long()
    nearest, order = distances.gather(2, chosen).sort(stable=True)
    return nearest, chosen.gather(2, order).masked_fill(nearest == torch.inf, 0)


def three_nn(target: Tensor, source: Tensor) -> tuple[Tensor, Tensor]:
    """Give the (B, N, 3) distances and indices of the three nearest (B, M, C) sources to each of (B, N, C) targets."""
    check_shape("source", source, "b", "m", "c")
    check_shape("target", target, source.shape[0], "n", source.shape[2])
    return _nearest(source, target, 3)
