"""Pooling of regions of interest."""

from typing import Any, Final

import torch
from torch import Tensor

from fastgeom._inputs.options import choice, flag, integer
from fastgeom.compat.mmcv._arguments import Pair, also_named, check_floats, check_shape, pair, scale_of
from fastgeom.torch._features.backend import working_dtype
from fastgeom.torch._features.oriented import rotated_channels
from fastgeom.torch._features.shifted_bins import pool_shifted_bins
from fastgeom.torch._ops.pool_rois import Pooling, pool
from fastgeom.torch._tensors import as_float, check_tensor, has_no_shape

_MAX_SAMPLES: Final = 256
_POOL_MODES: Final = dict.fromkeys(["avg", "max"])


def roi_align(
    input: Tensor,
    rois: Tensor,
    output_size: Pair,
    spatial_scale: float = 1.0,
    sampling_ratio: int = 0,
    pool_mode: str = "avg",
    aligned: bool = True,
) -> Tensor:
    """Pool a fixed-size feature map from each axis-aligned RoI by bilinear sampling (RoIAlign).

    Parameters
    ----------
    input : Tensor, shape (N, C, H, W)
    rois : Tensor, shape (K, 5)
        Rows of ``batch_index, x1, y1, x2, y2``.
    output_size : int or pair of int
        The height and width of the output, in bins.
    spatial_scale : float
        The factor from RoI coordinates to feature-map pixels.
    sampling_ratio : int
        The number of samples along each side of a bin, at most 256. With 0, there is about one sample per pixel.
    pool_mode : {"avg", "max"}
        How the samples of a bin are combined.
    aligned : bool
        If True, pixel i has its centre at i + 0.5. If False, it is at i, and RoIs are at least one pixel wide and high.

    Returns
    -------
    Tensor, shape (K, C, out_h, out_w)

    Examples
    --------
    >>> import torch
    >>> from fastgeom.compat.mmcv import roi_align
    >>> roi_align(torch.arange(16.0).view(1, 1, 4, 4), torch.tensor([[0, 0, 0, 4, 2]]), (1, 2))
    tensor([[[[2.5000, 4.5000]]]])
    """
    choice("pool_mode", pool_mode, _POOL_MODES)
    check_floats("input", input, "n", "c", "h", "w")
    bins, samples = pair("output_size", output_size, 1), _samples("sampling_ratio", sampling_ratio)
    return pool(
        input, _rows(rois, 5), Pooling(pool_mode, bins, scale_of(spatial_scale), samples, flag("aligned", aligned))
    )


def roi_align_rotated(
    input: Tensor,
    rois: Tensor,
    output_size: Pair,
    spatial_scale: float,
    sampling_ratio: int = 0,
    aligned: bool = True,
    clockwise: bool = False,
) -> Tensor:
    """Pool a fixed-size feature map from each rotated RoI, by averaging bilinear samples.

    Parameters
    ----------
    input : Tensor, shape (N, C, H, W)
    rois : Tensor, shape (K, 6)
        Rows of ``batch_index, cx, cy, w, h, angle``, with the angle in radians.
    output_size : int or pair of int
        The height and width of the output, in bins.
    spatial_scale : float
        The factor from RoI coordinates to feature-map pixels.
    sampling_ratio, aligned
        As in :func:`roi_align`.
    clockwise : bool
        Whether a positive angle is clockwise in the image. The default is **False**, unlike in :func:`box_iou_rotated`.

    Returns
    -------
    Tensor, shape (K, C, out_h, out_w)
    """
    check_floats("input", input, "n", "c", "h", "w")
    bins, samples = pair("output_size", output_size, 1), _samples("sampling_ratio", sampling_ratio)
    pooling = Pooling("avg", bins, scale_of(spatial_scale), samples, flag("aligned", aligned))
    return pool(input, _rows(rois, 6, clockwise), pooling)


