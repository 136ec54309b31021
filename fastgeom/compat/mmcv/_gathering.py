"""The features of listed points. They stay on their device, and have gradients."""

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
    """Give the (B, C, M) features of (B, C, N) at (B, M) indices."""
    return _gather(features, indices, "m")


def grouping_operation(
    features: Tensor, indices: Tensor, features_batch_cnt: Tensor | None = None, indices_batch_cnt: Tensor | None = None
) -> Tensor:
    """Give the (B, C, M, K) features of (B, C, N) at (B, M, K) indices.

    With each frame's counts, give the (M, C, K) of stacked (N, C) features at (M, K) indices. Those count within their
    frames, and one that is outside its frame gives zeros.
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
    if is_on_host(indices) and indices.numel():  # elsewhere, PyTorch's own check has to do
        least, most = map(int, indices.aminmax())
        if least < 0 or most >= count:
            raise ValueError(f"indices must be those of the {count} points, got {least} to {most}")
    columns = indices.flatten(1).long()[:, None].expand(-1, channels, -1)
    return features.gather(2, columns).view(frames, channels, *indices.shape[1:])


def three_interpolate(features: Tensor, indices: Tensor, weight: Tensor) -> Tensor:
    """Give the (B, C, N) weighted sums of (B, C, M) features, for (B, N, 3) indices and weights.

    As in mmcv, the weights get no gradient.
    """
    gathered = _gather(features, indices, "n", 3)
    check_floats("weight", weight, *indices.shape)
    return (gathered * weight.detach()[:, None].to(working_dtype(features, weight))).sum(-1).to(features.dtype)


def assign_score_withk(
    scores: Tensor, point_features: Tensor, center_features: Tensor, knn_idx: Tensor, aggregate: str = "sum"
) -> Tensor:
    """Give PAConv's (B, C, Q, K) features: each neighbour's less its centre's, summed over M kernels by their scores.

    The scores are (B, Q, K, M), both features (B, N, M, C), and the neighbours (B, Q, K), of which the first is the
    centre. An index outside the cloud gives zeros. As in mmcv, every ``aggregate`` gives the sum.
    """
    choice("aggregate", aggregate, _AGGREGATES)
    check_floats("point_features", point_features, "b", "n", "m", "c")
    check_floats("center_features", center_features, *point_features.shape)
    frames, _, kernels, _ = point_features.shape
    check_integers("knn_idx", knn_idx, frames, "q", "k")
    check_floats("scores", scores, *knn_idx.shape, kernels)
    return scored_differences(scores, point_features, center_features, knn_idx)
