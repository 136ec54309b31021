"""The layers of R3Det and S2ANet that rotate features or filters."""

from torch import Tensor

from fastgeom.compat.mmcv._arguments import check_floats, check_shape, scale_of
from fastgeom.torch._features.oriented import aligned_features, rotated_filters
from fastgeom.torch._tensors import check_tensor, is_on_host


def rotated_feature_align(
    features: Tensor, best_rbboxes: Tensor, spatial_scale: float = 1 / 8, points: int = 1
) -> Tensor:
    """Refine a feature map as R3Det does: add to each pixel the features sampled at its predicted box.

    Parameters
    ----------
    features : Tensor, shape (N, C, H, W)
    best_rbboxes : Tensor, shape (N, H, W, 5) or (N * H * W, 5)
        One box per pixel. As in mmcv, the columns are **y, x**, w, h, angle, with the angle in radians.
    spatial_scale : float
        The factor from box coordinates to feature-map pixels.
    points : {1, 5}
        Sample at the box's centre, or at its centre and four corners.

    Returns
    -------
    Tensor, shape (N, C, H, W)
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
    """Return rotated copies of convolution filters, as in Oriented Response Networks and S2ANet.

    Parameters
    ----------
    input : Tensor, shape (F, C, O, KH, KW)
        F filters, each with C channels of O orientations.
    indices : Tensor, shape (O, KH, KW, R)
        The 1-based position that each entry of a filter moves to, in each of R rotations.

    Returns
    -------
    Tensor, shape (F * R, C * O, KH, KW)
    """
    check_floats("input", input, "filters", "c", "orientations", "kh", "kw")
    orientations, height, width = input.shape[2:]
    check_shape("indices", indices, orientations, height, width, "rotations")
    entries, rotations = orientations * height * width, indices.shape[3]
    places = indices.reshape(entries, rotations).T.long() - 1
    if is_on_host(places) and ((places < 0) | (places >= entries)).any():  # on a GPU, rely on PyTorch's check
        raise ValueError(f"indices must be from 1 to {entries}, got {int(indices.min())} to {int(indices.max())}")
    return rotated_filters(input, places)
