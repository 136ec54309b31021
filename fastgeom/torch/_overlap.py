"""The overlap of two sets of shapes, and the loss made from it."""

from typing import Any, Final, Literal

import torch
from torch import Tensor

from fastgeom._inputs.kinds import KINDS, measure_of, reading_of
from fastgeom._inputs.options import choice, flag
from fastgeom._typing import Kind, Mode, ZOrigin
from fastgeom.torch._gradients import differentiable_overlap
from fastgeom.torch._registry import define, is_compiling, is_recorded
from fastgeom.torch._tensors import check_tensor, computed_dtype, thread_count
from fastgeom.torch._values import needs_gradient, overlap_shape, overlap_values, plain_matrix, warn_if_training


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
    """Compute the overlap of each shape of one set with each of another.

    Parameters
    ----------
    boxes1, boxes2 : Tensor, shapes (..., N, columns) and (..., M, columns)
        Batch axes broadcast, and the axis of a single row is dropped from the result. A non-finite row is an error.
        Polygons have the shape (N, K, 2) or (N, 2 * K).
    kind : {"rotated", "xyxy", "quadri", "polygon", "3d", "cuboid"}
        What one row holds; see :doc:`conventions`.
    mode : {"iou", "iof", "ios", "intersection", "giou"}
        Divide the shared area or volume by the union, by the first shape, by the smaller shape, or by nothing; or give
        the generalised IoU. That encloses ``"xyxy"`` boxes in an upright box, and ``"rotated"`` and ``"3d"`` ones in
        their convex hull.
    aligned : bool
        Compare shape i with shape i only. The result then **has gradients** to both sets, except for cuboids.
    clockwise : bool
        Whether a positive angle turns a ``"rotated"`` box clockwise, on an image whose y points down.
    z_origin : {"bottom", "center"}
        Where in a ``"3d"`` box z lies.
    bev : bool
        Compare only the footprints of ``"3d"`` boxes.
    threads : int, optional
        By default, OpenMP's current maximum.

    Returns
    -------
    Tensor, shape (..., N, M), or (..., N) when aligned
        On the device of ``boxes1``: float32 if both inputs are floats of up to 32 bits, and otherwise float64.

    See Also
    --------
    iou_loss : For training, where a non-finite row should not end the run.
    fastgeom.box_iou : The same on arrays.

    Examples
    --------
    >>> import torch, fastgeom.torch
    >>> fastgeom.torch.box_iou(torch.tensor([[0.0, 0, 2, 2]]), torch.tensor([[0.0, 0, 2, 1]]), kind="xyxy")
    tensor([[0.5000]])
    """
    reading = reading_of("IoU", kind, clockwise, z_origin, bev)
    measure = measure_of(reading, mode)
    if aligned is False and (matrix := plain_matrix(boxes1, boxes2, reading, measure, threads)) is not None:
        return matrix
    check_tensor("boxes1", boxes1)
    check_tensor("boxes2", boxes2)
    aligned, threads = flag("aligned", aligned), thread_count(threads)
    if aligned and "a gradient" in reading.kind.jobs:
        if is_compiling() or is_recorded() or needs_gradient(boxes1, boxes2):
            return differentiable_overlap(boxes1, boxes2, kind, mode, clockwise, z_origin, bev, False, threads)
    elif aligned and not is_compiling():  # the fake implementation warns then
        warn_if_training(boxes1, boxes2)
    result: Tensor = _BOX_IOU(boxes1, boxes2, kind, mode, aligned, bool(clockwise), z_origin, bool(bev), threads)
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
    """Give 1 less the overlap of box i with box i, with exact gradients to both.

    Parameters
    ----------
    boxes1, boxes2 : Tensor, shape (..., N, columns)
        Batch axes broadcast. A non-finite row gives NaN for its own pair. Polygons have the shape (N, K, 2) or
        (N, 2 * K), and K may differ between the sets.
    kind : {"rotated", "xyxy", "quadri", "polygon", "3d"}
        What one row holds; see :doc:`conventions`.
    mode : {"iou", "iof", "ios", "intersection", "giou"}
        Divide the shared area or volume by the union, by the first shape, by the smaller shape, or by nothing; or give
        the generalised IoU. That encloses ``"xyxy"`` boxes in an upright box, and ``"rotated"`` and ``"3d"`` ones in
        their convex hull.
    clockwise : bool
        Whether a positive angle turns a ``"rotated"`` box clockwise, on an image whose y points down.
    z_origin : {"bottom", "center"}
        Where in a ``"3d"`` box z lies.
    bev : bool
        Compare only the footprints of ``"3d"`` boxes.
    reduction : {"none", "mean", "sum"}
        The mean of no pairs is 0, so an image with no objects does not end a run.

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
    measure_of(reading_of("a gradient", kind, clockwise, z_origin, bev), mode)
    choice("reduction", reduction, {"none": None, "mean": None, "sum": None})
    check_tensor("boxes1", boxes1)
    check_tensor("boxes2", boxes2)
    loss = 1 - differentiable_overlap(boxes1, boxes2, kind, mode, clockwise, z_origin, bev, is_loss=True, threads=None)
    if reduction == "mean":  # not a branch on the size, which a trace would freeze
        count = torch.ones_like(loss, dtype=torch.int64).sum().clamp(min=1)
        return (loss.sum(dtype=torch.promote_types(loss.dtype, torch.float32)) / count).to(loss.dtype)
    return loss.sum() if reduction == "sum" else loss


def _real(
    boxes1: Tensor,
    boxes2: Tensor,
    kind: str,
    mode: str,
    aligned: bool,
    clockwise: bool,
    z_origin: str,
    bev: bool,
    threads: int | None,
) -> Tensor:
    reading = reading_of("IoU", kind, clockwise, z_origin, bev)
    measure_of(reading, mode)
    return overlap_values(boxes1, boxes2, reading, mode, aligned, threads=threads)


def _fake(boxes1: Tensor, boxes2: Tensor, kind: str, mode: str, aligned: bool, *_: Any) -> Tensor:
    if aligned:
        warn_if_training(boxes1, boxes2)
    shape = overlap_shape(boxes1, boxes2, KINDS[kind].row, aligned)
    return boxes1.new_empty(shape, dtype=computed_dtype(boxes1, boxes2))


_BOX_IOU: Final = define(
    "box_iou(Tensor boxes1, Tensor boxes2, str kind, str mode, bool aligned, bool clockwise, str z_origin, bool bev,"
    " int? threads) -> Tensor",
    _real,
    _fake,
)
