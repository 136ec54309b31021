"""Differentiable gathering of point features by index. Tensors stay on their device."""

from typing import Final

from torch import Tensor

from fastgeom._inputs.options import choice
from fastgeom.compat.mmcv._arguments import check_floats, check_integers, check_shape
from fastgeom.torch._clouds.frames import frame_ends
from fastgeom.torch._clouds.gathering import scored_differences, stacked_groups
from fastgeom.torch._features.backend import working_dtype
from fastgeom.torch._tensors import is_on_host

_AGGREGATES: Final = dict.fromkeys(["sum", "avg", "max"])


def gather_points(features: Tensor, indices: Tensor) -> Tensor:
    """Gather the features of the given points.

    Parameters
    ----------
    features : Tensor, shape (B, C, N)
    indices : Tensor of integers, shape (B, M)
        From 0 to N - 1.

    Returns
    -------
    Tensor, shape (B, C, M)
    """
    return _gather(features, indices, "m")


def grouping_operation(
    features: Tensor, indices: Tensor, features_batch_cnt: Tensor | None = None, indices_batch_cnt: Tensor | None = None
) -> Tensor:
    """Gather the features of M groups of K points each, such as the result of :func:`ball_query`.

    Parameters
    ----------
    features : Tensor, shape (B, C, N), or (N, C) if stacked
    indices : Tensor of integers, shape (B, M, K), or (M, K) if stacked
        Relative to the frame. For stacked input, an index outside its frame gives zeros.
    features_batch_cnt, indices_batch_cnt : Tensor, shape (B,), optional
        The number of points and of groups in each frame, for stacked input.

    Returns
    -------
    Tensor, shape (B, C, M, K), or (M, C, K) if stacked
    """
    if features_batch_cnt is None and indices_batch_cnt is None:
        return _gather(features, indices, "m", "k")
    if features_batch_cnt is None or indices_batch_cnt is None:
        raise ValueError("stacked frames need the counts of both features and indices")
    check_shape("features", features, "n", "c")
    check_integers("indices", indices, "m", "k")
    check_integers("features_batch_cnt", features_batch_cnt, "b")
    check_integers("indices_batch_cnt", indices_batch_cnt, features_batch_cnt.shape[0])
    if is_on_host(features_batch_cnt):
        frame_ends("features", features_batch_cnt, len(features))
        frame_ends("indices", indices_batch_cnt, len(indices))
    return stacked_groups(features, indices, features_batch_cnt, indices_batch_cnt)


def _gather(features: Tensor, indices: Tensor, *axes: int | str) -> Tensor:
    check_shape("features", features, "b", "c", "n")
    frames, channels, count = features.shape
    check_integers("indices", indices, frames, *axes)
    if is_on_host(indices) and indices.numel():  # on a GPU, rely on PyTorch's check
        lowest, highest = map(int, indices.aminmax())
        if lowest < 0 or highest >= count:
            raise ValueError(f"indices must be in range for {count} points, got {lowest} to {highest}")
    columns = indices.flatten(1).long()[:, None].expand(-1, channels, -1)
    return features.gather(2, columns).view(frames, channels, *indices.shape[1:])


def three_interpolate(features: Tensor, indices: Tensor, weight: Tensor) -> Tensor:
    """Interpolate features as a weighted sum over three neighbours, such as those from :func:`three_nn`.

    Parameters
    ----------
    features : Tensor, shape (B, C, M)
    indices : Tensor of integers, shape (B, N, 3)
        The three neighbours of each output point.
    weight : Tensor, shape (B, N, 3)
        Their weights. As in mmcv, these get no gradient.

    Returns
    -------
    Tensor, shape (B, C, N)
    """
    gathered = _gather(features, indices, "n", 3)
    check_floats("weight", weight, *indices.shape)
    return (gathered * weight.detach()[:, None].to(working_dtype(features, weight))).sum(-1).to(features.dtype)


def assign_score_withk(
    scores: Tensor, point_features: Tensor, center_features: Tensor, knn_idx: Tensor, aggregate: str = "sum"
) -> Tensor:
    """Compute PAConv's features: neighbour minus centre, summed over M kernels weighted by their scores.

    Parameters
    ----------
    scores : Tensor, shape (B, Q, K, M)
        The weight of each kernel, for each of the K neighbours of Q centres.
    point_features, center_features : Tensor, shape (B, N, M, C)
        Each point's features under each kernel, as a neighbour and as a centre.
    knn_idx : Tensor of integers, shape (B, Q, K)
        The neighbours, of which the first is the centre itself. An out-of-range index gives zeros.
    aggregate : {"sum", "avg", "max"}
        As in mmcv, all three compute the sum.

    Returns
    -------
    Tensor, shape (B, C, Q, K)
    """
    choice("aggregate", aggregate, _AGGREGATES)
    check_floats("point_features", point_features, "b", "n", "m", "c")
    check_floats("center_features", center_features, *point_features.shape)
    frames, _, kernels, _ = point_features.shape
    check_integers("knn_idx", knn_idx, frames, "q", "k")
    check_floats("scores", scores, *knn_idx.shape, kernels)
    return scored_differences(scores, point_features, center_features, knn_idx)
