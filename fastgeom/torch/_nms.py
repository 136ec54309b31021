"""Non-maximum suppression."""

import sys
from collections.abc import Mapping
from typing import Literal, overload

from torch import Tensor

from fastgeom._inputs.kinds import measure_of, spec_of
from fastgeom._inputs.label_values import plain_value
from fastgeom._inputs.options import flag, integer
from fastgeom._suppression.nms import NMS_MODES, Threshold
from fastgeom._typing import Kind, NmsMode, ZOrigin
from fastgeom.torch._ops.box_nms import suppress
from fastgeom.torch._tensors import (
    Labels,
    as_float,
    check_tensor,
    label_parts,
    thread_count,
)


@overload
def box_nms(
    boxes: Tensor,
    scores: Tensor,
    iou_threshold: Threshold,
    *,
    labels: Labels = None,
    kind: Kind = "rotated",
    mode: NmsMode = "iou",
    max_keep: int | None = None,
    return_owner: Literal[False] = False,
    clockwise: bool = True,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    threads: int | None = None,
) -> Tensor: ...
@overload
def box_nms(
    boxes: Tensor,
    scores: Tensor,
    iou_threshold: Threshold,
    *,
    labels: Labels = None,
    kind: Kind = "rotated",
    mode: NmsMode = "iou",
    max_keep: int | None = None,
    return_owner: Literal[True],
    clockwise: bool = True,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    threads: int | None = None,
) -> tuple[Tensor, Tensor]: ...
@overload
def box_nms(
    boxes: Tensor,
    scores: Tensor,
    iou_threshold: Threshold,
    *,
    labels: Labels = None,
    kind: Kind = "rotated",
    mode: NmsMode = "iou",
    max_keep: int | None = None,
    return_owner: bool,
    clockwise: bool = True,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    threads: int | None = None,
) -> Tensor | tuple[Tensor, Tensor]: ...
def box_nms(
    boxes: Tensor,
    scores: Tensor,
    iou_threshold: Threshold,
    *,
    labels: Labels = None,
    kind: Kind = "rotated",
    mode: NmsMode = "iou",
    max_keep: int | None = None,
    return_owner: bool = False,
    clockwise: bool = True,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    threads: int | None = None,
) -> Tensor | tuple[Tensor, Tensor]:
    """Run non-maximum suppression (NMS) and return the indices of the kept boxes.

    A box is suppressed if its IoU with a kept, higher-scoring box is above the threshold.

    Parameters
    ----------
    boxes : Tensor, N rows
        Empty boxes overlap nothing, so they are kept. A non-finite row is an error.
    scores : Tensor, shape (N,)
    iou_threshold : float, or a mapping from label to float
        From 0 to 1. An overlap of exactly the threshold does not suppress.
    labels : Tensor, shape (N,) or (N, K), or a tuple of K tensors, optional
        Whole numbers. Only boxes with equal labels suppress each other.
    kind : {"rotated", "xyxy", "quadri", "polygon", "3d", "cuboid"}
        The box format; see :doc:`conventions`.
    mode : {"iou", "ios", "giou"}
        The overlap to threshold: IoU, intersection over the smaller box, or generalised IoU.
    max_keep : int, optional
        Keep at most this many, over all labels together.
    return_owner : bool
        Also return ``owner``, the index of the kept box that suppressed each box.
    clockwise : bool
        Whether a positive angle rotates a ``"rotated"`` box clockwise, in an image whose y axis points down.
    z_origin : {"bottom", "center"}
        Whether the z of a ``"3d"`` box is its bottom face or its centre.
    bev : bool
        Compare ``"3d"`` boxes in bird's-eye view, ignoring z and height.
    threads : int, optional
        Number of CPU threads. Defaults to OpenMP's current maximum.

    Returns
    -------
    kept : Tensor of int64
        Indices of the kept boxes by descending score, with ties in index order, on the device of ``boxes``.
    owner : Tensor of int64, shape (N,)
        With ``return_owner``: the best-scoring kept box that suppressed each box, or the box itself if it is kept. It
        is -1 where that box was dropped by ``max_keep``.

    See Also
    --------
    fastgeom.box_nms : The NumPy version.

    Examples
    --------
    >>> import torch, fastgeom.torch
    >>> boxes = torch.tensor([[0, 0, 4, 2], [0, 0, 4, 3], [9, 9, 12, 12]])
    >>> fastgeom.torch.box_nms(boxes, torch.tensor([0.7, 0.9, 0.8]), 0.5, kind="xyxy")
    tensor([1, 2])
    """
    measure_of(spec_of("nms", kind, clockwise, z_origin, bev), mode, NMS_MODES)
    check_tensor("boxes", boxes)
    check_tensor("scores", scores)
    thresholds, threshold_labels = _as_lists(iou_threshold)
    kept, owner = suppress(
        boxes,
        scores,
        thresholds,
        threshold_labels,
        label_parts("labels", labels),
        kind,
        mode,
        None if max_keep is None else min(integer("max_keep", max_keep, 0), sys.maxsize),
        flag("return_owner", return_owner),
        bool(clockwise),
        z_origin,
        bool(bev),
        thread_count(threads),
    )
    result: Tensor | tuple[Tensor, Tensor] = (kept, owner) if return_owner else kept
    return result


def _as_lists(iou_threshold: Threshold) -> tuple[list[float], list[int] | None]:
    """Flatten a threshold mapping into lists of thresholds and label parts, as operators cannot take mappings."""
    if type(iou_threshold) is float or not isinstance(iou_threshold, Mapping):
        return [as_float("iou_threshold", iou_threshold)], None
    labels = [label if isinstance(label, tuple) else (label,) for label in map(plain_value, iou_threshold)]
    if len({len(label) for label in labels}) > 1:
        raise ValueError(f"the labels in iou_threshold must have the same number of parts, got {list(iou_threshold)}")
    parts = [integer("a label in iou_threshold", part, -sys.maxsize - 1, sys.maxsize) for one in labels for part in one]
    return [as_float("iou_threshold", threshold) for threshold in iou_threshold.values()], parts