def riroi_align_rotated(
    features: Tensor,
    rois: Tensor,
    out_size: Pair,
    spatial_scale: float,
    num_samples: int = 0,
    num_orientations: int = 8,
    clockwise: bool = False,
) -> Tensor:
    """Apply ReDet's rotation-invariant RoIAlign.

    This is :func:`roi_align_rotated` with ``aligned=False``, followed by a cyclic shift of the orientation channels by
    each RoI's angle.

    Parameters
    ----------
    features : Tensor, shape (N, C, H, W)
    rois : Tensor, shape (K, 6)
        Rows of ``batch_index, cx, cy, w, h, angle``, with the angle in radians.
    out_size : int or pair of int
        The height and width of the output, in bins.
    spatial_scale : float
        The factor from RoI coordinates to feature-map pixels.
    num_samples : int
        As ``sampling_ratio`` in :func:`roi_align`.
    num_orientations : int
        Channels come in consecutive groups of this size, which divide a full turn evenly.
    clockwise : bool
        Whether a positive angle is clockwise in the image.

    Returns
    -------
    Tensor, shape (K, C, out_h, out_w)
    """
    check_floats("features", features, "n", "c", "h", "w")
    bins, parts = pair("out_size", out_size, 1), integer("num_orientations", num_orientations, 1)
    if features.shape[1] % parts:
        raise ValueError(f"the {features.shape[1]} channels must be a multiple of num_orientations, {parts}")
    pooling = Pooling("avg", bins, scale_of(spatial_scale), _samples("num_samples", num_samples), False)
    pooled = pool(features, _rows(rois, 6, clockwise), pooling).unflatten(1, (features.shape[1] // parts, parts))

    return rotated_channels(pooled, _rows(rois, 6)[:, 5])


def roi_pool(input: Tensor, rois: Tensor, output_size: Pair, spatial_scale: float = 1.0) -> Tensor:
    """Max-pool a fixed-size feature map from each axis-aligned RoI (RoIPool).

    Each bin is the maximum of the pixels that it touches, or 0 if there are none. A RoI extends to ``x2 + 1`` and ``y2
    + 1``.

    Parameters
    ----------
    input : Tensor, shape (N, C, H, W)
    rois : Tensor, shape (K, 5)
        Rows of ``batch_index, x1, y1, x2, y2``.
    output_size : int or pair of int
        The height and width of the output, in bins.
    spatial_scale : float
        The factor from RoI coordinates to feature-map pixels.

    Returns
    -------
    Tensor, shape (K, C, out_h, out_w)
    """
    check_floats("input", input, "n", "c", "h", "w")
    return pool(
        input, _rows(rois, 5), Pooling("pixels", pair("output_size", output_size, 1), scale_of(spatial_scale), 0, False)
    )


def deform_roi_pool(
    input: Tensor,
    rois: Tensor,
    offset: Tensor | None,
    output_size: Pair,
    spatial_scale: float = 1.0,
    sampling_ratio: int = 0,
    gamma: float = 0.1,
) -> Tensor:
    """Apply deformable RoI pooling: average-mode :func:`roi_align`, with each bin shifted by its own offset.

    It is differentiable with respect to ``input`` and ``offset``.

    Parameters
    ----------
    input : Tensor, shape (N, C, H, W)
    rois : Tensor, shape (K, 5)
        Rows of ``batch_index, x1, y1, x2, y2``.
    offset : Tensor of shape (K, 2, out_h, out_w), or None
        The x and y shift of each bin. None means no shift.
    output_size : int or pair of int
        The height and width of the output, in bins.
    spatial_scale : float
        The factor from RoI coordinates to feature-map pixels.
    sampling_ratio : int
        As in :func:`roi_align`.
    gamma : float
        A bin moves by ``gamma * offset`` times the RoI's width and height.

    Returns
    -------
    Tensor, shape (K, C, out_h, out_w)
    """
    check_floats("input", input, "n", "c", "h", "w")
    bins, rows = pair("output_size", output_size, 1), _rows(rois, 5)
    pooling = Pooling("avg", bins, scale_of(spatial_scale), _samples("sampling_ratio", sampling_ratio), True)
    if offset is None:
        return pool(input, rows, pooling)
    check_floats("offset", offset, rows.shape[0], 2, *bins)
    return pool_shifted_bins(input, rows, offset, pooling, as_float("gamma", gamma))


def _samples(name: str, value: Any) -> int:
    return max(integer(name, value, -1, _MAX_SAMPLES), 0)  # torchvision writes 0 as -1


def _rows(rois: Tensor, columns: int, clockwise: bool = False) -> Tensor:
    check_tensor("rois", rois)
    rois = rois.new_empty(0, columns) if has_no_shape(rois) else rois
    check_shape("rois", rois, "k", columns)
    if not flag("clockwise", clockwise):
        return rois
    rois = rois.to(working_dtype(rois)).clone()
    rois[:, 5] *= -1
    return rois


class RoIAlign(torch.nn.Module):
    """A layer that applies :func:`roi_align`, whose options it takes. ``use_torchvision`` is ignored.

    Call it with (N, C, H, W) features and (K, 5) RoIs ``batch_index, x1, y1, x2, y2``. It returns (K, C, out_h, out_w)
    features.
    """

    @also_named(out_size="output_size", sample_num="sampling_ratio")
    def __init__(
        self,
        output_size: Pair,
        spatial_scale: float = 1.0,
        sampling_ratio: int = 0,
        pool_mode: str = "avg",
        aligned: bool = True,
        use_torchvision: bool = False,
    ) -> None:
        super().__init__()
        self.output_size = tuple(pair("output_size", output_size, 1))
        self.spatial_scale = float(spatial_scale)
        self.sampling_ratio = int(sampling_ratio)
        self.pool_mode = pool_mode
        self.aligned = aligned
        self.use_torchvision = use_torchvision

    def forward(self, input: Tensor, rois: Tensor) -> Tensor:
        return roi_align(
            input, rois, self.output_size, self.spatial_scale, self.sampling_ratio, self.pool_mode, self.aligned
        )

    def extra_repr(self) -> str:
        return _described(self, "pool_mode", "aligned")


class RoIAlignRotated(torch.nn.Module):
    """A layer that applies :func:`roi_align_rotated`, whose options it takes.

    Call it with (N, C, H, W) features and (K, 6) RoIs ``batch_index, cx, cy, w, h, angle``. It returns (K, C, out_h,
    out_w) features.
    """

    @also_named(out_size="output_size", sample_num="sampling_ratio")
    def __init__(
        self,
        output_size: Pair,
        spatial_scale: float,
        sampling_ratio: int = 0,
        aligned: bool = True,
        clockwise: bool = False,
    ) -> None:
        super().__init__()
        self.output_size = tuple(pair("output_size", output_size, 1))
        self.spatial_scale = float(spatial_scale)
        self.sampling_ratio = int(sampling_ratio)
        self.aligned = aligned
        self.clockwise = clockwise

    def forward(self, input: Tensor, rois: Tensor) -> Tensor:
        return roi_align_rotated(
            input, rois, self.output_size, self.spatial_scale, self.sampling_ratio, self.aligned, self.clockwise
        )

    def extra_repr(self) -> str:
        return _described(self, "aligned", "clockwise")


def _described(layer: torch.nn.Module, *others: str) -> str:
    names = "output_size", "spatial_scale", "sampling_ratio", *others
    return ", ".join(f"{name}={getattr(layer, name)!r}" for name in names)
