"""The overlap of two sets of shapes, and the loss made from it."""

from typing import Literal

import torch
from torch import Tensor

from fastgeom._inputs.kinds import measure_of, spec_of
from fastgeom._inputs.options import choice, flag
from fastgeom._overlap.sparse import SPARSE_MODES
from fastgeom._typing import Kind, Mode, SparseMode, ZOrigin
from fastgeom.torch._ops.best_overlap import BEST_OVERLAP
from fastgeom.torch._ops.box_iou import BOX_IOU, plain_overlap
from fastgeom.torch._ops.box_iou_grad import BOX_IOU_GRAD
from fastgeom.torch._tensors import Labels, check_tensor, convert_and_move, label_parts, thread_count
from fastgeom.torch._tracing import may_need_gradient, may_skip_dispatch, needs_gradient


def box_iou(
    boxes1: Tensor,
    boxes2: Tensor,
    *,
    kind: Kind = "rotated",
    mode: Mode = "iou",
    aligned: bool = False,
    clockwise: bool = True,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    threads: int | None = None,
) -> Tensor:
    """Compute the pairwise IoU between two sets of boxes or polygons.

    The result is differentiable with respect to both sets. For cuboids, the backward pass raises.

    Parameters
    ----------
    boxes1, boxes2 : Tensor, shapes (..., N, columns) and (..., M, columns)
        Batch axes broadcast, and the axis of a single row is dropped from the result. A non-finite row is an error,
        or on a GPU gives NaN. Polygons have the shape (N, K, 2) or (N, 2 * K).
    kind : {"rotated", "xyxy", "quadri", "polygon", "3d", "cuboid"}
        The box format; see :doc:`conventions`.
    mode : {"iou", "iof", "ios", "intersection", "giou"}
        The intersection over the union, over the first shape, over the smaller shape, or as an area or volume.
        ``"giou"`` is IoU - (C - U) / C, where U is the union and C is the enclosing axis-aligned box of two ``"xyxy"``
        boxes, or the convex hull of two ``"rotated"`` boxes or ``"3d"`` footprints.
    aligned : bool
        If True, compare ``boxes1[i]`` with ``boxes2[i]`` only, instead of all pairs.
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
    Tensor, shape (..., N, M), or (..., N) when aligned
        On the device of ``boxes1``: float32 if both inputs are floats of up to 32 bits, and otherwise float64.

    See Also
    --------
    iou_loss : For training, where a non-finite row should not raise.
    fastgeom.box_iou : The NumPy version.

    Examples
    --------
    >>> import torch, fastgeom.torch
    >>> fastgeom.torch.box_iou(torch.tensor([[0.0, 0, 2, 2]]), torch.tensor([[0.0, 0, 2, 1]]), kind="xyxy")
    tensor([[0.5000]])
    """
    spec = spec_of("iou", kind, clockwise, z_origin, bev)
    measure = measure_of(spec, mode)
    check_tensor("boxes1", boxes1)
    check_tensor("boxes2", boxes2)
    aligned = aligned is not False and flag("aligned", aligned)
    if may_skip_dispatch(boxes1, boxes2) and not needs_gradient(boxes1, boxes2):
        return plain_overlap(boxes1, boxes2, spec, measure, aligned, threads, False)
    threads, options = thread_count(threads), (bool(clockwise), z_origin, bool(bev))
    if aligned and "gradient" in spec.kind.jobs and may_need_gradient(boxes1, boxes2):
        result: Tensor = BOX_IOU_GRAD(boxes1, boxes2, kind, mode, *options, False, threads)[0]
    else:
        result = BOX_IOU(boxes1, boxes2, kind, mode, aligned, *options, threads, False)
    return result


