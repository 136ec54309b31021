"""The overlap of two sets of shapes, and the loss made from it."""

from typing import Any, Final, Literal

import torch
from torch import Tensor

from fastgeom._inputs.kinds import KINDS, measure_of, reading_of
from fastgeom._inputs.options import choice, flag
from fastgeom._typing import Kind, Mode, ZOrigin
from fastgeom.torch._gradients import (
    as_last_derivative,
    call_with_gradient,
    define_differentiable,
    differentiable_overlap,
)
from fastgeom.torch._matrix_gradients import BOX_IOU_BACKWARD
from fastgeom.torch._no_gradient import refused_gradients
from fastgeom.torch._registry import is_compiling, may_need_gradient, needs_gradient
from fastgeom.torch._tensors import check_tensor, computed_dtype, thread_count
from fastgeom.torch._values import overlap_shape, overlap_values, plain_overlap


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

    The result has gradients to both sets. For cuboids, the backward pass raises.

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
        Compare shape i with shape i only.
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
    check_tensor("boxes1", boxes1)
    check_tensor("boxes2", boxes2)
    aligned = aligned is not False and flag("aligned", aligned)
    values = (
        None if needs_gradient(boxes1, boxes2) else plain_overlap(boxes1, boxes2, reading, measure, aligned, threads)
    )
    if values is not None:
        return values
    threads, may_train = thread_count(threads), is_compiling() or may_need_gradient(boxes1, boxes2)
    if may_train and aligned and "a gradient" in reading.kind.jobs:
        return differentiable_overlap(boxes1, boxes2, kind, mode, clockwise, z_origin, bev, False, threads)
    arguments = boxes1, boxes2, kind, mode, aligned, bool(clockwise), z_origin, bool(bev), threads
    result: Tensor = call_with_gradient(_BOX_IOU, _BoxIou, *arguments) if may_train else _BOX_IOU(*arguments)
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
    shape = overlap_shape(boxes1, boxes2, KINDS[kind].row, aligned)
    return boxes1.new_empty(shape, dtype=computed_dtype(boxes1, boxes2))


class _BoxIou(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(
        boxes1: Tensor,
        boxes2: Tensor,
        kind: str,
        mode: str,
        aligned: bool,
        clockwise: bool,
        z_origin: str,
        bev: bool,
        threads: int | None,
    ) -> Any:
        return _BOX_IOU(boxes1, boxes2, kind, mode, aligned, clockwise, z_origin, bev, threads)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.save_for_backward(inputs[0], inputs[1])
        ctx.options = inputs[2:]

    @staticmethod
    def backward(ctx: Any, weights: Tensor) -> tuple[Tensor | None, ...]:
        """Aligned pairs that have a gradient are trained through another operator, which finds it with their value."""
        (first, second), (kind, mode, aligned, *options) = ctx.saved_tensors, ctx.options
        if "a gradient" not in KINDS[kind].jobs:
            gradients = refused_gradients(weights, first, second, kind)
        elif aligned:
            raise RuntimeError(
                "aligned pairs get their gradient from fastgeom.torch.box_iou, and not from this operator"
            )
        else:
            gradients = BOX_IOU_BACKWARD(weights, first, second, kind, mode, *options)
        return *(as_last_derivative(one, first, second) for one in gradients), *(None for _ in ctx.options)


_BOX_IOU: Final = define_differentiable(
    "box_iou(Tensor boxes1, Tensor boxes2, str kind, str mode, bool aligned, bool clockwise, str z_origin, bool bev,"
    " int? threads) -> Tensor",
    _real,
    _fake,
    _BoxIou,
)
