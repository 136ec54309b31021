"""The layers of R3Det and S2ANet that turn features or filters."""

from torch import Tensor

from fastgeom.compat.mmcv._arguments import check_floats, check_shape, scale_of
from fastgeom.torch._features.oriented import aligned_features, turned_filters
from fastgeom.torch._tensors import check_tensor, is_on_host


def rotated_feature_align(
    features: Tensor, best_rbboxes: Tensor, spatial_scale: float = 1 / 8, points: int = 1
) -> Tensor:
    """Add to each pixel of (N, C, H, W) maps a sample at its box's centre, and with ``points=5`` at its corners too.

    The boxes are (N, H, W, 5), or (N * H * W, 5). As in mmcv, their columns are **y, x**, w, h, angle.
    """
    check_floats("features", features, "n", "c", "h", "w")
    if points not in (1, 5):
        raise ValueError(f"points must be 1 or 5, got {points!r}")
    batch, _, height, width = features.shape
    check_tensor("best_rbboxes", best_rbboxes)
    axes = {2: (batch * height * width,), 3: (batch, height * width)}.get(best_rbboxes.ndim, (batch, height, width))
    check_shape("best_rbboxes", best_rbboxes, *axes, 5)
    return aligned_features(features, best_rbboxes, scale_of(spatial_scale), points == 5)


def active_rotated_filter(input: Tensor, indices: Tensor) -> Tensor:
    """Give the (F * R, C * O, KH, KW) turned copies of (F, C, O, KH, KW) filters.

    ``indices`` is (O, KH, KW, R). It says where in a filter each entry goes in each copy, and counts from 1.
    """
    check_floats("input", input, "filters", "c", "orientations", "kh", "kw")
    orientations, height, width = input.shape[2:]
    check_shape("indices", indices, orientations, height, width, "rotations")
    entries, rotations = orientations * height * width, indices.shape[3]
    places = indices.reshape(entries, rotations).T.long() - 1
    if is_on_host(places) and ((places < 0) | (places >= entries)).any():  # elsewhere, PyTorch's own check has to do
        raise ValueError(f"indices must be from 1 to {entries}, got {int(indices.min())} to {int(indices.max())}")
    return turned_filters(input, places)