def iou_loss(
    boxes1: Tensor,
    boxes2: Tensor,
    *,
    kind: Kind = "rotated",
    mode: Mode = "iou",
    clockwise: bool = True,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    reduction: Literal["none", "mean", "sum"] = "none",
) -> Tensor:
    """Return 1 - IoU for each pair, with exact gradients to both boxes.

    Parameters
    ----------
    boxes1, boxes2 : Tensor, shape (..., N, columns)
        Batch axes broadcast. A non-finite row gives NaN for its own pair. Polygons have the shape (N, K, 2) or
        (N, 2 * K), and K may differ between the sets.
    kind : {"rotated", "xyxy", "quadri", "polygon", "3d"}
        The box format; see :doc:`conventions`.
    mode : {"iou", "iof", "ios", "intersection", "giou"}
        The intersection over the union, over the first shape, over the smaller shape, or as an area or volume.
        ``"giou"`` is IoU - (C - U) / C, where U is the union and C is the enclosing axis-aligned box of two ``"xyxy"``
        boxes, or the convex hull of two ``"rotated"`` boxes or ``"3d"`` footprints.
    clockwise : bool
        Whether a positive angle rotates a ``"rotated"`` box clockwise, in an image whose y axis points down.
    z_origin : {"bottom", "center"}
        Whether the z of a ``"3d"`` box is its bottom face or its centre.
    bev : bool
        Compare ``"3d"`` boxes in bird's-eye view, ignoring z and height.
    reduction : {"none", "mean", "sum"}
        The mean of zero pairs is 0 rather than NaN, so an image with no objects is safe to train on.

    Returns
    -------
    Tensor, shape (..., N), or a scalar
        It has the wider of the two dtypes, and is at least float32 under autocast.

    See Also
    --------
    box_iou : The overlap itself, also as a matrix.

    Examples
    --------
    >>> import torch, fastgeom.torch
    >>> box = torch.tensor([0.0, 0, 2, 1], requires_grad=True)
    >>> fastgeom.torch.iou_loss(box, torch.tensor([-1.0, -1, 3, 3]), kind="xyxy").backward()
    >>> box.grad
    tensor([ 0.0625,  0.1250, -0.0625, -0.1250])
    """
    measure_of(spec_of("gradient", kind, clockwise, z_origin, bev), mode)
    choice("reduction", reduction, {"none": None, "mean": None, "sum": None})
    check_tensor("boxes1", boxes1)
    check_tensor("boxes2", boxes2)
    options = kind, mode, bool(clockwise), z_origin, bool(bev), True, None
    loss: Tensor = 1 - BOX_IOU_GRAD(boxes1, boxes2, *options)[0]
    if reduction == "mean":  # not a branch on the size, which a trace would freeze
        count = torch.ones_like(loss, dtype=torch.int64).sum().clamp(min=1)
        return (loss.sum(dtype=torch.promote_types(loss.dtype, torch.float32)) / count).to(loss.dtype)
    return loss.sum() if reduction == "sum" else loss


def best_overlap(
    boxes1: Tensor,
    boxes2: Tensor,
    *,
    kind: Kind = "rotated",
    mode: SparseMode = "iou",
    labels1: Labels = None,
    labels2: Labels = None,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    clockwise: bool = True,
    threads: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Find the best-overlapping box in ``boxes2`` for each box in ``boxes1``, without building the IoU matrix.

    Parameters
    ----------
    boxes1, boxes2 : Tensor, N and M rows
        A non-finite row is an error. On a GPU it gives NaN and the index -1 to every box that it is compared with.
    kind : {"rotated", "xyxy", "quadri", "polygon", "3d", "cuboid"}
        The box format; see :doc:`conventions`.
    mode : {"iou", "iof", "ios", "intersection"}
        The intersection over the union, over the first shape, over the smaller shape, or as an area or volume.
    labels1, labels2 : Tensor with one row for each box, or a tuple of tensors, optional
        Whole numbers; on a GPU, any other makes every value NaN. Only shapes with equal labels are compared.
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
    index : Tensor of int64, shape (N,)
        Index into ``boxes2``, or -1 where nothing overlaps. Ties go to the lowest index.
    value : Tensor, shape (N,)
        The overlap with that box, or 0. It is differentiable, as in :func:`box_iou`.

    See Also
    --------
    fastgeom.best_overlap : The NumPy version.

    Examples
    --------
    >>> import torch, fastgeom.torch
    >>> anchors, truth = torch.tensor([[0.0, 0, 2, 2], [8, 8, 9, 9]]), torch.tensor([[1.0, 1, 3, 3], [0, 0, 2, 1]])
    >>> fastgeom.torch.best_overlap(anchors, truth, kind="xyxy")
    (tensor([ 1, -1]), tensor([0.5000, 0.0000]))
    """
    measure_of(spec_of("sparse_pairs", kind, clockwise, z_origin, bev), mode, SPARSE_MODES)
    check_tensor("boxes1", boxes1)
    check_tensor("boxes2", boxes2)
    if (labels1 is None) != (labels2 is None):
        raise ValueError("labels1 and labels2 must be given for both sets of boxes, or for neither")
    labels = _joined_labels("labels1", labels1, boxes1), _joined_labels("labels2", labels2, boxes1)
    options = kind, mode, bool(clockwise), z_origin, bool(bev), thread_count(threads)
    index, value = BEST_OVERLAP(boxes1, boxes2, *labels, *options)
    return index, value


def _joined_labels(name: str, labels: Labels, boxes: Tensor) -> Tensor | None:
    """Return one tensor on the boxes' device. float64 holds the parts that are floats, and integers up to 2**53."""
    parts = label_parts(name, labels)
    if not parts:
        return None
    if len(parts) > 1:
        has_floats = any(part.is_floating_point() for part in parts)
        parts = [
            torch.column_stack(
                [convert_and_move(one, boxes, torch.float64 if has_floats else torch.int64) for one in parts]
            )
        ]
    return convert_and_move(parts[0].detach(), boxes, torch.uint8 if parts[0].dtype == torch.bool else None)
